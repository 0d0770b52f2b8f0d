//! Makes a workload's data, and verifies its result before anything is timed.

use crate::workloads::{Job, Workload};
use anyhow::{Context, Result, ensure};
use inbounds::{Array, Device, Mode, Stream, reference};
use std::thread;

/// One run of a verified workload.
pub type Run = Box<dyn FnMut(&Stream) -> inbounds::Result<()> + Send>;

pub fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

fn poisoned<const N: usize>(stream: &Stream, shape: [usize; N]) -> inbounds::Result<Array<f32, N>> {
    stream.upload(shape, &vec![f32::NAN; shape.iter().product()])
}

fn written<const N: usize>(stream: &Stream, array: &Array<f32, N>) -> Result<Vec<f32>> {
    let values = stream.download(array)?;
    ensure!(values.iter().all(|value| value.is_finite()), "an output was not written");
    Ok(values)
}

pub fn compare<T: Copy + Into<f64>>(got: &[T], want: &[f64]) -> Result<()> {
    let tolerance = if size_of::<T>() == 2 { 3e-3 } else { 1e-5 };
    let error: f64 = got.iter().zip(want).map(|(&got, want)| (got.into() - want).powi(2)).sum();
    let relative = (error / want.iter().map(|want| want * want).sum::<f64>()).sqrt();
    ensure!(
        got.len() == want.len() && relative < tolerance,
        "the relative error is {relative:.1e}"
    );
    Ok(())
}

/// The references are slow, so each workload gets a core.
pub fn all_verified(device: Device, workloads: &[Workload]) -> Result<Vec<Run>> {
    let prepare = |workload: &Workload| {
        verified(&device.stream()?, workload.job).with_context(|| workload.name.clone())
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            workloads.iter().map(|each| scope.spawn(move || prepare(each))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a reference does not panic"))
            .collect()
    })
}

fn verified(stream: &Stream, job: Job) -> Result<Run> {
    match job {
        Job::Convolve { rows, samples, taps } => convolve(stream, [rows, samples], taps),
        Job::DepthMask { side } => depth_mask(stream, [side, side]),
        Job::CostVolume(layer) => crate::layers::verified(stream, layer),
    }
}

/// The reference covers both ends and the middle of the first and last row.
fn convolve(stream: &Stream, shape @ [rows, samples]: [usize; 2], taps: usize) -> Result<Run> {
    const PROBE: usize = 4000;
    let (signal, filter) = (random(rows * samples, 1), random(taps, 2));
    let (x, h, mut y) =
        (stream.upload(shape, &signal)?, stream.upload([taps], &filter)?, poisoned(stream, shape)?);
    stream.convolve_into(&x, &h, Mode::Same, &mut y)?;
    let got = written(stream, &y)?;
    for row in [0, (rows - 1) * samples] {
        for start in [0, samples / 2, samples - PROBE] {
            let (from, to) = (start.saturating_sub(taps), samples.min(start + PROBE + taps));
            let want = reference::convolve(&signal[row + from..row + to], &filter, Mode::Same)?;
            compare(&got[row + start..][..PROBE], &want[start - from..][..PROBE])?;
        }
    }
    Ok(Box::new(move |stream| stream.convolve_into(&x, &h, Mode::Same, &mut y)))
}

fn depth_mask(stream: &Stream, shape: [usize; 2]) -> Result<Run> {
    let mut values = random(shape[0] * shape[1], 1);
    values.iter_mut().filter(|z| **z < 0.0).for_each(|z| *z = f32::NEG_INFINITY);
    let (depth, mut mask) = (stream.upload(shape, &values)?, poisoned(stream, shape)?);
    stream.depth_mask_into(&depth, &mut mask)?;
    compare(&written(stream, &mask)?, &reference::depth_mask(&values))?;
    Ok(Box::new(move |stream| stream.depth_mask_into(&depth, &mut mask)))
}
