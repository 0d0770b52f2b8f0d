//! The FFT on values that are not finite, or are huge.

use crate::filtering::{Case, Rows, Value, dense, random_boundary};
use anyhow::Result;
use fastrand::Rng;
use inbounds::filtering::Task;
use inbounds::{Complex, Convolution, Method, Mode, Stream, bf16, f16};

register!(All: infinities_take_the_signs_of_their_terms, huge_samples_do_not_overflow_the_transform);
register!(All: a_huge_filter_is_summed_directly);
register!(CpuAndGpu: outliers_in_long_signals_of_equal_length);

/// With few taps of the other sign, so that many sums never turn NaN.
fn infinities_take_the_signs_of_their_terms(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream, seed: u64) -> Result<()> {
        let rng = &mut Rng::with_seed(seed);
        let lens = [rng.usize(9000..12_000), [40, 1100, 4500][seed as usize % 3]];
        let mut inputs = lens.map(|len| vec![T::new(0.05, 0.03); len]);
        let (holed, sign) = (usize::from(seed % 4 == 3), if rng.bool() { 1.0 } else { -1.0 });
        for (input, count, value) in [
            (holed, lens[holed] / 300 + 1, T::new(sign * f32::INFINITY, 0.5)),
            (holed, rng.usize(..2), T::new(0.5, f32::NEG_INFINITY)),
            (1 - holed, rng.usize(..20), T::new(-0.5, 0.125)),
            (1 - holed, rng.usize(..3), T::new(0.0, -0.125)),
        ] {
            (0..count).for_each(|_| inputs[input][rng.usize(..lens[input])] = value);
        }
        let [signal, filter] = inputs.map(|values| Rows(values.clone(), [1, values.len(), 1]));
        let mut task = Task::new(rng.bool(), rng.i64(-50..50), Method::Fft);
        task.boundary = seed.is_multiple_of(5).then(|| random_boundary(rng));
        Case { signal, filter, task, outputs: lens[0] }.check(stream, rng, dense)
    }
    let checks = [check::<f32>, check::<f64>, check::<f16>, check::<bf16>, check::<Complex<f32>>];
    (0..20).try_for_each(|seed| checks[seed as usize % 5](stream, seed))
}

/// The direct method would take hours over the outputs that these reach.
fn outliers_in_long_signals_of_equal_length(stream: &Stream) -> Result<()> {
    const LEN: usize = 1 << 19;
    let (mut signal, mut filter) = (vec![1.0; LEN], vec![1.0; LEN]);
    (signal[LEN / 4], signal[LEN / 2], filter[LEN - 9]) =
        (f32::INFINITY, f32::NEG_INFINITY, f32::NAN);
    let (x, h) = (stream.upload([LEN], &signal)?, stream.upload([LEN], &filter)?);
    for (lag, got) in
        stream.download(&stream.convolve(&x, &h, Mode::Full)?)?.into_iter().enumerate()
    {
        let agrees = match lag {
            _ if !(LEN / 4..=2 * LEN - 10).contains(&lag) => {
                (got - (lag + 1).min(2 * LEN - 1 - lag) as f32).abs() < 0.5
            }
            _ if lag < LEN / 2 => got == f32::INFINITY,
            _ => got.is_nan(),
        };
        assert!(agrees, "{got} at lag {lag}");
    }
    Ok(())
}

fn by_fft(stream: &Stream, signal: &[f32], rows: usize, filter: &[f32]) -> Result<Vec<f32>> {
    let x = stream.upload([rows, signal.len() / rows], signal)?;
    let how = Convolution::new(Mode::Valid).method(Method::Fft);
    Ok(stream.download(&stream.convolve(&x, &stream.upload([filter.len()], filter)?, how)?)?)
}

/// A tiny row in the same call keeps its precision, and a sum past the largest value is infinite.
fn huge_samples_do_not_overflow_the_transform(stream: &Stream) -> Result<()> {
    const LEN: usize = 5000;
    for (taps, weight) in [(4, 1e-3), (4500, 1e-6), (4500, 1.0), (100, -1.0)] {
        let every_tenth = (0..LEN).map(|i| if i % 10 == 0 { f32::MAX } else { 1e24 });
        let signal: Vec<_> = every_tenth.chain([1e-26; LEN]).chain([f32::MIN; LEN]).collect();
        let got = by_fft(stream, &signal, 3, &vec![weight; taps])?;
        for (row, got) in signal.chunks(LEN).zip(got.chunks(LEN + 1 - taps)) {
            let loudest = f64::from(row[0] * weight).abs() * taps as f64;
            for (terms, &got) in row.windows(taps).zip(got) {
                let want = terms.iter().map(|&x| f64::from(x) * f64::from(weight)).sum::<f64>();
                let is_close = got == want as f32 || (f64::from(got) - want).abs() < 1e-5 * loudest;
                assert!(is_close, "{got}, expected {want}, for {taps} taps of {weight}");
            }
        }
    }
    Ok(())
}

fn a_huge_filter_is_summed_directly(stream: &Stream) -> Result<()> {
    for taps in [4, 4500] {
        // The rounding errors of such sums would be infinite too.
        let mut signal = vec![0.0; 9000];
        signal[8990] = 9.97e36;
        let got = by_fft(stream, &signal, 1, &vec![1e11; taps])?;
        assert_eq!(got.iter().filter(|sum| !sum.is_finite()).count(), taps.min(10));

        let got = by_fft(stream, &[2f32.powi(-20); 5000], 1, &vec![2f32.powi(126); taps])?;
        assert_eq!(got, vec![taps as f32 * 2f32.powi(106); 5001 - taps]);
    }
    Ok(())
}
