//! The plain formulas.

use super::settings::Lookup;
use crate::array::ensure_fills;
use crate::common::{Result, try_zeros};

/// The pixels of an axis of `len` that a sample at `position` on `level` reads, each with its weight.
fn taps(position: f64, level: usize, len: usize) -> Vec<(usize, f64)> {
    let (size, floor) = (1 << level, position.floor());
    let cells =
        [floor, floor + 1.0].into_iter().filter(|cell| (0.0..(len / size) as f64).contains(cell));
    cells
        .flat_map(|cell| {
            let weight = (1.0 - (position - cell).abs()) / size as f64;
            (0..size).map(move |offset| (cell as usize * size + offset, weight))
        })
        .collect()
}

fn position(coordinate: f64, level: usize, sample: usize, radius: usize) -> f64 {
    coordinate / (1 << level) as f64 + sample as f64 - radius as f64
}

/// See [`Stream::lookup`](crate::Stream::lookup). Each map is given with its shape.
pub fn lookup<T: Copy + Into<f64>>(
    (a, of_a): (&[T], [usize; 4]),
    (b, of_b): (&[T], [usize; 4]),
    coords: &[f64],
    lookup: &Lookup,
) -> Result<Vec<f64>> {
    let shape @ [batch, outputs, height, width] = lookup.output_shape(of_a, of_b)?;
    ensure_fills("a", a, &of_a)?;
    ensure_fills("b", b, &of_b)?;
    ensure_fills("coords", coords, &[batch, lookup.axes(), height, width])?;
    let ([_, channels, rows, columns], pixels, side) =
        (of_b, height * width, 2 * lookup.radius + 1);
    let (mut out, down) =
        (try_zeros(shape.iter().product())?, if lookup.is_rows { 1 } else { side });
    for (index, result) in out.iter_mut().enumerate() {
        let (n, output, pixel) =
            (index / pixels / outputs, index / pixels % outputs, index % pixels);
        let (level, i, j) = (output / down / side, output / down % side, output % down);
        let along = |axis, sample| {
            position(
                coords[(n * lookup.axes() + axis) * pixels + pixel],
                level,
                sample,
                lookup.radius,
            )
        };
        let (x, y) =
            (along(0, i), if lookup.is_rows { (pixel / width) as f64 } else { along(1, j) });
        let across = taps(x, level, columns);
        let mut sum = if x.is_nan() || y.is_nan() { f64::NAN } else { 0.0 };
        for (row, one) in taps(y, if lookup.is_rows { 0 } else { level }, rows) {
            for &(column, other) in &across {
                for plane in n * channels..(n + 1) * channels {
                    let partner = b[(plane * rows + row) * columns + column].into();
                    sum += one * other * a[plane * pixels + pixel].into() * partner;
                }
            }
        }
        *result = lookup.scale_for(channels) * sum;
    }
    Ok(out)
}

/// See [`Stream::volume_lookup`](crate::Stream::volume_lookup).
pub fn volume_lookup<T: Copy + Into<f64>>(
    (volume, shape): (&[T], [usize; 5]),
    disp: &[f64],
    levels: usize,
    radius: usize,
) -> Result<Vec<f64>> {
    let [batch, groups, depth, height, width] = shape;
    let of_result =
        Lookup::rows(levels, radius).shape_from_volume(shape, [batch, 1, height, width])?;
    ensure_fills("volume", volume, &shape)?;
    ensure_fills("disp", disp, &[batch, 1, height, width])?;
    let (outputs, pixels, side) = (of_result[1], height * width, 2 * radius + 1);
    let mut out = try_zeros(of_result.iter().product())?;
    for (index, result) in out.iter_mut().enumerate() {
        let (n, output, pixel) =
            (index / pixels / outputs, index / pixels % outputs, index % pixels);
        let (level, group) = (output / side / groups, output / side % groups);
        let x = position(disp[n * pixels + pixel], level, output % side, radius);
        let value = |d: usize| volume[((n * groups + group) * depth + d) * pixels + pixel].into();
        let sum = taps(x, level, depth).into_iter().map(|(d, weight)| weight * value(d)).sum();
        *result = if x.is_nan() { x } else { sum };
    }
    Ok(out)
}
