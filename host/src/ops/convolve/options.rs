//! What a caller can ask of a convolution.

use super::task::{Boundary, Method, Task, ensure_has_taps};
use crate::array::Length;
use crate::common::{Error, Result};

/// Which outputs to keep, as in `scipy.signal`. With a signal of N samples and a filter of M taps,
/// they are:
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// All N + M - 1 to which a sample contributes.
    Full,
    /// The middle N.
    Same,
    /// The |N - M| + 1 where the shorter lies wholly within the longer.
    Valid,
    /// A range of lags, and no work for the others. At lag `k` the first tap meets sample `k`, so the
    /// full convolution starts at lag 0 and the full correlation at 1 - M. Lags with no term are zero.
    Lags {
        /// The lowest lag.
        first: i64,
        /// The number of lags.
        count: usize,
    },
}

/// A [`Mode`], which converts into this, with a method and an axis.
///
/// ```
/// use inbounds::{Convolution, Method, Mode};
///
/// let how = Convolution::new(Mode::Same).method(Method::Direct);
/// assert_eq!(inbounds::convolve(&[1, 2, 3], &[1, 10], how)?, [1, 12, 23]);
/// # Ok::<(), inbounds::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    pub(super) mode: Mode,
    pub(super) method: Method,
    axis: Option<usize>,
}

impl From<Mode> for Convolution {
    fn from(mode: Mode) -> Self {
        Self::new(mode)
    }
}

impl Convolution {
    /// With [`Method::Auto`], along the last axis.
    pub fn new(mode: Mode) -> Self {
        Self { mode, method: Method::Auto, axis: None }
    }

    /// Forces a method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Filters along `axis`.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }
}

/// A [`Boundary`], which converts into this, with an origin, a method and an axis.
///
/// ```
/// use inbounds::{Boundary, Convolution1d};
///
/// let how = Convolution1d::new(Boundary::Wrap).origin(-1);
/// assert_eq!(inbounds::convolve1d(&[1, 2, 3], &[1, 10], how)?, [31, 12, 23]);
/// # Ok::<(), inbounds::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convolution1d<T> {
    boundary: Boundary<T>,
    origin: isize,
    how: Convolution,
}

impl<T> From<Boundary<T>> for Convolution1d<T> {
    fn from(boundary: Boundary<T>) -> Self {
        Self::new(boundary)
    }
}

impl<T> Convolution1d<T> {
    /// With origin 0, along the last axis, and with [`Method::Direct`] as in SciPy.
    pub fn new(boundary: Boundary<T>) -> Self {
        Self { boundary, origin: 0, how: Convolution::new(Mode::Same).method(Method::Direct) }
    }

    /// Puts tap `taps / 2 + origin` on each output's own sample.
    pub fn origin(self, origin: isize) -> Self {
        Self { origin, ..self }
    }

    /// Forces a method.
    pub fn method(self, method: Method) -> Self {
        Self { how: self.how.method(method), ..self }
    }

    /// Filters along `axis`.
    pub fn axis(self, axis: usize) -> Self {
        Self { how: self.how.axis(axis), ..self }
    }
}

/// Either kind of options.
pub(crate) trait Options<T> {
    fn axis_within(&self, rank: usize) -> Result<usize>;

    /// The task for rows of these lengths, and its number of outputs.
    fn task(self, is_convolution: bool, samples: usize, taps: usize) -> Result<(Task<T>, usize)>;
}

impl<T> Options<T> for Convolution {
    fn axis_within(&self, rank: usize) -> Result<usize> {
        checked_axis(self.axis.unwrap_or(rank.saturating_sub(1)), rank)
    }

    fn task(self, is_convolution: bool, samples: usize, taps: usize) -> Result<(Task<T>, usize)> {
        let outputs = self.mode.output_len(samples, taps)?;
        let first = self.mode.first_lag(is_convolution, samples, taps);
        Ok((Task::new(is_convolution, first, self.method), outputs))
    }
}

impl<T> Options<T> for Convolution1d<T> {
    fn axis_within(&self, rank: usize) -> Result<usize> {
        Options::<T>::axis_within(&self.how, rank)
    }

    fn task(self, is_convolution: bool, samples: usize, taps: usize) -> Result<(Task<T>, usize)> {
        ensure_has_taps(taps)?;
        let (origin, lowest, highest) =
            (self.origin, -((taps / 2) as isize), (taps as isize - 1) / 2);
        if !(lowest..=highest).contains(&origin) {
            let problem =
                format!("is {origin}, but with {taps} taps must be from {lowest} to {highest}");
            return Err(Error::invalid("origin", problem));
        }
        let centre = (origin - lowest) as i64;
        let task = Task::new(
            is_convolution,
            if is_convolution { centre } else { -centre },
            self.how.method,
        );
        Ok((Task { boundary: Some(self.boundary), ..task }, samples))
    }
}

pub(super) fn checked_axis(axis: usize, rank: usize) -> Result<usize> {
    match rank {
        0 => Err(Error::invalid("signal", "has rank 0, but needs an axis to filter along")),
        _ if axis < rank => Ok(axis),
        _ => Err(Error::invalid("axis", format!("is {axis}, but the signal has rank {rank}"))),
    }
}

impl Mode {
    /// The number of outputs. An empty signal has none but the lags that are asked for, and an empty
    /// filter is an error.
    pub fn output_len(self, samples: usize, taps: usize) -> Result<usize> {
        ensure_has_taps(taps)?;
        let [_, count] = self.lags(true, samples.into(), taps.into());
        count.size().ok_or_else(|| Error::TooLarge {
            what: format!("the full convolution of {samples} samples with {taps} taps"),
            limit: usize::MAX as u64,
        })
    }

    /// The lag of the first output. The lengths are those of arrays.
    #[doc(hidden)]
    pub fn first_lag(self, is_convolution: bool, samples: usize, taps: usize) -> i64 {
        let [first, _] = self.lags(is_convolution, samples.into(), taps.into());
        first.known().unwrap_or_default() as i64
    }

    /// The lag of the first output, and the number of outputs.
    pub(super) fn lags(self, is_convolution: bool, samples: Length, taps: Length) -> [Length; 2] {
        let (is_empty, last_tap) = (samples == 0.into(), taps.clone() - 1);
        let (skipped, count) = match self {
            Self::Lags { first, count } => return [Length::Known(first.into()), count.into()],
            Self::Same => (last_tap.clone() / 2, samples),
            _ if is_empty => (0.into(), samples),
            Self::Full => (0.into(), samples + last_tap.clone()),
            Self::Valid => {
                let partial = samples.clone().min(taps) - 1;
                (partial.clone(), samples + last_tap.clone() - partial.clone() - partial)
            }
        };
        [if is_convolution { skipped } else { skipped - last_tap }, count]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_that_would_wrap_is_refused() {
        assert!(matches!(Mode::Full.output_len(usize::MAX, 2), Err(Error::TooLarge { .. })));
    }
}
