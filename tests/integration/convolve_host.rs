//! Signals in host memory: in pieces, and in chunks.

use crate::filtering::{Case, Rows, any_len, random_boundary};
use crate::support::{assert_close, assert_fails, random, spoil};
use anyhow::Result;
use fastrand::Rng;
use inbounds::filtering::{HostRows, Task, filter_in_pieces};
use inbounds::{
    Boundary, Complex, Convolution, Device, Method, Mode, Stream, StreamingFilter, reference,
};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

register!(CpuAndGpu: pieces_join_up, chunks_give_the_result_of_one_call, bad_chunks);
register!(CpuAndGpu: small_chunks_through_a_long_filter_for_each_channel, a_prepared_filter_for_each_channel);
register!(Alone: memory_does_not_follow_the_signal);

/// Every way to cut: along the positions, across the rows before and after them, and the longer filter.
fn pieces_join_up(stream: &Stream) -> Result<()> {
    let shapes = [
        ([1, 600_000, 1], [1, 9, 1]),
        ([2, 200_000, 3], [2, 6, 1]),
        ([700, 900, 1], [700, 5, 1]),
        ([1, 150, 5000], [1, 4, 5000]),
        ([1, 7, 1], [1, 600_000, 1]),
    ];
    for (seed, (signal, filter)) in (0..20).map(|seed| (seed, shapes[seed as usize % 5])) {
        let rng = &mut Rng::with_seed(seed);
        let (samples, taps, is_convolution) = (signal[1], filter[1], seed % 2 == 0);
        let mode = if seed < 10 || samples < taps { Mode::Full } else { Mode::Same };
        let mut task =
            Task::new(is_convolution, mode.first_lag(is_convolution, samples, taps), Method::Auto);
        task.boundary = (mode == Mode::Same)
            .then(|| if seed < 15 { Boundary::Wrap } else { random_boundary(rng) });
        let [signal, filter] =
            [signal, filter].map(|shape| Rows::<Complex<f64>>::random(rng, shape));
        let case = Case { signal, filter, task, outputs: mode.output_len(samples, taps)? };
        let mut got = vec![Complex::new(f64::NAN, 0.0); case.shape().iter().product()];
        let inputs = [&case.signal, &case.filter]
            .map(|Rows(values, shape)| HostRows { values, shape: *shape });
        filter_in_pieces(stream.device(), inputs, task, &mut got, case.shape())?;

        let [x, h] = inputs.map(|rows| stream.upload(rows.shape, rows.values));
        let mut whole = stream.zeros(case.shape())?;
        stream.filter_into([x?.view(), h?.view()], (task, 1), whole.view_mut())?;
        let is_same = |(own, want): (&Complex<f64>, Complex<f64>)| {
            (own - want).norm_sqr() < 1e-26 || (own.re.is_nan() && want.re.is_nan())
        };
        assert!(got.iter().zip(stream.download(&whole)?).all(is_same), "seed {seed}");
        if seed < 5 {
            case.compare(rng, &got);
        }
    }
    Ok(())
}

/// The result of one row, and the most memory that it took on the device.
fn watched(
    device: Device,
    inputs: [&[f32]; 2],
    task: Task<f32>,
    outputs: usize,
) -> Result<(Vec<f32>, usize)> {
    let (mut output, before, is_done) =
        (vec![f32::NAN; outputs], device.memory_in_use()?, AtomicBool::new(false));
    let inputs = inputs.map(|values| HostRows { values, shape: [1, values.len(), 1] });
    let peak = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0;
            while !is_done.load(Relaxed) {
                peak = peak.max(device.memory_in_use().unwrap());
                std::thread::yield_now();
            }
            peak
        });
        let result = filter_in_pieces(device, inputs, task, &mut output, [1, outputs, 1]);
        is_done.store(true, Relaxed);
        result.map(|()| watcher.join().unwrap())
    })?;
    Ok((output, peak - before))
}

fn memory_does_not_follow_the_signal(stream: &Stream) -> Result<()> {
    const LEN: usize = 1 << 25;
    let (signal, task) = (vec![1.0; LEN], Task::new(true, 0, Method::Auto));
    let (output, bytes) = watched(stream.device(), [&signal, &[1.0, 2.0]], task, LEN)?;
    assert!((1..=65 << 20).contains(&bytes), "{bytes} bytes");
    assert!(output[0] == 1.0 && output[1..].iter().all(|&sum| sum == 3.0));

    // A few lags of two long inputs, whose sums are exact.
    let comb = |len: usize| (0..len).map(|i| f32::from(i % 8 == 0)).collect::<Vec<_>>();
    let (signal, filter) = (comb(LEN / 2), comb(LEN / 2 + 100));
    for (is_convolution, first) in [(false, -9), (true, LEN as i64 / 2)] {
        let task = Task::new(is_convolution, first, Method::Auto);
        let (output, bytes) = watched(stream.device(), [&signal, &filter], task, 18)?;
        assert!((1..=24 << 20).contains(&bytes), "{bytes} bytes");
        let formula =
            if is_convolution { reference::convolve::<f32> } else { reference::correlate };
        assert_close(
            &output,
            &formula(&signal, &filter, Mode::Lags { first, count: 18 })?,
            0,
            first,
        );
    }
    Ok(())
}

fn chunks_give_the_result_of_one_call(stream: &Stream) -> Result<()> {
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let (channels, frames, taps) =
            (rng.usize(1..4), rng.usize(..2000 >> (seed % 9)), rng.usize(1..300));
        let (mut signal, filter) = (random(rng, frames * channels), random(rng, taps));
        spoil(rng, &mut signal);
        let lags = Mode::Lags { first: rng.i64(-20..400), count: rng.usize(..500) };
        let mode = [Mode::Full, Mode::Same, Mode::Valid, lags][seed as usize % 4];
        let how = Convolution::new(mode).method([Method::Auto, Method::Fft][rng.usize(..2)]);
        let (mut streaming, mut got) =
            (StreamingFilter::new(stream.device(), &filter, channels, how)?, Vec::new());
        let mut rest = &signal[..];
        while !rest.is_empty() {
            let len = (any_len(rng, 2000, 10) - 1).min(rest.len());
            got.extend(streaming.push(rest.split_off(..len).unwrap())?);
        }
        got.extend(streaming.finish()?);
        for channel in 0..channels {
            let line = |values: &[f32]| {
                values.iter().skip(channel).step_by(channels).copied().collect::<Vec<_>>()
            };
            assert_close(
                &line(&got),
                &reference::convolve(&line(&signal), &filter, mode)?,
                taps + 8,
                seed,
            );
        }
    }
    Ok(())
}

fn small_chunks_through_a_long_filter_for_each_channel(stream: &Stream) -> Result<()> {
    let (rng, channel) = (&mut Rng::with_seed(3), |values: &[f32], own| {
        values.iter().skip(own).step_by(2).copied().collect::<Vec<_>>()
    });
    let (mut signal, filter) = (random(rng, 2 * 12_000), random(rng, 2 * 4200));
    signal[5001] = f32::NAN;
    let mut streaming = StreamingFilter::per_channel(stream.device(), &filter, 2, Mode::Same)?;
    let (mut got, mut rest) = (Vec::new(), &signal[..]);
    while !rest.is_empty() {
        got.extend(
            streaming.push(rest.split_off(..any_len(rng, 6000, 5).min(rest.len())).unwrap())?,
        );
    }
    assert_eq!(format!("{streaming:?}").contains("33 partitions"), !stream.device().is_gpu());
    got.extend(streaming.finish()?);
    for own in 0..2 {
        let want = reference::convolve(&channel(&signal, own), &channel(&filter, own), Mode::Same)?;
        assert_close(&channel(&got, own), &want, 4200, own);
    }
    assert_fails(
        StreamingFilter::per_channel(stream.device(), &filter, 9, Mode::Same),
        "`filter` has 8400 taps, which 9 channels cannot share equally",
    );
    Ok(())
}

fn a_prepared_filter_for_each_channel(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    let (signal, filter) = (random(rng, 3 * 9000), random(rng, 3 * 600));
    let (x, prepared) =
        (stream.upload([3, 9000], &signal)?, stream.prepare_filters([3, 600], &filter)?);
    let got = stream.download(&stream.convolve(
        &x,
        &prepared,
        Convolution::new(Mode::Same).method(Method::Fft),
    )?)?;
    for ((got, signal), filter) in got.chunks(9000).zip(signal.chunks(9000)).zip(filter.chunks(600))
    {
        assert_close(got, &reference::convolve(signal, filter, Mode::Same)?, 600, "");
    }
    Ok(())
}

fn bad_chunks(stream: &Stream) -> Result<()> {
    let new = |device: Device, taps: &[f32], channels| {
        StreamingFilter::new(device, taps, channels, Mode::Same)
    };
    assert_fails(new(stream.device(), &[], 1), "`filter` is empty, but needs at least one tap");
    assert_fails(new(stream.device(), &[1.0], 0), "`channels` is 0, but must be at least 1");
    let mut stereo = new(stream.device(), &[2.0], 2)?;
    assert_eq!(stereo.push(&[1.0, 2.0, 3.0])?, [2.0, 4.0]);
    assert_fails(stereo.finish(), "`signal` ends with 1 of a frame's 2 samples");
    Ok(())
}
