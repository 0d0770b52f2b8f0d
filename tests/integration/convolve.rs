use crate::support::{Placement, assert_close, assert_fails, random, spoil};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Boundary, Complex, Convolution, Convolution1d, Method, Mode, Stream, reference};
use inbounds_kernels::ops::convolve::contiguous::{LARGE, MAX_SHORT_TAPS, MEDIUM, SMALL, tile_len};

const SMALL_TILE: usize = tile_len(SMALL);
const MEDIUM_TILE: usize = tile_len(MEDIUM);
const LARGE_TILE: usize = tile_len(LARGE);
const MODES: [Mode; 3] = [Mode::Full, Mode::Same, Mode::Valid];
const NAN: f32 = f32::NAN;

register!(All: known_values, a_nan_spreads_as_far_as_the_filter, edge_sizes, every_alignment, every_tile_size);
register!(All: random_layouts, layout_does_not_change_a_bit, ragged_rows_take_one_launch, bad_arguments);
register!(All: known_boundaries, known_lags, a_prepared_filter_saves_its_launches);
register!(All: a_box_filter_leaves_zeros_exact);
register!(CpuAndGpu: more_than_65535_rows);

fn line(stream: &Stream, values: &[f32]) -> inbounds::Result<inbounds::Array<f32, 1>> {
    stream.upload([values.len()], values)
}

fn direct(mode: Mode) -> Convolution {
    Convolution::new(mode).method(Method::Direct)
}

fn known_values(stream: &Stream) -> Result<()> {
    type Case = (bool, &'static [f32], &'static [f32], Mode, &'static [f64]);
    let cases: [Case; 8] = [
        (false, &[1., 2., 3., 4.], &[1., 10., 100.], Mode::Same, &[210., 321., 432., 43.]),
        (false, &[1., 2., 3., 4.], &[1., 10.], Mode::Same, &[10., 21., 32., 43.]),
        (true, &[1., 2., 3., 4.], &[1., 10.], Mode::Same, &[1., 12., 23., 34.]),
        (false, &[1., 2.], &[1., 10., 100., 1000., 10000.], Mode::Same, &[2100., 210.]),
        (true, &[1., NAN], &[1., NAN], Mode::Full, &[1., f64::NAN, f64::NAN]),
        (true, &[2077.], &[1.], Mode::Full, &[2077.]),
        (true, &[1., 2.], &[1., 10., 100.], Mode::Valid, &[12., 120.]),
        (false, &[1., 2., 3.], &[1., 10.], Mode::Valid, &[21., 32.]),
    ];
    for case @ (is_convolution, signal, filter, mode, want) in cases {
        let (x, h) = (line(stream, signal)?, line(stream, filter)?);
        let (got, plain) = if is_convolution {
            (stream.convolve(&x, &h, mode)?, reference::convolve(signal, filter, mode)?)
        } else {
            (stream.correlate(&x, &h, mode)?, reference::correlate(signal, filter, mode)?)
        };
        assert_close(&stream.download(&got)?, want, 0, case);
        assert_eq!(format!("{plain:?}"), format!("{want:?}"));
    }
    let (x, h) = (line(stream, &[1., 2., 3.])?, line(stream, &[1., 10.])?);
    let of_reversed = stream.convolve(x.strided(2, [3], [-1])?, &h, Mode::Full)?;
    assert_eq!(stream.download(&of_reversed)?, [3., 32., 21., 10.]);
    Ok(())
}

fn known_boundaries(stream: &Stream) -> Result<()> {
    let (signal, mut filter) = ([1.0, 2.0, 3.0], [0.0; 15]);
    filter[0] = 1.0;
    let (x, h) = (line(stream, &signal)?, line(stream, &filter)?);
    // The samples 7 places before each one, and then those 7 places after it.
    for (boundary, before, after) in [
        (Boundary::Constant(9.0), [9., 9., 9.], [9., 9., 9.]),
        (Boundary::Nearest, [1., 1., 1.], [3., 3., 3.]),
        (Boundary::Wrap, [3., 1., 2.], [2., 3., 1.]),
        (Boundary::Reflect, [1., 1., 2.], [2., 3., 3.]),
        (Boundary::Mirror, [2., 3., 2.], [2., 1., 2.]),
    ] {
        assert_close(
            &stream.download(&stream.correlate1d(&x, &h, boundary)?)?,
            &before,
            0,
            boundary,
        );
        assert_close(&stream.download(&stream.convolve1d(&x, &h, boundary)?)?, &after, 0, boundary);
        assert_eq!(reference::correlate1d(&signal, &filter, boundary, 0)?, before);
        assert_eq!(reference::convolve1d(&signal, &filter, boundary, 0)?, after);
    }
    let (h, mut y) = (line(stream, &[1.0, 10.0])?, stream.zeros([3])?);
    for (origin, correlated, convolved) in
        [(0, [10., 21., 32.], [12., 23., 30.]), (-1, [21., 32., 3.], [1., 12., 23.])]
    {
        let zero = Boundary::Constant(0.0);
        let how = Convolution1d::new(zero).origin(origin).axis(0).method(Method::Direct);
        stream.correlate1d_into(&x, &h, how, &mut y)?;
        assert_close(&stream.download(&y)?, &correlated, 0, origin);
        stream.convolve1d_into(&x, &h, how, &mut y)?;
        assert_close(&stream.download(&y)?, &convolved, 0, origin);
        assert_eq!(reference::convolve1d(&signal, &[1.0, 10.0], zero, origin)?, convolved);
    }
    Ok(())
}

fn known_lags(stream: &Stream) -> Result<()> {
    let (x, h) = (line(stream, &[1., 2., 3.])?, line(stream, &[1., 10.])?);
    let lags = Mode::Lags { first: -2, count: 7 };
    assert_eq!(stream.download(&stream.convolve(&x, &h, lags)?)?, [0., 0., 1., 12., 23., 30., 0.]);
    assert_eq!(stream.download(&stream.correlate(&x, &h, lags)?)?, [0., 10., 21., 32., 3., 0., 0.]);
    let rows =
        stream.correlate_ragged(&stream.upload_ragged(&[vec![1., 2., 3.], vec![]])?, &h, lags)?;
    assert_eq!(stream.download_ragged(&rows)?, [[0., 10., 21., 32., 3., 0., 0.], [0.; 7]]);
    let far = Mode::Lags { first: 1 << 50, count: 2 };
    assert_eq!(stream.download(&stream.convolve(&x, &line(stream, &[NAN])?, far)?)?, [0., 0.]);

    let z = stream.upload([1], &[Complex::new(3.0, 4.0)])?;
    assert_eq!(stream.download(&stream.correlate(&z, &z, Mode::Full)?)?, [Complex::new(25.0, 0.0)]);
    Ok(())
}

fn a_prepared_filter_saves_its_launches(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(7);
    let (signal, mut filter) = (random(rng, 9000), random(rng, 70));
    let (x, how) = (line(stream, &signal)?, Convolution::new(Mode::Full).method(Method::Fft));
    for last_tap in [0.5, f32::INFINITY] {
        filter[69] = last_tap;
        let prepared = stream.device().stream()?.prepare_filter(&filter)?;
        let launches = || stream.counters().launches;
        let (h, start) = (line(stream, &filter)?, launches());
        stream.convolve(&x, &h, how)?;
        let (plain, start) = (launches() - start, launches());
        let convolved = stream.download(&stream.convolve(&x, &prepared, how)?)?;
        assert_eq!(launches() - start < plain, stream.device() != inbounds::Device::cpu());
        assert_close(&convolved, &reference::convolve(&signal, &filter, Mode::Full)?, 70, last_tap);
        let correlated = stream.download(&stream.correlate(&x, &prepared, how)?)?;
        assert_close(
            &correlated,
            &reference::correlate(&signal, &filter, Mode::Full)?,
            70,
            last_tap,
        );
    }
    Ok(())
}

fn a_nan_spreads_as_far_as_the_filter(stream: &Stream) -> Result<()> {
    let sizes = [(1000, 200), (5000, 201), (5000, 3), (5000, 1025), (12_000, 5000)];
    for ((samples, taps), method) in
        sizes.into_iter().flat_map(|size| [Method::Auto, Method::Fft].map(|m| (size, m)))
    {
        let mut signal = vec![1.0; samples];
        signal[samples / 2] = NAN;
        let output = stream.convolve(
            &line(stream, &signal)?,
            &line(stream, &vec![1.0; taps])?,
            Convolution::new(Mode::Same).method(method),
        )?;
        assert_eq!(stream.download(&output)?.iter().filter(|y| y.is_nan()).count(), taps);
    }
    Ok(())
}

/// Convolves `signal`, placed at `from`, into `to`, compares each row, and returns the result.
fn check<const N: usize>(
    stream: &Stream,
    (signal, shape): (&[f32], [usize; N]),
    filter: &[f32],
    mode: Mode,
    mut place: impl FnMut([usize; N]) -> Placement<N>,
) -> Result<Vec<f32>> {
    let (samples, mut output_shape) = (shape[N - 1], shape);
    output_shape[N - 1] = mode.output_len(samples, filter.len())?;
    let (from, to) = (place(shape), place(output_shape));
    let (input, mut output) = (from.upload(stream, signal)?, to.upload(stream, &[])?);
    stream.convolve_into(input.view(), &line(stream, filter)?, direct(mode), output.view_mut())?;
    let want = signal.chunks(samples.max(1)).map(|row| reference::convolve(row, filter, mode));
    let (got, want) = (output.download(stream)?, want.collect::<Result<Vec<_>, _>>()?.concat());
    assert_close(&got, &want, filter.len(), (filter.len(), mode, from, to));
    Ok(got)
}

fn edge_sizes(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    let around = |size: usize| size - 1..=size + 1;
    for samples in (0..6).chain(around(SMALL_TILE)).chain(around(MEDIUM_TILE)) {
        for taps in (1..6)
            .chain([8, 9, 33])
            .chain(around(MAX_SHORT_TAPS + 1))
            .chain([2 * MAX_SHORT_TAPS + 7])
        {
            let (signal, filter) = (random(rng, samples), random(rng, taps));
            for mode in MODES {
                check(stream, (&signal, [samples]), &filter, mode, |shape| {
                    Placement::dense(shape, 0)
                })?;
            }
        }
    }
    Ok(())
}

fn every_alignment(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    let signal = random(rng, 3 * SMALL_TILE);
    for (taps, offsets) in
        [1, 16, 17, 18, MAX_SHORT_TAPS].into_iter().flat_map(|t| (0..16).map(move |o| (t, o)))
    {
        let mut offsets = [offsets / 4, offsets % 4].into_iter();
        let place = |shape| Placement::dense(shape, offsets.next().unwrap());
        check(stream, (&signal, [signal.len()]), &random(rng, taps), Mode::Same, place)?;
    }
    Ok(())
}

/// Enough rows for the plan to choose each larger tile. An odd length walks through the alignments.
fn every_tile_size(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    for (shape, taps) in [
        ([86, 3 * MEDIUM_TILE - 1], 23),
        ([30, 8 * MEDIUM_TILE + 1], 5),
        ([342, 3 * LARGE_TILE - 1], 53),
    ] {
        let mut signal = random(rng, shape[0] * shape[1]);
        spoil(rng, &mut signal);
        check(stream, (&signal, shape), &random(rng, taps), Mode::Same, |shape| {
            Placement::dense(shape, 0)
        })?;
    }
    Ok(())
}

fn random_layouts(stream: &Stream) -> Result<()> {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let shape = [rng.usize(0..4), rng.usize(1..3), rng.usize(0..1 << (seed % 12))];
        let taps = rng.usize(1..=1 << (seed % 11));
        let (mut signal, mut filter) = (random(rng, shape.iter().product()), random(rng, taps));
        if seed % 4 == 0 {
            spoil(rng, &mut signal);
            spoil(rng, &mut filter);
        }
        check(stream, (&signal, shape), &filter, MODES[rng.usize(..3)], |shape| {
            Placement::random(rng, shape)
        })?;
    }
    Ok(())
}

fn layout_does_not_change_a_bit(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    let (signal, filter) = (random(rng, 2 * 1201), random(rng, 77));
    let clean = check(stream, (&signal, [2, 1201]), &filter, Mode::Full, |shape| {
        Placement::dense(shape, 0)
    })?;
    for _ in 0..12 {
        assert_eq!(
            check(stream, (&signal, [2, 1201]), &filter, Mode::Full, |shape| Placement::random(
                rng, shape
            ))?,
            clean
        );
    }
    Ok(())
}

fn ragged_rows_take_one_launch(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(5);
    let lengths = [0, 1, 2, MEDIUM_TILE, 0, 0, MEDIUM_TILE - 1, 3 * MEDIUM_TILE + 1, 5, 700, 0];
    let rows = lengths.map(|len| random(rng, len));
    let signals = stream.upload_ragged(&rows)?;
    for (mode, taps) in MODES.into_iter().flat_map(|mode| [1, 10, 600].map(|taps| (mode, taps))) {
        let filter = random(rng, taps);
        let (h, before) = (line(stream, &filter)?, stream.counters().launches);
        let outputs = stream.convolve_ragged(&signals, &h, mode)?;
        assert_eq!(stream.counters().launches, before + 1);
        let outputs = stream.download_ragged(&outputs)?;
        assert_eq!(outputs.len(), rows.len());
        for (got, row) in outputs.iter().zip(&rows) {
            assert_close(
                got,
                &reference::convolve(row, &filter, mode)?,
                taps,
                (row.len(), taps, mode),
            );
        }
    }
    Ok(())
}

fn more_than_65535_rows(stream: &Stream) -> Result<()> {
    let (rng, shape) = (&mut Rng::with_seed(6), [70_000, 5]);
    let signal = random(rng, 350_000);
    check(stream, (&signal, shape), &random(rng, 3), Mode::Full, |shape| Placement::dense(shape, 0))
        .map(drop)
}

fn bad_arguments(stream: &Stream) -> Result<()> {
    let (x, empty) = (line(stream, &[1.0; 5])?, line(stream, &[])?);
    let no_taps = "`filter` is empty, but needs at least one tap";
    assert_fails(stream.convolve(&x, &empty, Mode::Full), no_taps);
    assert_fails(stream.convolve_ragged(&stream.zeros_ragged([])?, &empty, Mode::Full), no_taps);
    assert_fails(stream.prepare_filter::<f32>(&[]), no_taps);
    assert_fails(
        stream.correlate1d(
            &x,
            &line(stream, &[1.0; 3])?,
            Convolution1d::new(Boundary::Reflect).origin(-2),
        ),
        "`origin` is -2, but with 3 taps must be from -1 to 1",
    );
    assert_fails(
        stream.convolve(&x, &x, direct(Mode::Full).axis(1)),
        "`axis` is 1, but the signal has rank 1",
    );
    let (two, three) = (stream.zeros([2, 5])?, stream.zeros([3, 4])?);
    assert_fails(
        stream.convolve(&x, &two, Mode::Full),
        "`filter` has rank 2, but must have 1 to the signal's 1",
    );
    assert_fails(
        stream.convolve(&two, &three, Mode::Full),
        "`filter` has shape [3, 4], whose axis 0 does not fit the signal's [2, 5]",
    );
    assert_fails(
        stream.convolve(&x, &x, Mode::Lags { first: i64::MIN, count: 1 }),
        "a lag or length of 9223372036854775808 is past the limit of 1152921504606846976",
    );
    assert_fails(
        stream.correlate_into(&x, &x, Mode::Full, &mut stream.zeros([5])?),
        "`output` has shape [5], but the result has shape [9]",
    );
    assert_fails(
        stream.convolve(&stream.zeros([])?, &x, Mode::Same),
        "`signal` has rank 0, but needs an axis to filter along",
    );
    Ok(())
}

/// The FFT leaves small values of either sign there, and `scipy.ndimage` never uses it.
fn a_box_filter_leaves_zeros_exact(stream: &Stream) -> Result<()> {
    let signal: Vec<f64> = (0..20_000).map(|i| f64::from((5000..5100).contains(&i))).collect();
    let signal = stream.upload([signal.len()], &signal)?;
    for taps in [33, 1001] {
        let filter = stream.upload([taps], &vec![1.0 / taps as f64; taps])?;
        let smooth = stream.download(&stream.convolve1d(&signal, &filter, Boundary::Reflect)?)?;
        assert_eq!(smooth.iter().filter(|&&value| value != 0.0).count(), 100 + taps - 1);
    }
    Ok(())
}
