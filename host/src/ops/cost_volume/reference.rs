//! The plain formulas.

use super::layer::CostVolume;
use crate::array::ensure_fills;
use crate::common::{Result, try_zeros};

/// See [`Stream::cost_volume`](crate::Stream::cost_volume).
pub fn cost_volume<T: Copy + Into<f64>>(
    a: &[T],
    b: &[T],
    shape: [usize; 4],
    layer: &CostVolume,
) -> Result<Vec<f64>> {
    ensure_fills("a", a, &shape)?;
    ensure_fills("b", b, &shape)?;
    let mut volume = try_zeros::<f64>(layer.output_shape(shape)?.iter().product())?;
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
    let (mut of_a, mut of_b) = (try_zeros::<f64>(a.len())?, try_zeros::<f64>(b.len())?);
    each_term(shape, layer, |output, in_a, in_b| {
        let weight = layer.scale_for(shape[1]) * upstream[output].into();
        of_a[in_a] += weight * b[in_b].into();
        of_b[in_b] += weight * a[in_a].into();
    })?;
    Ok((of_a, of_b))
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
