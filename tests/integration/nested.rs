//! Records and ragged arrays.

use crate::support::assert_fails;
use anyhow::Result;
use inbounds::{Array, RecordArray, Stream};
use particles::{Particle, add_series};
use test_kernels::faulty;
use test_kernels::sound::{Sample, summarise};

register!(CpuAndGpu: fault_3_records_own_their_arrays, building_and_launching_cost_a_fixed_amount);
register!(All: every_kind_of_field, an_update_is_seen_by_all, a_held_array_cannot_be_an_output, nested_indices_are_checked);

const PARTICLES: usize = 10_000;

fn fault_3_records_own_their_arrays(stream: &Stream) -> Result<()> {
    // Only a GPU's work outlasts its call.
    for round in 0..if stream.device().is_gpu() { 100 } else { 5 } {
        let value = |k: usize, i: usize| (1 + round + 7 * k + i) as f32;
        let series = (0..4)
            .map(|k| stream.upload([100], &(0..100).map(|i| value(k, i)).collect::<Vec<_>>()));
        let series = series.collect::<Result<Vec<_>, _>>()?;
        let particles =
            stream.upload_records::<Particle>((0..PARTICLES as u32).map(|p| (p, &series)))?;
        drop(series);
        // These would be given the memory of the series, had it been freed.
        let churn: Vec<_> = (0..32).map(|_| stream.upload([100], &[f32::NAN; 100])).collect();

        let mut totals = stream.zeros([100, PARTICLES])?;
        stream.launch(
            add_series,
            PARTICLES.div_ceil(particles::THREADS),
            (&particles, &mut totals),
        )?;
        drop((particles, churn));
        for (i, row) in stream.download(&totals)?.chunks(PARTICLES).enumerate() {
            let want: f32 = (0..4).map(|k| value(k, i) + 1.0).sum();
            assert!(row.iter().all(|&total| total == want), "row {i} of round {round}");
        }
    }
    Ok(())
}

fn building_and_launching_cost_a_fixed_amount(stream: &Stream) -> Result<()> {
    let series = [stream.upload([1], &[1.0f32])?, stream.upload([1], &[2.0])?];
    let mut totals = stream.zeros([1, PARTICLES])?;
    let spent = || (stream.counters().allocations, stream.counters().copies);
    for count in [1, PARTICLES] {
        let (allocations, copies) = spent();
        let particles =
            stream.upload_records::<Particle>((0..count as u32).map(|p| (p, &series)))?;
        assert_eq!(spent(), (allocations + 1, copies + 1));
        stream.launch(add_series, count.div_ceil(particles::THREADS), (&particles, &mut totals))?;
        assert_eq!(spent(), (allocations + 1, copies + 1));
        stream.upload_ragged(&vec![[1.0f32; 3]; count])?;
        assert_eq!(spent(), (allocations + 3, copies + 3));
    }
    Ok(())
}

/// Three samples with 0, 1 and 2 parts, and the first part, which two of them share.
fn samples(stream: &Stream) -> Result<(RecordArray<Sample<'static>>, Array<f32, 1>)> {
    let grid = stream.upload([2, 3], &[0, 0, 0, 0, 0, -100i16])?;
    let (shared, own) = (stream.upload([2], &[1.0, 2.0])?, stream.upload([3], &[4.0, 8.0, 16.0])?);
    let parts = [&shared, &own];
    let samples = stream
        .upload_records((0..3).map(|n| (n as u8, &grid, [0.0, 0.0, 10.0f32], &parts[..n])))?;
    Ok((samples, shared))
}

fn summaries(stream: &Stream, samples: &RecordArray<Sample<'static>>) -> Result<Vec<f32>> {
    let mut output = stream.zeros([samples.len()])?;
    stream.launch(summarise, 1, (samples, &mut output))?;
    Ok(stream.download(&output)?)
}

fn every_kind_of_field(stream: &Stream) -> Result<()> {
    assert_eq!(summaries(stream, &samples(stream)?.0)?, [-100.0, -69.0, 212.0]);
    Ok(())
}

fn an_update_is_seen_by_all(stream: &Stream) -> Result<()> {
    let (samples, mut shared) = samples(stream)?;
    let other = stream.device().stream()?;
    other.upload_into(&[100.0, 200.0], &mut shared)?;
    assert_eq!(summaries(stream, &samples)?, [-100.0, 2901.0, 3182.0]);
    other.depth_mask_in_place(&mut shared)?;
    assert_eq!(summaries(stream, &samples)?, [-100.0, -79.0, 202.0]);
    Ok(())
}

fn a_held_array_cannot_be_an_output(stream: &Stream) -> Result<()> {
    let (samples, mut shared) = samples(stream)?;
    assert_fails(
        stream.launch(summarise, 1, (&samples, &mut shared)),
        "`output` is written, but is also part of `samples`",
    );
    Ok(())
}

fn nested_indices_are_checked(stream: &Stream) -> Result<()> {
    let (samples, rows) =
        (samples(stream)?.0, stream.upload_ragged(&[&[1.0f32, 2.0][..], &[3.0]])?);
    let mut output = stream.zeros([1])?;
    let fault =
        |kernel: &str, what: &str| format!("kernel `{kernel}`: index {what} (block 0, thread 0)");
    for (index, what) in [
        ([3, 0, 0, 0], "3 is outside axis 0 of `samples`, of length 3"),
        ([1, 1, 0, 0], "1 is outside axis 0 of `samples.parts`, of length 1"),
        ([2, 1, -1, 0], "-1 is outside axis 1 of `samples.parts`, of length 3"),
        ([2, 1, 0, 3], "3 is outside axis 1 of `samples.grid`, of length 3"),
    ] {
        stream.launch(faulty::nested_element, 1, (&samples, index, &mut output))?;
        assert_fails(stream.wait(), &fault("nested_element", what));
    }
    for (index, what) in [
        ([2, 0], "2 is outside axis 0 of `rows`, of length 2"),
        ([0, 2], "2 is outside axis 1 of `rows`, of length 2"),
    ] {
        stream.launch(faulty::ragged_element, 1, (&rows, index, &mut output))?;
        assert_fails(stream.wait(), &fault("ragged_element", what));
    }
    stream.launch(faulty::ragged_element, 1, (&rows, [1, 0], &mut output))?;
    assert_eq!(stream.download(&output)?, [3.0]);
    Ok(())
}
