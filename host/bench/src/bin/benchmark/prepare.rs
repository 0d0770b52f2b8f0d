//! Makes a workload's data, and verifies its result before anything is timed.

use crate::workloads::Job;
use anyhow::{Result, ensure};
use inbounds::{Array, CostVolume, Mode, Stream, reference};

/// One run of a verified workload.
pub type Run = Box<dyn FnMut(&Stream) -> inbounds::Result<()>>;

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

fn compare(got: &[f32], want: &[f64]) -> Result<()> {
    let error: f64 = got.iter().zip(want).map(|(&got, want)| (f64::from(got) - want).powi(2)).sum();
    let relative = (error / want.iter().map(|want| want * want).sum::<f64>()).sqrt();
    ensure!(got.len() == want.len() && relative < 1e-5, "the relative error is {relative:.1e}");
    Ok(())
}

pub fn verified(stream: &Stream, job: Job) -> Result<Run> {
    match job {
        Job::Convolve { rows, samples, taps } => convolve(stream, [rows, samples], taps),
        Job::DepthMask { side } => depth_mask(stream, [side, side]),
        Job::CostVolume { shape, window, step, is_backward } => {
            let layer = CostVolume::new([window; 2]).step([step as isize; 2]);
            if is_backward { backward(stream, shape, layer) } else { forward(stream, shape, layer) }
        }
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

/// The last item of a batch, which is the one that the reference covers.
fn last(values: &[f32], batch: usize) -> &[f32] {
    &values[values.len() - values.len() / batch..]
}

fn forward(stream: &Stream, shape @ [n, c, h, w]: [usize; 4], layer: CostVolume) -> Result<Run> {
    let [first, second] = [1, 2].map(|seed| random(n * c * h * w, seed));
    let (a, b) = (stream.upload(shape, &first)?, stream.upload(shape, &second)?);
    let mut volume = poisoned(stream, layer.output_shape(shape)?)?;
    stream.cost_volume_into(&a, &b, &layer, &mut volume)?;
    let want = reference::cost_volume(last(&first, n), last(&second, n), [1, c, h, w], &layer)?;
    compare(last(&written(stream, &volume)?, n), &want)?;
    Ok(Box::new(move |stream| stream.cost_volume_into(&a, &b, &layer, &mut volume)))
}

fn backward(stream: &Stream, shape @ [n, c, h, w]: [usize; 4], layer: CostVolume) -> Result<Run> {
    let volume_shape = layer.output_shape(shape)?;
    let [first, second] = [1, 2].map(|seed| random(n * c * h * w, seed));
    let weights = random(volume_shape.iter().product(), 3);
    let (a, b) = (stream.upload(shape, &first)?, stream.upload(shape, &second)?);
    let upstream = stream.upload(volume_shape, &weights)?;
    let mut gradients = [poisoned(stream, shape)?, poisoned(stream, shape)?];
    let run = move |stream: &Stream, [of_a, of_b]: &mut [Array<f32, 4>; 2]| {
        stream.cost_volume_backward_into(
            &a,
            &b,
            &upstream,
            &layer,
            Some(of_a.view_mut()),
            Some(of_b.view_mut()),
        )
    };
    run(stream, &mut gradients)?;
    let want = reference::cost_volume_backward(
        last(&first, n),
        last(&second, n),
        last(&weights, n),
        [1, c, h, w],
        &layer,
    )?;
    compare(last(&written(stream, &gradients[0])?, n), &want.0)?;
    compare(last(&written(stream, &gradients[1])?, n), &want.1)?;
    Ok(Box::new(move |stream| run(stream, &mut gradients)))
}
