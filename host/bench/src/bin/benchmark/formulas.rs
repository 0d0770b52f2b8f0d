//! The workloads of the example kernels.

use crate::data::{Dtype, Run, compare, random};
use anyhow::Result;
use examples::{matmul::matmul, matmul_half::matmul_half, reference, rows, softplus, splat};
use inbounds::{Array, Stream, bf16, f16};
use inbounds_kernels::Float;
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    Softplus,
    Softmax,
    LayerNorm,
    PrefixSum,
    Splat,
    Matmul,
}

/// A matrix is `shape[1..]`, and an image has `shape[0]` channels.
#[derive(Clone, Copy, Serialize)]
pub struct Example {
    formula: Formula,
    shape: [usize; 3],
    dtype: Dtype,
}

const EPSILON: f32 = 1e-5;

pub fn standard() -> Vec<(String, Example)> {
    use {Dtype::*, Formula::*};
    let (rows, square) = ([1, 8192, 4096], [1, 4096, 4096]);
    let all = [
        ("softplus", Softplus, rows, F32),
        ("softplus, f16", Softplus, rows, F16),
        ("softplus, bf16", Softplus, rows, Bf16),
        ("softplus, f64", Softplus, rows, F64),
        ("softmax", Softmax, rows, F32),
        ("layer norm", LayerNorm, rows, F32),
        ("prefix sum", PrefixSum, rows, F32),
        ("splat", Splat, [16, 1080, 1920], F32),
        ("matmul", Matmul, square, F32),
        ("matmul, f16", Matmul, square, F16),
    ];
    all.map(|(name, formula, shape, dtype)| {
        (format!("example {name}"), Example { formula, shape, dtype })
    })
    .into()
}

impl Example {
    /// The bytes that must move, and the products in `f32`.
    pub fn least_work(self) -> (usize, usize) {
        let bytes = self.shape.iter().product::<usize>() * self.dtype.bytes();
        match (self.formula, self.dtype) {
            (Formula::Matmul, Dtype::F32) => (3 * bytes, self.shape[1].pow(3)),
            (Formula::Matmul | Formula::Splat, _) => (3 * bytes, 0),
            _ => (2 * bytes, 0),
        }
    }
}

pub fn verified(stream: &Stream, Example { formula, shape, dtype }: Example) -> Result<Run> {
    let ([_, height, width], values) = (shape, random(shape.iter().product(), 1));
    let (factors, tiles) = (random(width, 2), height.div_ceil(128) * width.div_ceil(128));
    let (weight, matrix) = (stream.upload([width], &factors)?, [height, width]);
    match (formula, dtype) {
        (Formula::Softplus, Dtype::F16) => softplus::<f16>(stream, &values),
        (Formula::Softplus, Dtype::Bf16) => softplus::<bf16>(stream, &values),
        (Formula::Softplus, Dtype::F64) => softplus::<f64>(stream, &values),
        (Formula::Softplus, _) => softplus::<f32>(stream, &values),
        (Formula::Softmax, _) => {
            by_rows(stream, matrix, &values, reference::softmax, move |stream, x, y| {
                stream.launch(rows::softmax, height, (x, y))
            })
        }
        (Formula::PrefixSum, _) => {
            by_rows(stream, matrix, &values, reference::prefix_sum, move |stream, x, y| {
                stream.launch(rows::prefix_sum, height, (x, y))
            })
        }
        (Formula::LayerNorm, _) => {
            let want = |row: &[f32]| reference::layer_norm(row, &factors, &factors, EPSILON);
            by_rows(stream, matrix, &values, want, move |stream, x, y| {
                stream.launch(rows::layer_norm, height, (x, &weight, &weight, EPSILON, y))
            })
        }
        (Formula::Matmul, Dtype::F16) => {
            let values: Vec<_> = values.into_iter().map(f16::from_f32).collect();
            let (b, want) = (stream.upload(matrix, &values)?, |row: &[f16]| {
                reference::row_product(row, &values, width)
            });
            by_rows(stream, matrix, &values, want, move |stream, a, c| {
                stream.launch(matmul_half::<f16>, tiles, (a, &b, c))
            })
        }
        (Formula::Matmul, _) => {
            let (b, want) = (stream.upload(matrix, &values)?, |row: &[f32]| {
                reference::row_product(row, &values, width)
            });
            by_rows(stream, matrix, &values, want, move |stream, a, c| {
                stream.launch(matmul, tiles, (a, &b, c))
            })
        }
        (Formula::Splat, _) => splat(stream, shape, &values),
    }
}

/// Verifies a few rows, from the first to the last.
fn by_rows<T: Float + Into<f64>>(
    stream: &Stream,
    [height, width]: [usize; 2],
    values: &[T],
    want: impl Fn(&[T]) -> Vec<f64>,
    launch: impl Fn(&Stream, &Array<T, 2>, &mut Array<T, 2>) -> inbounds::Result<()> + Send + 'static,
) -> Result<Run> {
    let (x, mut y) = (stream.upload([height, width], values)?, stream.zeros([height, width])?);
    launch(stream, &x, &mut y)?;
    let got = stream.download(&y)?;
    for start in (0..8).map(|i| i * (height - 1) / 7 * width) {
        compare(&got[start..][..width], &want(&values[start..][..width]), size_of::<T>())?;
    }
    Ok(Box::new(move |stream| launch(stream, &x, &mut y)))
}

fn softplus<T: Float + Into<f64>>(stream: &Stream, values: &[f32]) -> Result<Run> {
    let values: Vec<_> = values.iter().map(|&x| T::narrow(x.into())).collect();
    let (x, mut y) = (stream.upload([values.len()], &values)?, stream.zeros([values.len()])?);
    let blocks = size_of_val(&values[..]).div_ceil(2 * 16 * 128);
    stream.launch(softplus::softplus::<T>, blocks, (&x, &mut y))?;
    let want: Vec<_> = values.iter().map(|&x| reference::softplus(x.into())).collect();
    compare(&stream.download(&y)?, &want, size_of::<T>())?;
    Ok(Box::new(move |stream| stream.launch(softplus::softplus::<T>, blocks, (&x, &mut y))))
}

/// The flow is smooth, and moves pixels by up to 8.
fn splat(stream: &Stream, shape: [usize; 3], values: &[f32]) -> Result<Run> {
    let ([_, height, width], pixels) = (shape, shape[1] * shape[2]);
    let wave = |place: usize| 8.0 * (place as f32 / 50.0).sin();
    let moves: Vec<_> =
        (0..pixels).map(|i| wave(i % width)).chain((0..pixels).map(|i| wave(i / width))).collect();
    let (image, flow) = (stream.upload(shape, values)?, stream.upload([2, height, width], &moves)?);
    let mut sums = stream.zeros(shape)?;
    stream.launch(splat::splat, pixels.div_ceil(256), (&image, &flow, &mut sums))?;
    let want: Vec<_> =
        values.chunks(pixels).flat_map(|plane| reference::splat(plane, &moves, width)).collect();
    compare(&stream.download(&sums)?, &want, 4)?;
    Ok(Box::new(move |stream| {
        stream.launch(splat::splat, pixels.div_ceil(256), (&image, &flow, &mut sums))
    }))
}
