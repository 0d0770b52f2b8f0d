//! The plain formulas.

use super::options::Mode;
use super::task::{Boundary, ensure_has_taps};
use crate::common::Result;

/// See [`Stream::convolve`](crate::Stream::convolve).
pub fn convolve<T: Copy + Into<f64>>(signal: &[T], filter: &[T], mode: Mode) -> Result<Vec<f64>> {
    let mode = match mode {
        Mode::Lags { first, count } => Mode::Lags { first: first + 1 - filter.len() as i64, count },
        _ => mode,
    };
    correlate(signal, &filter.iter().rev().copied().collect::<Vec<_>>(), mode)
}

/// See [`Stream::correlate`](crate::Stream::correlate).
pub fn correlate<T: Copy + Into<f64>>(signal: &[T], filter: &[T], mode: Mode) -> Result<Vec<f64>> {
    ensure_has_taps(filter.len())?;
    let (n, m) = (signal.len() as i64, filter.len() as i64);
    let (len, pad) = match mode {
        Mode::Lags { first, count } => (count as i64, -first),
        _ if n == 0 => (0, 0),
        Mode::Full => (n + m - 1, m - 1),
        Mode::Same => (n, m / 2),
        Mode::Valid => ((n - m).abs() + 1, m - n.min(m)),
    };
    let output = |i: i64| {
        let taps = (pad - i).max(0)..m.min(n + pad - i);
        taps.fold(0.0, |sum, j| {
            sum + filter[j as usize].into() * signal[(i + j - pad) as usize].into()
        })
    };
    Ok((0..len).map(output).collect())
}

/// See [`Stream::convolve1d`](crate::Stream::convolve1d).
pub fn convolve1d<T: Copy + Into<f64>>(
    signal: &[T],
    filter: &[T],
    boundary: Boundary<T>,
    origin: isize,
) -> Result<Vec<f64>> {
    let reversed: Vec<_> = filter.iter().rev().copied().collect();
    correlate1d(signal, &reversed, boundary, -origin - isize::from(filter.len().is_multiple_of(2)))
}

/// See [`Stream::correlate1d`](crate::Stream::correlate1d).
pub fn correlate1d<T: Copy + Into<f64>>(
    signal: &[T],
    filter: &[T],
    boundary: Boundary<T>,
    origin: isize,
) -> Result<Vec<f64>> {
    ensure_has_taps(filter.len())?;
    let (n, pad) = (signal.len() as isize, filter.len() as isize / 2 + origin);
    let sample = |mut i: isize| {
        while i < 0 || i >= n {
            i = match boundary {
                Boundary::Constant(value) => return value,
                _ if n == 1 => 0,
                Boundary::Nearest => i.clamp(0, n - 1),
                Boundary::Wrap => i - i.signum() * n,
                Boundary::Reflect => (if i < 0 { -1 } else { 2 * n - 1 }) - i,
                Boundary::Mirror => (if i < 0 { 0 } else { 2 * n - 2 }) - i,
            };
        }
        signal[i as usize]
    };
    let output =
        |i: isize| (i - pad..).zip(filter).map(|(at, &tap)| tap.into() * sample(at).into()).sum();
    Ok((0..n).map(output).collect())
}
