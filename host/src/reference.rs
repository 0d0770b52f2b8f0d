//! Each operation as its plain formula, in f64 on one core. They are slow, and share no index
//! arithmetic with the kernels: use them to check results.

use crate::array::ensure_fills;
use crate::ops::convolve::ensure_has_taps;
use crate::transfer::try_vec;
use crate::{Boundary, CostVolume, Mode, Result};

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

/// See [`Stream::depth_mask`](crate::Stream::depth_mask).
pub fn depth_mask(depth: &[f32]) -> Vec<f64> {
    depth.iter().map(|&z| if z == f32::NEG_INFINITY { 0.0 } else { 1.0 }).collect()
}

/// See [`Stream::cost_volume`](crate::Stream::cost_volume).
pub fn cost_volume<T: Copy + Into<f64>>(
    a: &[T],
    b: &[T],
    shape: [usize; 4],
    layer: &CostVolume,
) -> Result<Vec<f64>> {
    ensure_fills("a", a, &shape)?;
    ensure_fills("b", b, &shape)?;
    let mut volume = zeros(layer.output_shape(shape)?.iter().product())?;
    each_term(shape, layer, |output, in_a, in_b| {
        volume[output] += layer.scale_for(shape[1]) * a[in_a].into() * b[in_b].into();
    })?;
    Ok(volume)
}

/// See [`Stream::cost_volume_backward`](crate::Stream::cost_volume_backward).
pub fn cost_volume_backward<T: Copy + Into<f64>>(
    a: &[T],
    b: &[T],
    upstream: &[T],
    shape: [usize; 4],
    layer: &CostVolume,
) -> Result<(Vec<f64>, Vec<f64>)> {
    ensure_fills("a", a, &shape)?;
    ensure_fills("b", b, &shape)?;
    ensure_fills("upstream", upstream, &layer.output_shape(shape)?)?;
    let (mut of_a, mut of_b) = (zeros(a.len())?, zeros(b.len())?);
    each_term(shape, layer, |output, in_a, in_b| {
        let weight = layer.scale_for(shape[1]) * upstream[output].into();
        of_a[in_a] += weight * b[in_b].into();
        of_b[in_b] += weight * a[in_a].into();
    })?;
    Ok((of_a, of_b))
}

fn zeros(len: usize) -> Result<Vec<f64>> {
    let mut values = try_vec(len)?;
    values.resize(len, 0.0);
    Ok(values)
}

/// Visits every product of the cost volume, as row-major positions in the volume, `a` and `b`.
fn each_term(
    shape: [usize; 4],
    layer: &CostVolume,
    mut visit: impl FnMut(usize, usize, usize),
) -> Result<()> {
    let [batch, rows, columns, out_height, out_width] = layer.output_shape(shape)?;
    let [_, channels, height, width] = shape;
    if shape.contains(&0) {
        return Ok(());
    }
    // Along one axis: the output and its pixel in each input, for the terms that lie in the image.
    let terms = |axis: usize, displacement: usize, outputs: usize| {
        let inside = |pixel: isize| usize::try_from(pixel).ok().filter(|&p| p < shape[2 + axis]);
        let shift = layer.first()[axis] + displacement as isize * layer.step[axis];
        let taps = (0..outputs)
            .flat_map(|output| (0..layer.kernel_size[axis]).map(move |tap| (output, tap)));
        taps.filter_map(|(output, tap)| {
            let pixel = (output * layer.stride[axis] + tap * layer.dilation[axis]) as isize
                - layer.padding[axis];
            Some((output, inside(pixel)?, inside(pixel + shift)?))
        })
        .collect::<Vec<_>>()
    };
    for map in 0..batch * rows * columns {
        let (n, u, v) = (map / (rows * columns), map / columns % rows, map % columns);
        let (down, across) = (terms(0, u, out_height), terms(1, v, out_width));
        for plane in n * channels..(n + 1) * channels {
            for &(y, a_row, b_row) in &down {
                for &(x, a_column, b_column) in &across {
                    visit(
                        (map * out_height + y) * out_width + x,
                        (plane * height + a_row) * width + a_column,
                        (plane * height + b_row) * width + b_column,
                    );
                }
            }
        }
    }
    Ok(())
}
