//! A copy of the signal, and perhaps one of the output, in an order that suits the kernels.

use super::choice::Rates;
use super::rearranged::Rearranged;
use super::shape::own_axis;
use crate::array::Strided;
use crate::common::Result;
use crate::ops::shared::bytes_of;
use crate::runtime::{Buffer, Stream, scratch_bytes};
use inbounds_kernels::Element;

pub(super) struct Copies {
    samples: Rearranged,
    sums: Option<Rearranged>,
}

impl Copies {
    /// The signal takes the output's order. Or both are put `in_rows`, with the positions closest together.
    pub fn new<T>([signal, _, output]: [Strided; 3], axis: usize, in_rows: bool) -> Result<Self> {
        let mut of_output: Vec<_> =
            output.strides.iter().map(|stride| stride.unsigned_abs()).collect();
        if in_rows {
            of_output[axis] = 0;
        }
        let mut of_signal = vec![0; signal.shape.len()];
        for (of_result, &rank) in of_output.iter().enumerate() {
            if let Some(own) = own_axis(of_signal.len(), [of_output.len(), axis], of_result) {
                of_signal[own] = rank;
            }
        }
        let samples = Rearranged::new::<T>(signal, &of_signal, false)?;
        let sums = in_rows.then(|| Rearranged::new::<T>(output, &of_output, true)).transpose()?;
        Ok(Self { samples, sums })
    }

    /// In place of the caller's arrays.
    pub fn arrays<'a>(&'a self, [signal, filter, output]: [Strided<'a>; 3]) -> [Strided<'a>; 3] {
        let output = self.sums.as_ref().map_or(output, |sums| sums.strided(output));
        [self.samples.strided(signal), filter, output]
    }

    fn each(&self) -> impl Iterator<Item = &Rearranged> {
        self.sums.iter().chain([&self.samples])
    }

    /// An estimate, in microseconds.
    pub fn time<T>(&self, rates: &Rates) -> f64 {
        self.each().map(|copy| copy.time::<T>(rates)).sum()
    }

    pub fn scratch_bytes<T>(&self) -> usize {
        scratch_bytes(self.each().map(|copy| bytes_of::<T>(&[copy.len])))
    }

    /// Gives `launch` the buffers of its [`arrays`](Self::arrays), and whether the last is all output.
    pub fn around<T: Element>(
        &self,
        stream: &Stream,
        ([signal, filter, output], is_whole): ([&Buffer; 3], bool),
        launch: impl FnOnce([&Buffer; 3], bool) -> Result<()>,
    ) -> Result<()> {
        let samples = stream.unwritten::<T, 1>([self.samples.len])?;
        self.samples.copy::<T>(stream, [signal, &samples.buffer], true)?;
        let Some(way_back) = &self.sums else {
            return launch([&samples.buffer, filter, output], is_whole);
        };
        let sums = stream.unwritten::<T, 1>([way_back.len])?;
        launch([&samples.buffer, filter, &sums.buffer], true)?;
        way_back.copy::<T>(stream, [&sums.buffer, output], is_whole)
    }
}
