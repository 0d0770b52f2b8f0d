//! A filter whose spectrum is computed once.

use super::choice::Rates;
use super::fft::{Spectrum, as_gains, transform_filters};
use super::fft_plan::FftPlan;
use super::rows::Sizes;
use super::sample::{Sample, Sealed};
use super::task::ensure_has_taps;
use super::types::{Filtered, Route};
use crate::array::{Array, Layout, View, ViewMut};
use crate::common::{Error, Result};
use crate::runtime::Stream;
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::fft::segments::Point;
use std::fmt;

type Transformed<T> = <<T as Sealed>::Bits as Filtered>::Transformed;

/// One filter and its spectrum, from [`Stream::prepare_filter`]. A reference to it stands wherever a
/// filter does, for convolution and correlation, on any stream of its device.
pub struct PreparedFilter<T> {
    taps: Array<T, 1>,
    words: Array<u64, 1>,
    mark: Array<u64, 1>,
}

impl<T: Element> fmt::Debug for PreparedFilter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PreparedFilter of {:?}", self.taps)
    }
}

/// A filter as a call takes it: made from `&Array`, [`View`] or [`&PreparedFilter`](PreparedFilter).
#[derive(Clone, Copy)]
pub struct Taps<'a, T, const M: usize> {
    pub(super) view: View<'a, T, M>,
    pub(super) spectrum: Option<Spectrum<'a>>,
}

impl<'a, T: Element, const M: usize> From<View<'a, T, M>> for Taps<'a, T, M> {
    fn from(view: View<'a, T, M>) -> Self {
        Self { view, spectrum: None }
    }
}

impl<'a, T: Element, const M: usize> From<&'a Array<T, M>> for Taps<'a, T, M> {
    fn from(array: &'a Array<T, M>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Element> From<&'a PreparedFilter<T>> for Taps<'a, T, 1> {
    fn from(PreparedFilter { taps, words, mark }: &'a PreparedFilter<T>) -> Self {
        let spectrum = Spectrum { words: words.view(), mark: mark.view() };
        Self { view: taps.view(), spectrum: (!words.is_empty()).then_some(spectrum) }
    }
}

/// The length of [`Spectrum::words`]. It is zero for a type that has no use for them.
pub(super) fn spectrum_words<T: Sample>(is_gpu: bool, taps: usize) -> Result<usize> {
    ensure_has_taps(taps)?;
    if T::Bits::ROUTE != Route::Itself {
        return Ok(0);
    }
    let sizes = Sizes::line(taps.saturating_mul(16).max(1 << 24), taps);
    let (plan, _) = Rates::of(is_gpu).best_fft::<T::Bits>(&sizes)?;
    Ok(plan.len * size_of::<Point<Transformed<T>>>() / 8)
}

impl Stream {
    /// Uploads `taps`, and computes the spectrum that suits a long signal. A call uses that wherever it
    /// is the fastest way. Half and integer filters are only uploaded.
    pub fn prepare_filter<T: Sample>(&self, taps: &[T]) -> Result<PreparedFilter<T>> {
        let mut words =
            self.unwritten([spectrum_words::<T>(self.device().is_gpu(), taps.len())?])?;
        let (taps, mut mark) = (self.upload([taps.len()], taps)?, self.zeros([1])?);
        if !words.is_empty() {
            spectrum_into(self, taps.view(), words.view_mut(), mark.view_mut())?;
        }
        Ok(PreparedFilter { taps, words, mark })
    }
}

/// Fills in the [`Spectrum`] of a type that has one.
pub(super) fn spectrum_into<T: Sample>(
    stream: &Stream,
    filter: View<T, 1>,
    words: ViewMut<u64, 1>,
    mark: ViewMut<u64, 1>,
) -> Result<()> {
    stream.zero_row_major::<u64>(mark.view.buffer, mark.view.layout.strided())?;
    let Layout { offset, shape: [taps], strides: [step] } = filter.layout;
    let gains = ViewMut { view: as_gains::<Transformed<T>>(words.view)?, is_whole: words.is_whole };
    let plan = FftPlan::new::<Transformed<T>>(&Sizes::line(1, taps), gains.shape()[2]);
    let plan = plan.ok_or_else(|| Error::invalid("spectrum", "is too short for the filter"))?;
    let rows = Layout { offset, shape: [1, 1, taps], strides: [0, 0, step] };
    transform_filters(stream, filter.cast::<Transformed<T>>().with_layout(rows), &plan, gains, mark)
}
