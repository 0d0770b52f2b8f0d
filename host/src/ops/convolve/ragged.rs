//! Rows of different lengths, in one launch of the direct method.

use super::options::Mode;
use super::task::{Method, Task, ensure_has_taps};
use crate::array::{RaggedArray, View};
use crate::common::Result;
use crate::runtime::Stream;
use inbounds_kernels::ops::convolve::contiguous::{convolve_ragged, first_ragged_block};

impl Stream {
    /// [`convolve`](Self::convolve) for rows of different lengths, directly and in one launch.
    pub fn convolve_ragged<'a>(
        &self,
        signals: &'a RaggedArray<f32>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
    ) -> Result<RaggedArray<f32>> {
        self.filter_ragged(signals, filter.into(), mode, true)
    }

    /// [`correlate`](Self::correlate) for rows of different lengths, directly and in one launch.
    pub fn correlate_ragged<'a>(
        &self,
        signals: &'a RaggedArray<f32>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
    ) -> Result<RaggedArray<f32>> {
        self.filter_ragged(signals, filter.into(), mode, false)
    }

    fn filter_ragged<'a>(
        &self,
        signals: &'a RaggedArray<f32>,
        mut filter: View<'a, f32, 1>,
        mode: Mode,
        is_convolution: bool,
    ) -> Result<RaggedArray<f32>> {
        let [taps] = filter.shape();
        ensure_has_taps(taps)?;
        let task = Task::<f32>::new(
            is_convolution,
            mode.first_lag(is_convolution, taps, taps),
            Method::Direct,
        );
        task.check(0, taps, 0)?;
        if is_convolution {
            filter.layout = filter.layout.reversed(0);
        }
        let lengths = signals.lengths().map(|samples| mode.output_len(samples, taps));
        let mut outputs =
            self.ragged(lengths.collect::<Result<Vec<_>>>()?, |shape| self.unwritten(shape))?;
        let blocks = match outputs.values().len() {
            0 => 0,
            total => first_ragged_block(outputs.lengths().len(), total),
        };
        let is_valid_mode = u32::from(mode == Mode::Valid);
        let arguments = (signals, filter, &mut outputs, task.extension(taps).pad, is_valid_mode);
        self.launch(convolve_ragged, blocks, arguments)?;
        Ok(outputs)
    }
}
