//! Makes a workload's data, and verifies its result before anything is timed.

use crate::data::{Run, compare, random};
use crate::workloads::{Job, Workload};
use anyhow::{Context, Result, ensure};
use inbounds::{Array, Device, Stream, reference};
use std::thread;

fn poisoned<const N: usize>(stream: &Stream, shape: [usize; N]) -> inbounds::Result<Array<f32, N>> {
    stream.upload(shape, &vec![f32::NAN; shape.iter().product()])
}

fn written<const N: usize>(stream: &Stream, array: &Array<f32, N>) -> Result<Vec<f32>> {
    let values = stream.download(array)?;
    ensure!(values.iter().all(|value| value.is_finite()), "an output was not written");
    Ok(values)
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
        Job::Convolve(filter) => crate::filters::verified(stream, filter),
        Job::DepthMask { side } => depth_mask(stream, [side, side]),
        Job::Rasterize(scene) => crate::scenes::verified(stream, scene),
        Job::Example(example) => crate::formulas::verified(stream, example),
        Job::Lookup(flow) => crate::lookups::verified(stream, flow),
        Job::CostVolume(layer) => crate::layers::verified(stream, layer),
    }
}

fn depth_mask(stream: &Stream, shape: [usize; 2]) -> Result<Run> {
    let mut values = random(shape[0] * shape[1], 1);
    values.iter_mut().filter(|z| **z < 0.0).for_each(|z| *z = f32::NEG_INFINITY);
    let (depth, mut mask) = (stream.upload(shape, &values)?, poisoned(stream, shape)?);
    stream.depth_mask_into(&depth, &mut mask)?;
    compare(&written(stream, &mask)?, &reference::depth_mask(&values), 4)?;
    Ok(Box::new(move |stream| stream.depth_mask_into(&depth, &mut mask)))
}
