//! What every workload needs to make its data and to judge its result.

use anyhow::{Result, ensure};
use inbounds::Stream;
use serde::Serialize;

/// One run of a verified workload.
pub type Run = Box<dyn FnMut(&Stream) -> inbounds::Result<()> + Send>;

pub fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

/// `bytes` is the size of the type in which the result was stored.
pub fn compare<T: Copy + Into<f64>>(got: &[T], want: &[f64], bytes: usize) -> Result<()> {
    let tolerance = if bytes == 2 { 3e-3 } else { 1e-5 };
    let error: f64 = got.iter().zip(want).map(|(&got, want)| (got.into() - want).powi(2)).sum();
    let relative = (error / want.iter().map(|want| want * want).sum::<f64>()).sqrt();
    ensure!(
        got.len() == want.len() && relative < tolerance,
        "the relative error is {relative:.1e}"
    );
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    F32,
    F64,
    F16,
    Bf16,
    C64,
    C128,
}

impl Dtype {
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }
}
