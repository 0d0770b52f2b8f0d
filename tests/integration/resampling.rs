//! The polyphase filter, against the formula.

use crate::filtering::{Value, any_len, assert_agrees, spoil, values};
use crate::support::{Placement, assert_fails, seeds};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Complex, Device, FloatSample, Resampling, Stream};

register!(All: any_ratio, short_rows, a_sum_that_underflows_is_positive_zero, few_phases_of_unequal_lengths, misfits_are_refused);
register!(CpuAndGpu: common_and_extreme_ratios, sums_have_the_bits_of_the_checking_device);

fn check<T: Value + FloatSample>(
    stream: &Stream,
    rng: &mut Rng,
    shape: [usize; 3],
    [up, down, taps]: [usize; 3],
) -> Result<()> {
    let ([before, samples, after], outputs) = (shape, ((shape[1] - 1) * up + taps - 1) / down + 1);
    let [signal, filter] = [before * samples * after, taps].map(|len| {
        let mut own = values::<T>(rng, len);
        if rng.u8(..4) == 0 {
            spoil(rng, &mut own);
        }
        own
    });
    let x = Placement::random(rng, shape).upload_as(stream, &signal)?;
    let h = Placement::random(rng, [taps]).upload_as(stream, &filter)?;
    let mut y = Placement::random(rng, [before, outputs, after]).upload_as::<T>(stream, &[])?;
    stream.upfirdn_into(x.view(), h.view(), Resampling::new(up, down).axis(1), y.view_mut())?;
    for (flat, got) in y.download(stream)?.into_iter().enumerate() {
        let (row, at, channel) =
            (flat / after / outputs, flat / after % outputs * down, flat % after);
        let met = (at + 1).saturating_sub(taps).div_ceil(up)..samples.min(at / up + 1);
        let tolerance = T::ROUNDINGS[0] * 8.0 * met.len() as f64;
        let terms = met.map(|j| {
            signal[(row * samples + j) * after + channel].exact() * filter[at - j * up].exact()
        });
        assert_agrees(got, (terms.sum(), tolerance), (flat, shape, up, down, taps));
    }
    Ok(())
}

fn any_ratio(stream: &Stream) -> Result<()> {
    let checks = [check::<f32>, check::<f64>, check::<Complex<f32>>, check::<Complex<f64>>];
    seeds(stream, 200).try_for_each(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let rates @ [up, down, _] =
            [any_len(rng, 300, 8), any_len(rng, 300, 8), any_len(rng, 3000, 9)];
        let samples = any_len(rng, (4000 * down / up).min(8000), 6);
        let shape = [rng.usize(1..3), samples, rng.usize(1..3)];
        checks[seed as usize % 4](stream, rng, shape, rates)
    })
}

fn short_rows(stream: &Stream) -> Result<()> {
    seeds(stream, 60).try_for_each(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let rates = [rng.usize(1..5), any_len(rng, 1500, 6), any_len(rng, 1500, 6)];
        let shape = [rng.usize(1..60), any_len(rng, 40, 4), rng.usize(1..4)];
        [check::<f32>, check::<Complex<f64>>][seed as usize % 2](stream, rng, shape, rates)
    })
}

/// Its sign would otherwise depend on whether the kernel has terms for the padding.
fn a_sum_that_underflows_is_positive_zero(stream: &Stream) -> Result<()> {
    let filter = stream.upload([5], &[1e-30_f32; 5])?;
    for (samples, down) in [(3, 2), (3, 20), (6000, 2), (6000, 20)] {
        let signal = stream.upload([samples], &vec![-1e-30_f32; samples])?;
        let sums =
            stream.download(&stream.upfirdn(&signal, &filter, Resampling::new(1, down))?)?;
        assert!(sums.iter().all(|sum| sum.to_bits() == 0), "{samples} samples, down {down}");
    }
    Ok(())
}

/// A block then takes a single phase, which may have a tap fewer than the others.
fn few_phases_of_unequal_lengths(stream: &Stream) -> Result<()> {
    seeds(stream, 100).try_for_each(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let (up, down) = (rng.usize(2..5), rng.usize(1..12));
        let rates = [up, down, up * any_len(rng, 200, 6) + rng.usize(1..up)];
        let shape = [1, rng.usize(500..3000) * down, 1];
        [check::<f32>, check::<f64>][seed as usize % 2](stream, rng, shape, rates)
    })
}

fn common_and_extreme_ratios(stream: &Stream) -> Result<()> {
    let cases = [
        (50_000, [1, 8, 129]),
        (30_000, [160, 147, 3201]),
        (9000, [2, 1, 41]),
        (200_000, [1, 1000, 20_001]),
        (30, [48_001, 44_100, 960_021]),
        (5, [1, 1, 300_000]),
        (3000, [1, 1, 3000]),
        (2000, [1 << 30, (1 << 30) - 1, 5000]),
        (2000, [3, 1 << 30, 7]),
    ];
    let rng = &mut Rng::with_seed(1);
    cases
        .into_iter()
        .try_for_each(|(samples, rates)| check::<f32>(stream, rng, [1, samples, 1], rates))
}

fn sums_have_the_bits_of_the_checking_device(stream: &Stream) -> Result<()> {
    fn check<T: Value + FloatSample>(stream: &Stream, seed: u64) -> Result<()> {
        let rng = &mut Rng::with_seed(seed);
        let [up, down] = [(); 2].map(|()| any_len(rng, 24, 4));
        let rates @ [up, down, taps] = match seed {
            ..80 => [up, down, any_len(rng, 600, 5)],
            // The outputs share no samples, or a hop or a period is long.
            80..112 => [up, down + 5 * up, rng.usize(1..=down)],
            112..128 => [up, down + 1100, any_len(rng, 5000, 2)],
            _ => [up + 1100, 40 * down + 1000, any_len(rng, 5000, 2)],
        };
        let batch = [[1, 1], [1, 3], [37, 1], [2, 19]][rng.usize(..4)];
        let shape = [batch[0], any_len(rng, 3000 / batch[0] / batch[1], 4), batch[1]];
        let [mut signal, mut filter] =
            [shape.iter().product(), taps].map(|len| values::<T>(rng, len));
        match seed % 5 {
            0 => spoil(rng, &mut filter),
            1 | 2 => spoil(rng, &mut signal),
            _ => {}
        }
        let [got, want] =
            [stream, &Device::checking_cpu().stream()?].map(|stream| -> Result<Vec<_>> {
                let (x, h) = (stream.upload(shape, &signal)?, stream.upload([taps], &filter)?);
                let sums = stream.download(&stream.upfirdn(
                    &x,
                    &h,
                    Resampling::new(up, down).axis(1),
                )?)?;
                Ok(sums.into_iter().map(|sum| format!("{:?}", sum.exact())).collect())
            });
        assert!(got? == want?, "seed {seed}: {shape:?} {rates:?}");
        Ok(())
    }
    let checks = [check::<f32>, check::<f64>, check::<Complex<f32>>, check::<Complex<f64>>];
    (0..144).try_for_each(|seed| checks[seed as usize % 4](stream, seed))
}

fn misfits_are_refused(stream: &Stream) -> Result<()> {
    let (line, empty) = (stream.zeros::<f32, 1>([4])?, stream.zeros([0])?);
    assert_fails(
        stream.upfirdn(&line, &line, Resampling::new(0, 1)),
        "`up` is 0, but must be from 1 to 2^30",
    );
    assert_fails(
        stream.upfirdn(&line, &empty, Resampling::new(1, 1)),
        "`filter` is empty, but needs at least one tap",
    );
    assert_fails(
        stream.upfirdn(&line, &line, Resampling::new(1, 1).axis(1)),
        "`axis` is 1, but the signal has rank 1",
    );
    assert!(stream.upfirdn(&empty, &line, Resampling::new(2, 1))?.is_empty());
    Ok(())
}
