//! Timing with a cold cache, and the hardware's ceilings.

use crate::data::random;
use inbounds::{Array, Result, Stream};
use inbounds_bench::{FLOPS_PER_ROUND, THREADS, empty, multiply_add};
use serde::Serialize;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Several times any L2 cache. Clearing it also keeps the GPU busy while the host queues the run.
const FLUSH_BYTES: usize = 256 << 20;
const MAX_RUNS: usize = 96;
/// A run takes up to a microsecond more or less by the number of earlier launches, modulo this. One more
/// launch before each so many runs gives every remainder its turn.
const LAUNCH_CYCLE: usize = 4;
/// Slow workloads stop early, after at least three runs.
const BUDGET: Duration = Duration::from_millis(200);

pub struct Timer {
    flush: Array<u8, 1>,
    /// By length.
    copies_us: HashMap<usize, f64>,
}

#[derive(Serialize)]
pub struct Ceilings {
    pub launch_us: f64,
    pub copy_bytes_per_us: f64,
    pub flops_per_us: f64,
    /// What `flops_per_us` was measured on.
    pub flops_from: &'static str,
}

impl Ceilings {
    pub fn floor_us(&self, (bytes, flops): (f64, f64)) -> f64 {
        self.launch_us + (bytes / self.copy_bytes_per_us).max(flops / self.flops_per_us)
    }
}

impl Timer {
    pub fn new(stream: &Stream) -> Result<Self> {
        Ok(Self { flush: stream.zeros([FLUSH_BYTES])?, copies_us: HashMap::new() })
    }

    /// The mean of the middle half of `run`'s times in microseconds, after one run to warm up.
    pub fn typical_us(
        &mut self,
        stream: &Stream,
        mut run: impl FnMut(&Stream) -> Result<()>,
    ) -> Result<f64> {
        run(stream)?;
        stream.wait()?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < 3 || (times.len() < MAX_RUNS && start.elapsed() < BUDGET) {
            if times.len().is_multiple_of(LAUNCH_CYCLE) {
                stream.launch(empty, 1, ())?;
            }
            stream.set_zero(&mut self.flush)?;
            times.push(stream.time(|| run(stream))?);
        }
        times.sort();
        let outer = (times.len() + 1) / 4;
        let middle = &times[outer..times.len() - outer];
        Ok(middle.iter().sum::<Duration>().as_secs_f64() * 1e6 / middle.len() as f64)
    }

    pub fn copy_us(&mut self, stream: &Stream, len: usize) -> Result<f64> {
        if let Some(&us) = self.copies_us.get(&len) {
            return Ok(us);
        }
        let (source, mut target) = (stream.upload([len], &random(len, 0))?, stream.zeros([len])?);
        let us = self.typical_us(stream, |stream| stream.copy(&source, &mut target))?;
        Ok(*self.copies_us.entry(len).or_insert(us))
    }

    pub fn ceilings(&mut self, stream: &Stream) -> Result<Ceilings> {
        const COPIED: usize = 1 << 26;
        let (blocks, rounds) = if stream.device().is_gpu() { (8192, 100) } else { (64, 10) };
        let mut sums = stream.zeros([blocks * THREADS])?;
        let arithmetic_us = self.typical_us(stream, |stream| {
            stream.launch(multiply_add, blocks, (rounds, -0.99, &mut sums))
        })?;
        Ok(Ceilings {
            launch_us: self.typical_us(stream, |stream| stream.launch(empty, 1, ()))?,
            copy_bytes_per_us: (8 * COPIED) as f64 / self.copy_us(stream, COPIED)?,
            flops_per_us: (blocks * rounds as usize * FLOPS_PER_ROUND) as f64 / arithmetic_us,
            flops_from: "bare multiply-adds",
        })
    }
}
