//! Both methods on every type, against the formula.

use crate::filtering::{Case, Rows, Value, any_len, dense, random_boundary, spoil, values};
use crate::support::{Placement, assert_close, random, seeds};
use anyhow::Result;
use fastrand::Rng;
use inbounds::filtering::Task;
use inbounds::{
    Boundary, Complex, Convolution, Method, Mode, Sample, Stream, bf16, f16, reference,
};
use std::fmt::Debug;

register!(All: few_taps_on_long_rows, random_direct, random_fused, random_passes, whole_rows_in_one_transform, long_filters_in_parts, integers_are_exact);
register!(All: few_taps_on_adjacent_samples, few_lags_of_long_filters, filters_broadcast_along_any_axis);
register!(All: many_small_axes, many_small_axes_of_integers, scipys_order_of_summation);
register!(CheckingCpu: transforms_of_three_passes);
register!(CpuAndGpu: every_length_of_transform, few_taps_in_tiles_of_several_steps);

macro_rules! for_each_type {
    ($check:ident($($argument:expr),*)) => {
        [
            $check::<f32>, $check::<f64>, $check::<Complex<f32>>, $check::<Complex<f64>>,
            $check::<f16>, $check::<bf16>,
        ]
        .iter()
        .try_for_each(|check| check($($argument),*))
    };
}

/// Any batch, direction, lags and boundary, with outliers in a third of the cases.
fn random_case<T: Value>(
    rng: &mut Rng,
    [before, samples, after]: [usize; 3],
    taps: usize,
    method: Method,
) -> Case<T> {
    let mut shape = |len: usize, rarity: u8| {
        let [before, after] = [before, after].map(|len| if rng.u8(..4) < rarity { 1 } else { len });
        [before, len, after]
    };
    let shapes = [shape(samples, 1), shape(taps, 3)];
    let [mut signal, mut filter] = shapes.map(|shape| Rows::random(rng, shape));
    for rows in [&mut signal, &mut filter] {
        if rng.u8(..5) == 0 {
            spoil(rng, &mut rows.0);
        }
    }
    let lags = Mode::Lags {
        first: rng.i64(-(taps as i64) - 5..(samples + taps) as i64),
        count: rng.usize(1..samples + taps + 9),
    };
    let (mode, is_convolution) =
        ([Mode::Full, Mode::Same, Mode::Valid, lags][rng.usize(..4)], rng.bool());
    let mut task = Task::new(is_convolution, mode.first_lag(is_convolution, samples, taps), method);
    task.boundary = (rng.u8(..3) == 0).then(|| random_boundary(rng));
    Case { signal, filter, task, outputs: mode.output_len(samples, taps).unwrap() }
}

fn random_direct(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        seeds(stream, 120).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let after = [1, 1, 2, 3, 7, 19][rng.usize(..6)];
            let shape = [rng.usize(1..4), any_len(rng, 4096 / after, 7), after];
            let taps = any_len(rng, 256, 7);
            random_case::<T>(rng, shape, taps, Method::Direct).check(stream, rng, Placement::random)
        })
    }
    for_each_type!(check(stream))
}

fn few_taps_on_long_rows(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        seeds(stream, 30).try_for_each(|seed| {
            let (rng, after) = (&mut Rng::with_seed(seed), [1, 3, 19][seed as usize % 3]);
            let (shape, taps) =
                ([rng.usize(1..3), 21_000 / after + rng.usize(..500), after], rng.usize(1..8));
            let place = if seed % 2 == 0 { dense } else { Placement::random };
            random_case::<T>(rng, shape, taps, Method::Direct).check(stream, rng, place)
        })
    }
    for_each_type!(check(stream))
}

/// Each row has an alignment of its own.
fn few_taps_on_adjacent_samples(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        (0..30).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let (shape, taps) = ([4, rng.usize(1100..4300), 1], any_len(rng, 48, 3));
            random_case::<T>(rng, shape, taps, Method::Direct).check(stream, rng, dense)
        })
    }
    [check::<f32>, check::<f16>, check::<bf16>].iter().try_for_each(|check| check(stream))
}

/// Only so many outputs give a block several steps. Each row has its own causal filter.
fn few_taps_in_tiles_of_several_steps(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream, [rows, outputs]: [usize; 2], taps: usize) -> Result<()> {
        let rng = &mut Rng::with_seed(4);
        let [signal, filter] = [outputs, taps].map(|len| Rows::random(rng, [rows, len, 1]));
        let task = Task::new(true, 0, Method::Direct);
        Case::<T> { signal, filter, task, outputs }.check(stream, rng, dense)
    }
    check::<f32>(stream, [1500, 4099], 4)?;
    check::<bf16>(stream, [3, 7_000_001], 9)
}

fn few_lags_of_long_filters(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        (0..12).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let taps = 140 + any_len(rng, 2000, 4);
            let shape = [rng.usize(1..4), taps + rng.usize(..9), rng.usize(1..4)];
            let mut case = random_case::<T>(rng, shape, taps, Method::Direct);
            (case.outputs, case.task.boundary) = (rng.usize(1..=16), None);
            case.task.first =
                rng.i64(-9..3) + if case.task.is_convolution { taps as i64 } else { 0 };
            case.check(stream, rng, Placement::random)
        })
    }
    for_each_type!(check(stream))
}

fn long_filters_in_parts(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        seeds(stream, 20).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let (shape, taps) =
                ([rng.usize(1..3), rng.usize(3000..9000), rng.usize(1..3)], rng.usize(1024..9000));
            let mut case = random_case::<T>(rng, shape, taps, Method::Direct);
            case.outputs = rng.usize(1..300);
            case.task.first =
                rng.i64(-200..200) + if case.task.is_convolution { taps as i64 } else { 0 };
            case.check(stream, rng, Placement::random)
        })
    }
    for_each_type!(check(stream))
}

fn random_fused(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        seeds(stream, 40).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let shape = [rng.usize(1..3), any_len(rng, 16_384, 5), rng.usize(1..3)];
            let taps = any_len(rng, 1024, 7);
            random_case::<T>(rng, shape, taps, Method::Fft).check(stream, rng, Placement::random)
        })
    }
    for_each_type!(check(stream))
}

fn random_passes(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        seeds(stream, 20).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed + 3);
            let (shape, taps) = (
                [rng.usize(1..3), rng.usize(5000..30_000), rng.usize(1..3)],
                rng.usize(4100..9000),
            );
            random_case::<T>(rng, shape, taps, Method::Fft).check(stream, rng, Placement::random)
        })
    }
    for_each_type!(check(stream))
}

/// A transform that holds a whole row lets its two ends share their padding. These are at the limit of that.
fn whole_rows_in_one_transform(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        seeds(stream, 24).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let (len, is_convolution) = (4096 << (seed % 3), rng.bool());
            let taps = rng.usize(len / 3..len / 2);
            let padding = rng.usize(taps / 2..taps);
            let samples = len - padding + rng.usize(..3) - 1;
            let outputs = (len + 1 + padding - taps) / 64 * 64 + rng.usize(..2);
            let first = if is_convolution { taps as i64 - 1 } else { 0 } - padding as i64;
            let [signal, filter] = [samples, taps].map(|len| Rows::<T>::random(rng, [1, len, 1]));
            Case { signal, filter, task: Task::new(is_convolution, first, Method::Fft), outputs }
                .check(stream, rng, dense)
        })
    }
    [check::<f32>, check::<f64>, check::<Complex<f32>>].iter().try_for_each(|check| check(stream))
}

/// Two inputs of equal length, up to three passes each way, on both sides of each power of two.
fn every_length_of_transform(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream, longest: u32) -> Result<()> {
        let rng = &mut Rng::with_seed(1);
        (10..=longest).try_for_each(|log2| {
            let len = (1 << log2) + [0, 1, 31][log2 as usize % 3] - 16;
            let [signal, filter] = [0, 1].map(|_| Rows::<T>::random(rng, [1, len, 1]));
            let first = Mode::Full.first_lag(log2 % 2 == 0, len, len);
            let task = Task::new(log2 % 2 == 0, first, Method::Fft);
            Case { signal, filter, task, outputs: 2 * len - 1 }.check(stream, rng, dense)
        })
    }
    check::<f32>(stream, 20)?;
    check::<Complex<f64>>(stream, 19)
}

fn integers_are_exact(stream: &Stream) -> Result<()> {
    fn check<T: Sample + PartialEq + Debug>(stream: &Stream, narrow: fn(u64) -> T) -> Result<()> {
        let rng = &mut Rng::with_seed(size_of::<T>() as u64);
        let sizes =
            [(700, 130, false), (17_000, 3, false), (1100, 1100, true), (2300, 2100, false)];
        for (samples, taps, is_largest) in sizes.into_iter().take(seeds(stream, 30).count()) {
            let [signal, filter] = [samples, taps].map(|len| {
                (0..len)
                    .map(|_| if is_largest { u64::MAX } else { rng.u64(..) })
                    .collect::<Vec<_>>()
            });
            let [x, h] = [&signal, &filter].map(|all| {
                stream.upload([all.len()], &all.iter().map(|&v| narrow(v)).collect::<Vec<_>>())
            });
            let (x, h, fill) = (x?, h?, rng.u64(..));
            let sum = |lag: usize, beyond: u64| {
                let sample = |j: usize| *signal.get(lag.wrapping_sub(j)).unwrap_or(&beyond);
                narrow(
                    (0..taps)
                        .fold(0, |sum: u64, j| sum.wrapping_add(sample(j).wrapping_mul(filter[j]))),
                )
            };
            let want: Vec<T> = (0..samples + taps - 1).map(|lag| sum(lag, 0)).collect();
            let filled: Vec<T> = (0..samples).map(|lag| sum(lag, fill)).collect();
            for method in [Method::Direct, Method::Fft] {
                let how = Convolution::new(Mode::Full).method(method);
                assert_eq!(stream.download(&stream.convolve(&x, &h, how)?)?, want, "{method:?}");
                let (mut task, mut y) = (Task::new(true, 0, method), stream.zeros([samples])?);
                task.boundary = Some(Boundary::Constant(narrow(fill)));
                stream.filter_into([x.view(), h.view()], (task, 0), y.view_mut())?;
                assert_eq!(stream.download(&y)?, filled, "{method:?}");
                let few = Convolution::new(Mode::Lags { first: samples as i64 - 3, count: 3 });
                let got = stream.download(&stream.convolve(&x, &h, few.method(method))?)?;
                assert_eq!(got, want[samples - 3..samples], "{method:?}");
            }
        }
        Ok(())
    }
    check(stream, |bits| bits as u8)?;
    check(stream, |bits| bits as i16)?;
    check(stream, |bits| bits as i32)?;
    check(stream, |bits| bits as i64)
}

/// Three axes of rows that cannot merge, so that a call takes several launches.
fn filters_broadcast_along_any_axis(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    let (signal, filter) = (random(rng, 2 * 40 * 3), random(rng, 4 * 5));
    let (x, h) = (stream.upload([2, 1, 40, 3], &signal)?, stream.upload([4, 5, 1], &filter)?);
    for method in [Method::Direct, Method::Fft] {
        let output =
            stream.convolve(&x, &h, Convolution::new(Mode::Valid).axis(2).method(method))?;
        assert_eq!(output.shape(), [2, 4, 36, 3]);
        for (map, got) in stream.download(&output)?.chunks(36 * 3).enumerate() {
            for column in 0..3 {
                let line = |values: &[f32]| {
                    values[column..].iter().step_by(3).copied().collect::<Vec<_>>()
                };
                let want = reference::convolve(
                    &line(&signal[map / 4 * 120..][..120]),
                    &filter[map % 4 * 5..][..5],
                    Mode::Valid,
                )?;
                assert_close(&line(got), &want, 5, (method, map, column));
            }
        }
    }
    Ok(())
}

/// The signal and the filter take turns to broadcast along six axes, so that no two of them merge.
/// `agrees` gets each row of the result, with its signal and filter.
fn check_many_axes<T: Sample>(
    stream: &Stream,
    [signal, filter]: [Vec<T>; 2],
    agrees: impl Fn(&[T], &[T], &[T]),
) -> Result<()> {
    let x = stream.upload([2, 1, 2, 1, 2, 1, 5], &signal)?;
    let h = stream.upload([1, 2, 1, 2, 1, 2, 3], &filter)?;
    let output = stream.download(&stream.convolve(&x, &h, Mode::Full)?)?;
    assert_eq!(output.len(), 64 * 7);
    let even_bits = |row: usize| (row & 1) | (row >> 1 & 2) | (row >> 2 & 4);
    for (row, got) in output.chunks(7).enumerate() {
        agrees(got, &signal[5 * even_bits(row >> 1)..][..5], &filter[3 * even_bits(row)..][..3]);
    }
    Ok(())
}

fn many_small_axes(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream) -> Result<()> {
        let inputs = [40, 24].map(|len| values::<T>(&mut Rng::with_seed(len as u64), len));
        check_many_axes(stream, inputs, |got, signal, filter| {
            let [signal, filter] =
                [signal, filter].map(|row| Rows(row.to_vec(), [1, row.len(), 1]));
            let case =
                Case { signal, filter, task: Task::new(true, 0, Method::Direct), outputs: 7 };
            case.compare(&mut Rng::with_seed(0), got);
        })
    }
    for_each_type!(check(stream))
}

fn many_small_axes_of_integers(stream: &Stream) -> Result<()> {
    fn check<T: Sample + From<u8> + Into<i64>>(stream: &Stream) -> Result<()> {
        let rng = &mut Rng::with_seed(3);
        let inputs = [40, 24].map(|len| (0..len).map(|_| T::from(rng.u8(..9))).collect());
        check_many_axes(stream, inputs, |got, signal, filter| {
            let [got, signal, filter] = [got, signal, filter]
                .map(|row| row.iter().map(|&value| value.into() as f64).collect::<Vec<_>>());
            assert_eq!(Ok(got), reference::convolve(&signal, &filter, Mode::Full));
        })
    }
    [check::<u8>, check::<i16>, check::<i32>, check::<i64>].iter().try_for_each(|each| each(stream))
}

fn scipys_order_of_summation(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    (1..12).try_for_each(|taps| {
        let mut case = random_case::<f64>(rng, [2, 300, 3], taps, Method::Direct);
        (case.task.is_ordered, case.task.boundary) = (true, Some(random_boundary(rng)));
        case.check(stream, rng, Placement::random)
    })
}

/// The shortest that have a pass between the first and the last.
fn transforms_of_three_passes(stream: &Stream) -> Result<()> {
    fn check<T: Value>(stream: &Stream, len: usize) -> Result<()> {
        let rng = &mut Rng::with_seed(5);
        let [signal, filter] = [0, 1].map(|_| Rows::<T>::random(rng, [1, len, 1]));
        let task = Task::new(true, 0, Method::Fft);
        Case { signal, filter, task, outputs: len }.check(stream, rng, dense)
    }
    check::<f32>(stream, 140_000)?;
    check::<f64>(stream, 70_000)
}
