//! The plain formula.

use super::options::{Depth, Rasterization};
use crate::array::element_count;
use crate::common::{Error, Result, try_vec};

/// [`rasterize`](crate::rasterize): each pixel's triangle and depth.
/// It takes no finite x or y past 2^53, whose products it could not hold.
pub fn rasterize(
    vertices: &[[f32; 3]],
    triangles: &[[i32; 3]],
    how: impl Into<Rasterization>,
) -> Result<Vec<(i32, f64)>> {
    const LIMIT: u64 = 1 << 53;
    let how @ Rasterization { size: [height, width], depth, .. } = how.into();
    let (nearer, [least, most]) = how.nearness().map(|(sign, range)| (f64::from(sign), range))?;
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
                    let nearness = (nearer * z) as f32;
                    if nearness > (nearer * pixel.1) as f32 && (least..=most).contains(&nearness) {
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
