//! The lookups against their references. Each is linear in the features, so the reference checks gradients too.

use crate::support::{Number, Placement, Poisoned, assert_close_as, assert_fails, random};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Lookup, LookupGradients, Stream, bf16, f16, reference};
use inbounds_kernels::Float;

register!(All: known_values, random_lookups, random_volumes, every_type, bad_arguments);
register!(CpuAndGpu: tuned_sizes, deterministic_gradients_repeat);

/// Of the coordinates, around each pixel's own place.
#[derive(Clone, Copy, Debug)]
enum Flow {
    Smooth,
    Rough,
    /// Two motions, far apart.
    Split,
    /// Anywhere, with some far outside, infinite or NaN.
    Wild,
}

const FLOWS: [Flow; 4] = [Flow::Smooth, Flow::Rough, Flow::Split, Flow::Wild];
/// Coordinates are odd multiples of this, so a step of it in either direction stays within a cell.
const STEP: f64 = 1.0 / 64.0;

fn coordinates(
    rng: &mut Rng,
    flow: Flow,
    [batch, axes, height, width]: [usize; 4],
    reach: usize,
) -> Vec<f64> {
    let each = |index: usize| {
        let own = [index % width, index / width % height][index / width / height % axes] as f64;
        let noise = 2.0 * rng.f64() - 1.0;
        let value = match flow {
            Flow::Smooth => 1.1 * own - 1.0 + 0.3 * noise,
            Flow::Rough => own + 9.0 * noise,
            Flow::Split => own + noise + if index % 5 < 2 { reach as f64 / 2.0 } else { 0.0 },
            Flow::Wild if rng.usize(..16) == 0 => {
                return [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e30, -1e30, 3e9]
                    [rng.usize(..6)];
            }
            Flow::Wild => reach as f64 * (0.5 + 0.7 * noise),
        };
        (2.0 * (value / STEP / 2.0).floor() + 1.0) * STEP
    };
    (0..batch * axes * height * width).map(each).collect()
}

fn values<T: Number>(rng: &mut Rng, shape: &[usize]) -> Vec<T> {
    random(rng, shape.iter().product()).into_iter().map(T::nearest).collect()
}

fn in_f64<T: Number>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// Pixels whose coordinates are NaN are left out.
fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).filter(|(one, _)| !one.is_nan()).map(|(one, other)| one * other).sum()
}

/// Compares `gradient` with the change of the loss along a random direction, which `change` computes.
fn assert_gradient<T: Number>(
    rng: &mut Rng,
    gradient: &[T],
    rounding: f64,
    change: impl Fn(&[f64]) -> f64,
    case: &str,
) {
    let (gradient, direction) = (in_f64(gradient), in_f64(&values::<f32>(rng, &[gradient.len()])));
    let (got, want) = (dot(&gradient, &direction), change(&direction));
    let tolerance = 16.0 * rounding * (1.0 + dot(&gradient, &gradient).sqrt());
    assert!((got - want).abs() <= tolerance, "{got}, expected {want}, for {case}");
}

/// The change of `loss` along `direction`. Within a cell it is quadratic, so a central difference is exact.
fn slope(coords: &[f64], direction: &[f64], loss: impl Fn(&[f64]) -> f64) -> f64 {
    let moved =
        |by: f64| loss(&coords.iter().zip(direction).map(|(x, d)| x + by * d).collect::<Vec<_>>());
    (moved(STEP) - moved(-STEP)) / (2.0 * STEP)
}

#[derive(Clone, Copy, Debug)]
struct Case {
    shapes: [[usize; 4]; 2],
    lookup: Lookup,
    axes: usize,
    flow: Flow,
}

fn check<T: Number + Float<Wide: Number>>(
    stream: &Stream,
    seed: u64,
    case: Case,
) -> Result<[Vec<T>; 2]> {
    let (rng, Case { shapes: [of_a, of_b], lookup, axes, flow }) =
        (&mut Rng::with_seed(seed), case);
    let (a, b) = (values::<T>(rng, &of_a), values::<T>(rng, &of_b));
    let of_coords = [of_a[0], axes, of_a[2], of_a[3]];
    let coords = coordinates(rng, flow, of_coords, of_b[3]);
    let given: Vec<T::Wide> = coords.iter().map(|&x| Number::nearest(x as f32)).collect();
    let maps = [place(stream, rng, of_a, &a)?, place(stream, rng, of_b, &b)?];
    let (features, given) = (
        stream.feature_pyramid(maps[0].view(), maps[1].view(), &lookup)?,
        place(stream, rng, of_coords, &given)?,
    );
    let shape = features.output_shape();
    let mut out = place(stream, rng, shape, &[])?;
    stream.lookup_into(&features, given.view(), out.view_mut())?;

    let (a, b, name) = (in_f64(&a), in_f64(&b), format!("seed {seed}, {case:?}"));
    let formula = |a: &[f64], b: &[f64], coords: &[f64]| {
        reference::lookup((a, of_a), (b, of_b), coords, &lookup).unwrap()
    };
    // The half types round each level of the pyramid.
    let terms =
        if size_of::<T>() == 2 { (T::ROUNDING / f32::ROUNDING) as usize / 4 } else { of_a[1] + 4 };
    assert_close_as(&out.download(stream)?, &formula(&a, &b, &coords), terms, &name);

    let upstream = values::<T::Wide>(rng, &shape);
    let loss =
        |a: &[f64], b: &[f64], coords: &[f64]| dot(&formula(a, b, coords), &in_f64(&upstream));
    let (mut to_a, mut to_b) = (place(stream, rng, of_a, &[])?, place(stream, rng, of_b, &[])?);
    let mut to_coords = place(stream, rng, of_coords, &[])?;
    let gradients = LookupGradients {
        a: Some(to_a.view_mut()),
        b: Some(to_b.view_mut()),
        coords: Some(to_coords.view_mut()),
    };
    let placed = place(stream, rng, shape, &upstream)?;
    stream.lookup_backward_into(&features, given.view(), placed.view(), gradients)?;
    let (to_a, to_b, rounding) =
        (to_a.download(stream)?, to_b.download(stream)?, T::ROUNDING.max(1e-13));
    assert!(in_f64(&to_a).iter().chain(&in_f64(&to_b)).all(|value| value.is_finite()), "{name}");
    assert_gradient(rng, &to_a, rounding, |direction| loss(direction, &b, &coords), &name);
    assert_gradient(rng, &to_b, rounding, |direction| loss(&a, direction, &coords), &name);
    let change = |direction: &[f64]| slope(&coords, direction, |coords| loss(&a, &b, coords));
    assert_gradient(rng, &to_coords.download(stream)?, rounding, change, &name);
    Ok([to_a, to_b])
}

fn place<T: Poisoned, const N: usize>(
    stream: &Stream,
    rng: &mut Rng,
    shape: [usize; N],
    values: &[T],
) -> Result<crate::support::Placed<N, T>> {
    Placement::random(rng, shape).upload_as(stream, values)
}

fn check_volume<T: Number + Float<Wide: Number>>(stream: &Stream, seed: u64) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let shape =
        [rng.usize(..3), rng.usize(1..4), rng.usize(1..70), rng.usize(1..5), rng.usize(1..50)];
    let (levels, radius) = (rng.usize(1..=shape[2].ilog2() as usize + 1), rng.usize(..7));
    let (volume, of_disp) = (values::<T>(rng, &shape), [shape[0], 1, shape[3], shape[4]]);
    let disp = coordinates(rng, FLOWS[seed as usize % 4], of_disp, shape[2]);
    let given: Vec<T::Wide> = disp.iter().map(|&x| Number::nearest(x as f32)).collect();
    let (stored, given) =
        (place(stream, rng, shape, &volume)?, place(stream, rng, of_disp, &given)?);
    let out = stream.volume_lookup(stored.view(), given.view(), levels, radius)?;
    let formula = |volume: &[f64], disp: &[f64]| {
        reference::volume_lookup((volume, shape), disp, levels, radius).unwrap()
    };
    let (volume, name) = (in_f64(&volume), format!("seed {seed}"));
    assert_close_as(&stream.download(&out)?, &formula(&volume, &disp), 4, &name);

    let upstream = values::<T::Wide>(rng, &out.shape());
    let loss = |volume: &[f64], disp: &[f64]| dot(&formula(volume, disp), &in_f64(&upstream));
    let (mut to_volume, mut to_disp) =
        (place(stream, rng, shape, &[])?, place(stream, rng, of_disp, &[])?);
    let (placed, rounding) = (place(stream, rng, out.shape(), &upstream)?, T::ROUNDING.max(1e-13));
    let (one, other) = (Some(to_volume.view_mut()), Some(to_disp.view_mut()));
    stream.volume_lookup_backward_into(
        stored.view(),
        given.view(),
        placed.view(),
        (levels, radius),
        one,
        other,
    )?;
    assert_gradient(
        rng,
        &to_volume.download(stream)?,
        rounding,
        |direction| loss(direction, &disp),
        &name,
    );
    let change = |direction: &[f64]| slope(&disp, direction, |disp| loss(&volume, disp));
    assert_gradient(rng, &to_disp.download(stream)?, rounding, change, &name);
    Ok(())
}

fn known_values(stream: &Stream) -> Result<()> {
    let (a, b) =
        (stream.upload([1, 1, 2, 2], &[1f32; 4])?, stream.upload([1, 1, 2, 2], &[1., 2., 3., 4.])?);
    for (levels, radius, x, want) in [
        (1, 1, 0.0, &[0., 0., 0., 0., 1., 3., 0., 2., 4.][..]),
        (1, 0, 0.5, &[1.5]),
        (2, 0, 0.0, &[1., 2.5]),
        (2, 0, 1e30, &[0., 0.]),
        (2, 0, -1e30, &[0., 0.]),
    ] {
        let features = stream.feature_pyramid(&a, &b, &Lookup::pyramid(levels, radius))?;
        let coords = stream.upload([1, 2, 2, 2], &[x, f32::NAN, 0., 0., 0., 0., 0., 0.])?;
        let out = stream.download(&stream.lookup(&features, &coords)?)?;
        assert_eq!(out.iter().step_by(4).copied().collect::<Vec<_>>(), want);
        assert!(out.iter().enumerate().all(|(index, value)| value.is_nan() == (index % 4 == 1)));
    }
    Ok(())
}

fn random_lookups(stream: &Stream) -> Result<()> {
    for seed in 0..48 {
        let rng = &mut Rng::with_seed(seed);
        let (axes, flow) = (1 + usize::from(seed % 3 > 0), FLOWS[seed as usize % 4]);
        let a = [
            rng.usize(..9).div_ceil(6),
            rng.usize(..20),
            rng.usize(1..7),
            rng.usize(..=40 / axes / axes),
        ];
        let b = [a[0], a[1], if axes == 1 { a[2] } else { rng.usize(..40) }, rng.usize(..70)];
        let most = b[4 - axes..].iter().min().map_or(0, |side| side.max(&1).ilog2() as usize);
        let (levels, radius) =
            (rng.usize(..=most.min(3)) + 1, rng.usize(..[5, 7, 12][2 - axes + seed as usize % 2]));
        let lookup = [Lookup::rows, Lookup::pyramid][axes - 1](levels, radius);
        let lookup = if seed % 5 == 0 { lookup.scale(-0.25).deterministic(true) } else { lookup };
        check::<f32>(stream, seed, Case { shapes: [a, b], lookup, axes, flow })?;
    }
    Ok(())
}

fn random_volumes(stream: &Stream) -> Result<()> {
    (0..40).try_for_each(|seed| check_volume::<f32>(stream, seed))
}

fn in_every_type(stream: &Stream, case: Case) -> Result<()> {
    check::<f32>(stream, 1, case)?;
    check::<f64>(stream, 2, case)?;
    check::<f16>(stream, 3, case)?;
    check::<bf16>(stream, 4, case).map(drop)
}

fn every_type(stream: &Stream) -> Result<()> {
    for (channels, flow) in [(264, Flow::Smooth), (20, Flow::Wild), (5, Flow::Split)] {
        let shapes = [[1, channels, 5, 6], [1, channels, 17, 22]];
        in_every_type(stream, Case { shapes, lookup: Lookup::pyramid(2, 2), axes: 2, flow })?;
    }
    let shapes = [[1, 70, 4, 8], [1, 70, 50, 60]];
    in_every_type(
        stream,
        Case { shapes, lookup: Lookup::pyramid(1, 2), axes: 2, flow: Flow::Wild },
    )?;
    for seed in 3..6 {
        check_volume::<f64>(stream, seed)?;
        check_volume::<f16>(stream, seed)?;
        check_volume::<bf16>(stream, seed)?;
    }
    Ok(())
}

fn tuned_sizes(stream: &Stream) -> Result<()> {
    for (channels, radius, flow) in [(256, 4, Flow::Smooth), (128, 3, Flow::Rough)] {
        let shapes = [[1, channels, 4, 9], [1, channels, 24, 30]];
        in_every_type(stream, Case { shapes, lookup: Lookup::pyramid(3, radius), axes: 2, flow })?;
    }
    Ok(())
}

fn deterministic_gradients_repeat(stream: &Stream) -> Result<()> {
    let lookup = Lookup::pyramid(2, 2).deterministic(true);
    let case = Case { shapes: [[2, 4, 30, 40], [2, 4, 6, 6]], lookup, axes: 2, flow: Flow::Wild };
    assert_eq!(check::<f32>(stream, 0, case)?, check::<f32>(stream, 0, case)?);
    Ok(())
}

fn bad_arguments(stream: &Stream) -> Result<()> {
    let (a, lookup) = (stream.zeros::<f32, 4>([1, 2, 7, 9])?, Lookup::pyramid(3, 1));
    let refusal = |lookup: Lookup| stream.feature_pyramid(&a, &a, &lookup);
    assert_fails(
        refusal(Lookup::pyramid(4, 1)),
        "`levels` is 4, but a map of 7 x 9 has room for only 3",
    );
    assert_fails(refusal(Lookup::rows(0, 1)), "`levels` is 0, but must lie between 1 and 28");
    assert_fails(
        refusal(Lookup::rows(1, 1025)),
        "`radius` is 1025, but must lie between 0 and 1024",
    );
    assert_fails(
        stream.feature_pyramid(&a, &stream.zeros([1, 3, 7, 9])?, &lookup),
        "`b` has shape [1, 3, 7, 9], but a partner of `a` has shape [1, 2, 7, 9]",
    );
    assert_fails(
        stream.lookup(&refusal(lookup)?, &stream.zeros([1, 1, 7, 9])?),
        "`coords` has shape [1, 1, 7, 9], but a coordinate for each pixel has shape [1, 2, 7, 9]",
    );
    assert_fails(
        stream.volume_lookup(
            &stream.zeros::<f32, 5>([1, 1, 3, 2, 2])?,
            &stream.zeros([1, 1, 2, 2])?,
            3,
            1,
        ),
        "`levels` is 3, but a volume of 3 disparities has room for only 2",
    );
    let huge = a.strided(0, [1, 1, 1 << 14, 1 << 14], [0; 4])?;
    assert!(matches!(
        stream.feature_pyramid(huge, huge, &lookup),
        Err(inbounds::Error::TooLarge { .. })
    ));
    Ok(())
}
