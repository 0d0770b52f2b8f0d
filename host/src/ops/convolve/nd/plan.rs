//! Chooses the method by an estimate of each one's time.

use super::super::choice::Rates;
use super::super::cpu::patches::Patched;
use super::super::sample::ByFft;
use super::super::task::Method;
use super::direct::Direct;
use super::fft::ByRows;
use super::problem::Problem;
use crate::common::Result;
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::ops::convolve::number::Sum;
use std::any::TypeId;

/// A direct method this quick, in microseconds, beats the launches of the FFT.
const QUICK: f64 = 30.0;

pub(super) enum Plan<T> {
    Single(Direct<f32>),
    Double(Direct<f64>),
    Plain(Direct<T>),
    Fft(Box<ByRows<T>>),
}

impl<T: ByFft + Sum + Patched<Weight = T>> Plan<T> {
    pub fn new(problem: Problem<T>, method: Method, is_gpu: bool) -> Result<Self> {
        let (rates, own) = (Rates::of(is_gpu), problem.clone());
        let by_fft = || ByRows::new(problem, is_gpu).map(|plan| Self::Fft(plan.into()));
        let direct = match TypeId::of::<T>() {
            _ if method == Method::Fft => return by_fft(),
            id if id == TypeId::of::<f32>() => {
                Direct::fused(own.retyped(), rates).map(Self::Single)
            }
            id if id == TypeId::of::<f64>() => {
                Direct::in_order::<f64>(own.retyped(), rates).map(Self::Double)
            }
            _ => Direct::plain(own, rates).map(Self::Plain),
        };
        match direct {
            _ if method == Method::Direct => direct,
            Ok(direct) if direct.time() < QUICK => Ok(direct),
            Ok(direct) => match by_fft() {
                Ok(fft) if fft.time() < direct.time() => Ok(fft),
                _ => Ok(direct),
            },
            Err(_) => by_fft(),
        }
    }

    fn time(&self) -> f64 {
        match self {
            Self::Single(direct) => direct.time,
            Self::Double(direct) => direct.time,
            Self::Plain(direct) => direct.time,
            Self::Fft(fft) => fft.time,
        }
    }

    #[cfg(feature = "foreign")]
    pub fn scratch_bytes(&self) -> usize {
        if let Self::Fft(fft) = self { fft.scratch_bytes() } else { 0 }
    }

    /// `buffers` hold the arrays that the plan was made for. The output's is held to be written.
    pub fn launch(&self, stream: &Stream, buffers: [&Buffer; 3], is_whole: bool) -> Result<()> {
        match self {
            Self::Single(direct) => direct.launch(stream, buffers, is_whole),
            Self::Double(direct) => direct.launch(stream, buffers, is_whole),
            Self::Plain(direct) => direct.launch(stream, buffers, is_whole),
            Self::Fft(fft) => fft.launch(stream, buffers, is_whole),
        }
    }
}
