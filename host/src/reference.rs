//! Each operation as its plain formula, in f64 on one core. They are slow, and share no index
//! arithmetic with the kernels: use them to check results.

use crate::array::ensure_fills;
use crate::layout::element_count;
use crate::ops::convolve::ensure_has_taps;
use crate::transfer::try_vec;
use crate::{Boundary, CostVolume, Depth, Error, Mode, Nearest, Rasterization, Result};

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

/// [`rasterize`](crate::rasterize): each pixel's triangle and depth.
/// It takes no finite x or y past 2^53, whose products it could not hold.
pub fn rasterize(
    vertices: &[[f32; 3]],
    triangles: &[[i32; 3]],
    how: impl Into<Rasterization>,
) -> Result<Vec<(i32, f64)>> {
    const LIMIT: u64 = 1 << 53;
    let Rasterization { size: [height, width], depth, nearest, .. } = how.into();
    let nearer = if nearest == Nearest::Max { 1.0 } else { -1.0 };
    let mut image = try_vec(element_count(&[height, width], 16)?)?;
    image.resize(height * width, (-1, f64::NEG_INFINITY * nearer));
    for (index, corners) in triangles.iter().enumerate() {
        if let Some(&bad) = corners.iter().find(|&&corner| vertices.get(corner as usize).is_none())
        {
            return Err(Error::VertexOutOfRange {
                triangle: index,
                index: bad.into(),
                vertices: vertices.len(),
            });
        }
        let corners = corners.map(|corner| vertices[corner as usize].map(f64::from));
        if !corners.as_flattened().iter().all(|value| value.is_finite()) {
            continue;
        }
        if corners.iter().any(|[x, y, _]| x.abs().max(y.abs()) > LIMIT as f64) {
            return Err(Error::TooLarge {
                what: format!("a vertex of triangle {index}"),
                limit: LIMIT,
            });
        }
        let subpixels = |position: f64| (256.0 * position).round_ties_even() as i128;
        let mut points = corners.map(|[x, y, z]| ([x, y].map(subpixels), z));
        if edge_function(points[0].0, points[1].0, points[2].0) < 0 {
            points.swap(1, 2);
        }
        let [(a, za), (b, zb), (c, zc)] = points;
        let (area, edges) = (edge_function(a, b, c), [(b, c), (c, a), (a, b)]);
        let samples = |axis: usize, len: usize| {
            let pixel = |at: i128| at.div_euclid(256).clamp(0, len as i128) as usize;
            pixel(a[axis].min(b[axis]).min(c[axis]))..pixel(a[axis].max(b[axis]).max(c[axis]) + 256)
        };
        for row in samples(1, height).filter(|_| area != 0) {
            for column in samples(0, width) {
                let weights = edges.map(|(from, to)| {
                    edge_function(from, to, [256 * column as i128, 256 * row as i128])
                });
                let is_top_left = |(from, to): ([i128; 2], [i128; 2])| {
                    to[1] < from[1] || (to[1] == from[1] && to[0] > from[0])
                };
                if (0..3).all(|i| weights[i] > 0 || (weights[i] == 0 && is_top_left(edges[i]))) {
                    let [wa, wb, wc] = if depth == Depth::Flat {
                        [1.0; 3]
                    } else {
                        weights.map(|weight| weight as f64)
                    };
                    let (z, pixel) = (
                        (wa * za + wb * zb + wc * zc) / (wa + wb + wc),
                        &mut image[row * width + column],
                    );
                    // Depths are compared as they are returned.
                    if (nearer * z) as f32 > (nearer * pixel.1) as f32 {
                        *pixel = (index as i32, z);
                    }
                }
            }
        }
    }
    Ok(image)
}

fn edge_function(from: [i128; 2], to: [i128; 2], at: [i128; 2]) -> i128 {
    (to[0] - from[0]) * (at[1] - from[1]) - (to[1] - from[1]) * (at[0] - from[0])
}
