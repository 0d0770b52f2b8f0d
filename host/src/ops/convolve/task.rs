//! The one form into which every call is put, and the least work that it comes to.

use crate::common::{Error, Result};
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::signal::{Extension, Rule};
use std::ops::Range;

/// Leaves the kernels room to add lags and lengths in an `i64`.
const MAX_POSITION: u64 = 1 << 60;

/// How the sums are computed. NaN and infinity reach the same outputs either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Whichever is faster for the sizes, strides, type and device.
    #[default]
    Auto,
    /// Term by term. An output's error follows the size of its own terms.
    Direct,
    /// By overlap-save. An output's error follows the size of the samples around it.
    Fft,
}

/// What lies beyond the ends of a signal `a b c d`, as in `scipy.ndimage`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// `k k k | a b c d | k k k`
    Constant(T),
    /// `a a a | a b c d | d d d`
    Nearest,
    /// `b c d | a b c d | a b c`
    Wrap,
    /// `c b a | a b c d | d c b`
    Reflect,
    /// `d c b | a b c d | c b a`
    Mirror,
}

impl<T> Boundary<T> {
    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Boundary<U> {
        match self {
            Self::Constant(value) => Boundary::Constant(convert(value)),
            Self::Nearest => Boundary::Nearest,
            Self::Wrap => Boundary::Wrap,
            Self::Reflect => Boundary::Reflect,
            Self::Mirror => Boundary::Mirror,
        }
    }
}

pub(super) fn ensure_has_taps(taps: usize) -> Result<()> {
    if taps == 0 {
        Err(Error::invalid("filter", "is empty, but needs at least one tap"))
    } else {
        Ok(())
    }
}

/// The outputs from lag `first`. At lag `n` a convolution sums `h[k] * x[n - k]`, and a correlation
/// `conj(h[k]) * x[n + k]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task<T> {
    /// Or else correlation.
    pub is_convolution: bool,
    /// The lag of the first output.
    pub first: i64,
    /// With `None`, terms beyond the ends are left out.
    pub boundary: Option<Boundary<T>>,
    /// How the sums are computed.
    pub method: Method,
    /// Whether sums of `f64` must round as those of `scipy.ndimage` do. It overrides `method`.
    pub is_ordered: bool,
    pub(super) is_signal_conjugated: bool,
    /// Whether the caller sees to the outputs that the FFT gets wrong or overflows in.
    pub(super) repairs_itself: bool,
}

/// The parts of the inputs that a task needs, and the task on those.
#[derive(Debug, PartialEq)]
pub(super) struct Narrowed<T> {
    pub task: Task<T>,
    pub samples: Range<usize>,
    pub taps: Range<usize>,
    /// Whether the taps are now the signal, and the samples the filter.
    pub is_swapped: bool,
    /// Whether the taps must be reversed first.
    pub reverses_taps: bool,
}

impl<T> Task<T> {
    /// With nothing beyond the ends.
    pub fn new(is_convolution: bool, first: i64, method: Method) -> Self {
        let (boundary, is_ordered, is_signal_conjugated, repairs_itself) =
            (None, false, false, false);
        Self {
            is_convolution,
            first,
            boundary,
            method,
            is_ordered,
            is_signal_conjugated,
            repairs_itself,
        }
    }
}

impl<T: Element> Task<T> {
    pub(super) fn check(&self, samples: usize, taps: usize, outputs: usize) -> Result<()> {
        ensure_has_taps(taps)?;
        let largest = self.first.unsigned_abs().max(samples.max(taps).max(outputs) as u64);
        if largest > MAX_POSITION {
            let what = format!("a lag or length of {largest}");
            return Err(Error::TooLarge { what, limit: MAX_POSITION });
        }
        Ok(())
    }

    /// The first sample in the first output's window.
    pub(super) fn window_start(&self, taps: usize) -> i64 {
        if self.is_convolution { self.first + 1 - taps as i64 } else { self.first }
    }

    pub(super) fn rule(&self) -> Rule {
        match self.boundary {
            None => Rule::ABSENT,
            Some(Boundary::Constant(_)) => Rule::CONSTANT,
            Some(Boundary::Nearest) => Rule::NEAREST,
            Some(Boundary::Wrap) => Rule::WRAP,
            Some(Boundary::Reflect) => Rule::REFLECT,
            Some(Boundary::Mirror) => Rule::MIRROR,
        }
    }

    pub(super) fn extension(&self, taps: usize) -> Extension {
        let is_conjugated = self.is_signal_conjugated.into();
        Extension { pad: -self.window_start(taps), rule: self.rule(), is_conjugated }
    }

    pub(super) fn fill(&self) -> T {
        if let Some(Boundary::Constant(value)) = self.boundary { value } else { T::zeroed() }
    }

    /// The same task on another type.
    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Task<U> {
        let boundary = self.boundary.map(|boundary| boundary.map(convert));
        let Self {
            is_convolution,
            first,
            method,
            is_ordered,
            is_signal_conjugated,
            repairs_itself,
            ..
        } = self;
        Task {
            is_convolution,
            first,
            boundary,
            method,
            is_ordered,
            is_signal_conjugated,
            repairs_itself,
        }
    }

    /// Drops the taps and samples that are in no term, and makes the shorter of the two the filter.
    pub(super) fn narrowed(mut self, samples: usize, taps: usize, outputs: usize) -> Narrowed<T> {
        if self.boundary.is_some() {
            let (samples, taps) = (0..samples, 0..taps);
            return Narrowed { task: self, samples, taps, is_swapped: false, reverses_taps: false };
        }
        let (n, first, end) = (samples as i64, self.first, self.first + outputs as i64);
        let met = if self.is_convolution { first + 1 - n..end } else { 1 - end..n - first };
        // A filter keeps one tap, though it may meet nothing.
        let first_tap = met.start.clamp(0, taps as i64 - 1);
        let taps = first_tap as usize..met.end.clamp(first_tap + 1, taps as i64) as usize;
        self.first += if self.is_convolution { -first_tap } else { first_tap };

        let start = self.window_start(taps.len());
        let samples = clipped(start..start + (outputs + taps.len()) as i64 - 1, samples);
        self.first -= samples.start as i64;

        // Only a signal can be conjugated.
        let is_swapped = !self.is_signal_conjugated && (1..taps.len()).contains(&samples.len());
        let reverses_taps = is_swapped && !self.is_convolution;
        if reverses_taps {
            self.first += taps.len() as i64 - 1;
            (self.is_convolution, self.is_signal_conjugated) = (true, true);
        }
        Narrowed { task: self, samples, taps, is_swapped, reverses_taps }
    }
}

pub(super) fn clipped(positions: Range<i64>, len: usize) -> Range<usize> {
    let clip = |position: i64| position.clamp(0, len as i64) as usize;
    clip(positions.start)..clip(positions.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(
        is_convolution: bool,
        first: i64,
        [samples, taps, outputs]: [usize; 3],
    ) -> Narrowed<f32> {
        Task::new(is_convolution, first, Method::Auto).narrowed(samples, taps, outputs)
    }

    #[test]
    fn a_few_lags_need_only_their_own_terms() {
        let of_middle = narrowed(true, 500, [1000, 10, 3]);
        assert_eq!((of_middle.samples, of_middle.taps), (491..503, 0..10));
        let of_end = narrowed(false, 990, [1000, 1000, 3]);
        assert_eq!((of_end.samples, of_end.taps), (990..1000, 0..10));
    }

    #[test]
    fn the_shorter_input_becomes_the_filter() {
        assert!(narrowed(true, 0, [10, 1000, 1009]).is_swapped);
        assert!(!narrowed(true, 0, [1000, 10, 1009]).is_swapped);
    }
}
