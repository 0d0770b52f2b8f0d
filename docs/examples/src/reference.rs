//! What the examples compute, as plain formulas in `f64`.

extern crate std;

use std::vec::Vec;

pub fn softplus(x: f64) -> f64 {
    if x > 40.0 { x } else { x.exp().ln_1p() }
}

pub fn softmax(row: &[f32]) -> Vec<f64> {
    let sum: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
    row.iter().map(|&x| f64::from(x).exp() / sum).collect()
}

pub fn layer_norm(row: &[f32], weight: &[f32], bias: &[f32], epsilon: f32) -> Vec<f64> {
    let (x, count) = (|i: usize| f64::from(row[i]), row.len());
    let mean = (0..count).map(x).sum::<f64>() / count as f64;
    let variance = (0..count).map(|i| (x(i) - mean).powi(2)).sum::<f64>() / count as f64;
    let deviation = (variance + f64::from(epsilon)).sqrt();
    (0..count)
        .map(|i| (x(i) - mean) / deviation * f64::from(weight[i]) + f64::from(bias[i]))
        .collect()
}

pub fn prefix_sum(row: &[f32]) -> Vec<f64> {
    let running = |sum: &mut f64, &x: &f32| {
        *sum += f64::from(x);
        Some(*sum)
    };
    row.iter().scan(0.0, running).collect()
}

/// Of one channel.
pub fn splat(image: &[f32], flow: &[f32], width: usize) -> Vec<f64> {
    let mut sums = std::vec![0.0; image.len()];
    for (pixel, &value) in image.iter().enumerate() {
        let x = f64::from((pixel % width) as f32 + flow[pixel]);
        let y = f64::from((pixel / width) as f32 + flow[image.len() + pixel]);
        for v in [y.floor(), y.floor() + 1.0] {
            for u in [x.floor(), x.floor() + 1.0] {
                if (0.0..(image.len() / width) as f64).contains(&v)
                    && (0.0..width as f64).contains(&u)
                {
                    let weight = (1.0 - (y - v).abs()) * (1.0 - (x - u).abs());
                    sums[v as usize * width + u as usize] += weight * f64::from(value);
                }
            }
        }
    }
    sums
}

/// The product of one row with a matrix of `width` columns.
pub fn row_product<T: Copy + Into<f64>>(row: &[T], matrix: &[T], width: usize) -> Vec<f64> {
    let term = |k: usize, column: usize| row[k].into() * matrix[k * width + column].into();
    (0..width).map(|column| (0..row.len()).map(|k| term(k, column)).sum()).collect()
}
