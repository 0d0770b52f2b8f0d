//! Convolution and cross-correlation in one dimension.

mod plan;

pub use plan::Mode;
pub(crate) use plan::ensure_has_taps;

use crate::error::ensure_shape;
use crate::layout::as_matrices;
use crate::{Array, Error, RaggedArray, Result, Stream, View, ViewMut};
use inbounds_kernels::ops::convolve as kernels;
use plan::{ConvolvePlan, Variant};

fn reversed(filter: View<'_, f32, 1>) -> View<'_, f32, 1> {
    filter.with_layout(filter.layout.reversed(0))
}

fn output_shape<const N: usize>(
    mut shape: [usize; N],
    taps: usize,
    mode: Mode,
) -> Result<[usize; N]> {
    let Some(samples) = shape.last_mut() else {
        return Err(Error::invalid("signal", "has rank 0, but needs an axis to filter along"));
    };
    *samples = mode.output_len(*samples, taps)?;
    Ok(shape)
}

impl Stream {
    /// Convolves each row of `signal`, along its last axis, with `filter`, as
    /// `scipy.signal.convolve` does with `method="direct"`.
    pub fn convolve<'a, const N: usize>(
        &self,
        signal: impl Into<View<'a, f32, N>>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
    ) -> Result<Array<f32, N>> {
        self.correlate(signal, reversed(filter.into()), mode)
    }

    /// [`convolve`](Self::convolve) into a given array.
    pub fn convolve_into<'a, const N: usize>(
        &self,
        signal: impl Into<View<'a, f32, N>>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
        output: impl Into<ViewMut<'a, f32, N>>,
    ) -> Result<()> {
        self.correlate_into(signal, reversed(filter.into()), mode, output)
    }

    /// [`convolve`](Self::convolve) for rows of different lengths, in one launch.
    pub fn convolve_ragged<'a>(
        &self,
        signals: &'a RaggedArray<f32>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
    ) -> Result<RaggedArray<f32>> {
        self.correlate_ragged(signals, reversed(filter.into()), mode)
    }

    /// Cross-correlates each row of `signal`, along its last axis, with `filter`. This is
    /// [`convolve`](Self::convolve) with the filter reversed.
    pub fn correlate<'a, const N: usize>(
        &self,
        signal: impl Into<View<'a, f32, N>>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
    ) -> Result<Array<f32, N>> {
        let (signal, filter) = (signal.into(), filter.into());
        let mut output = self.unwritten(output_shape(signal.shape(), filter.shape()[0], mode)?)?;
        self.correlate_into(signal, filter, mode, &mut output)?;
        Ok(output)
    }

    /// [`correlate`](Self::correlate) into a given array.
    pub fn correlate_into<'a, const N: usize>(
        &self,
        signal: impl Into<View<'a, f32, N>>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
        output: impl Into<ViewMut<'a, f32, N>>,
    ) -> Result<()> {
        let (signal, filter, mut output) = (signal.into(), filter.into(), output.into());
        let [taps] = filter.shape();
        let expected = output_shape(signal.shape(), taps, mode)?;
        ensure_shape(("output", output.shape()), ("the result", expected))?;
        as_matrices([signal.layout, output.view.layout], false).try_for_each(|[from, to]| {
            let plan = ConvolvePlan::new(to.shape[0], to.shape[1], taps)?;
            let pad = mode.pad(from.shape[1], taps);
            let arguments =
                (signal.with_layout(from), filter, output.piece(to), pad, plan.tiles_per_row);
            match plan.variant {
                Variant::Small => self.launch(kernels::convolve_small, plan.blocks, arguments),
                Variant::Medium => self.launch(kernels::convolve_medium, plan.blocks, arguments),
                Variant::Large => self.launch(kernels::convolve_large, plan.blocks, arguments),
                Variant::Long => self.launch(kernels::convolve_long, plan.blocks, arguments),
            }
        })
    }

    /// [`correlate`](Self::correlate) for rows of different lengths, in one launch.
    pub fn correlate_ragged<'a>(
        &self,
        signals: &'a RaggedArray<f32>,
        filter: impl Into<View<'a, f32, 1>>,
        mode: Mode,
    ) -> Result<RaggedArray<f32>> {
        let filter = filter.into();
        let [taps] = filter.shape();
        ensure_has_taps(taps)?;
        let lengths = signals.lengths().map(|samples| mode.output_len(samples, taps));
        let mut outputs =
            self.ragged(lengths.collect::<Result<Vec<_>>>()?, |shape| self.unwritten(shape))?;
        let blocks = match outputs.values().len() {
            0 => 0,
            total => kernels::first_ragged_block(outputs.lengths().len(), total),
        };
        let is_valid_mode = u32::from(mode == Mode::Valid);
        let arguments = (signals, filter, &mut outputs, mode.pad(taps, taps), is_valid_mode);
        self.launch(kernels::convolve_ragged, blocks, arguments)?;
        Ok(outputs)
    }
}
