//! Launches the crate's kernel on 10,000 particles that share four arrays.

#![forbid(unsafe_code)]

use inbounds::{Device, Result};
use particles::{Particle, THREADS, add_series};

const PARTICLES: usize = 10_000;

fn main() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let series = (1..=4).map(|k| stream.upload([100], &[k as f32; 100]));
    let series = series.collect::<Result<Vec<_>>>()?;
    let particles =
        stream.upload_records::<Particle>((0..PARTICLES as u32).map(|p| (p, &series)))?;
    drop(series); // The particles own their arrays now.

    let mut totals = stream.zeros([100, PARTICLES])?;
    stream.launch(add_series, PARTICLES.div_ceil(THREADS), (&particles, &mut totals))?;
    assert!(stream.download(&totals)?.iter().all(|&total| total == 14.0));
    println!("every total is 14 on {}", stream.device());
    Ok(())
}
