//! Each operation as its plain formula, in f64 on one core. They are slow, and share no index
//! arithmetic with the kernels: use them to check results.

use crate::array::ensure_fills;
use crate::ops::ensure_has_taps;
use crate::transfer::try_vec;
use crate::{CostVolume, Mode, Result};

/// See [`Stream::convolve`](crate::Stream::convolve).
pub fn convolve(signal: &[f32], filter: &[f32], mode: Mode) -> Result<Vec<f64>> {
    correlate(signal, &filter.iter().rev().copied().collect::<Vec<_>>(), mode)
}

/// See [`Stream::correlate`](crate::Stream::correlate).
pub fn correlate(signal: &[f32], filter: &[f32], mode: Mode) -> Result<Vec<f64>> {
    let (n, m) = (signal.len(), filter.len());
    ensure_has_taps(m)?;
    let (len, pad) = match mode {
        _ if n == 0 => (0, 0),
        Mode::Full => (n + m - 1, m - 1),
        Mode::Same => (n, m / 2),
        Mode::Valid => (n.abs_diff(m) + 1, m - n.min(m)),
    };
    let output = |i: usize| {
        let taps = pad.saturating_sub(i)..m.min(n + pad - i);
        taps.map(|j| f64::from(filter[j]) * f64::from(signal[i + j - pad])).sum()
    };
    Ok((0..len).map(output).collect())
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
