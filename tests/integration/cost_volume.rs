use crate::support::{Placement, assert_close, assert_fails, random, spoil};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{CostVolume, Stream, reference};

register!(All: known_values, edge_sizes, windows_of_real_networks, random_tiled_layers, random_general_layers);
register!(All: a_broadcast_gradient, the_gradient_is_the_derivative, results_repeat_bit_for_bit, bad_arguments);
register!(CpuAndGpu: more_than_65535_batch_items, parameters_at_their_limits);

fn known_values(stream: &Stream) -> Result<()> {
    let run = |shape, a: &[f32], b: &[f32], layer: CostVolume, want: &[f64]| -> Result<()> {
        let volume =
            stream.cost_volume(&stream.upload(shape, a)?, &stream.upload(shape, b)?, &layer)?;
        assert_close(&stream.download(&volume)?, want, 1, layer);
        let plain: Vec<f32> =
            reference::cost_volume(a, b, shape, &layer)?.iter().map(|&v| v as f32).collect();
        assert_close(&plain, want, 1, layer);
        Ok(())
    };
    // FlowNet2's own kernel gives 0.5556 here.
    run(
        [1, 1, 3, 3],
        &[1.; 9],
        &[1.; 9],
        CostVolume::new([1, 1]).kernel_size([3, 3]).scale(1. / 9.),
        &[1.],
    )?;
    let (a, b) = ([1., 2., 3.], [10., 100., 1000.]);
    run(
        [1, 1, 1, 3],
        &a,
        &b,
        CostVolume::new([1, 3]),
        &[0., 20., 300., 10., 200., 3000., 100., 2000., 0.],
    )?;
    // An even window has one more displacement after zero than before it.
    run(
        [1, 1, 3, 1],
        &a,
        &b,
        CostVolume::new([2, 1]).step([2, 1]),
        &[10., 200., 3000., 1000., 0., 0.],
    )?;
    run(
        [1, 1, 1, 3],
        &a,
        &b,
        CostVolume::new([1, 1]).first_displacement([0, -2]).padding([0, 1]),
        &[0., 0., 0., 30., 0.],
    )?;
    run([1, 3, 1, 1], &a, &b, CostVolume::new([1, 1]), &[3210.])?;

    let inside = |i: usize| {
        let (u, v, y, x) = (i / 315, i / 35 % 9, i / 7 % 5, i % 7);
        f64::from((4..9).contains(&(y + u)) && (4..11).contains(&(x + v)))
    };
    run(
        [1, 1, 5, 7],
        &[1.; 35],
        &[1.; 35],
        CostVolume::new([9, 9]),
        &(0..81 * 35).map(inside).collect::<Vec<_>>(),
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Data {
    Clean,
    /// With NaNs and infinities.
    Spoiled,
    /// With any strides.
    Scattered,
}

fn place<const N: usize>(rng: &mut Rng, data: Data, shape: [usize; N]) -> Placement<N> {
    if data == Data::Scattered { Placement::random(rng, shape) } else { Placement::dense(shape, 4) }
}

/// Compares both passes with the reference, and returns the volume and the two gradients.
fn check(
    stream: &Stream,
    seed: u64,
    shape: [usize; 4],
    layer: CostVolume,
    data: Data,
) -> Result<[Vec<f32>; 3]> {
    let (rng, volume_shape) = (&mut Rng::with_seed(seed), layer.output_shape(shape)?);
    let (len, volume_len) = (shape.iter().product(), volume_shape.iter().product());
    let mut values = [len, len, volume_len].map(|len| random(rng, len));
    if data == Data::Spoiled {
        values.iter_mut().for_each(|values| spoil(rng, values));
    }
    let [a, b, upstream] = &values;
    let (on_a, on_b) =
        (place(rng, data, shape).upload(stream, a)?, place(rng, data, shape).upload(stream, b)?);
    let on_upstream = place(rng, data, volume_shape).upload(stream, upstream)?;
    let mut volume = place(rng, data, volume_shape).upload(stream, &[])?;
    let (mut of_a, mut of_b) = (
        place(rng, data, shape).upload(stream, &[])?,
        place(rng, data, shape).upload(stream, &[])?,
    );

    stream.cost_volume_into(on_a.view(), on_b.view(), &layer, volume.view_mut())?;
    let (into_a, into_b) = (Some(of_a.view_mut()), Some(of_b.view_mut()));
    stream.cost_volume_backward_into(
        on_a.view(),
        on_b.view(),
        on_upstream.view(),
        &layer,
        into_a,
        into_b,
    )?;

    let got = [volume.download(stream)?, of_a.download(stream)?, of_b.download(stream)?];
    let (want_a, want_b) = reference::cost_volume_backward(a, b, upstream, shape, &layer)?;
    let wanted = [
        ("volume", reference::cost_volume(a, b, shape, &layer)?),
        ("of a", want_a),
        ("of b", want_b),
    ];
    // The kernel sizes here are at most 3 x 3.
    let terms = 9 * shape[1].max(volume_shape[1] * volume_shape[2]);
    for (got, (name, want)) in got.iter().zip(wanted) {
        assert_close(got, &want, terms, (name, seed, shape, layer));
    }
    Ok(got)
}

fn edge_sizes(stream: &Stream) -> Result<()> {
    let channels = [0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33].map(|c| [1, c, 5, 12]);
    let heights = [0, 1, 3, 4, 5, 7, 8, 9, 17].map(|h| [2, 2, h, 16]);
    let widths = [0, 1, 3, 4, 28, 31, 32, 33, 36, 68].map(|w| [1, 2, 6, w]);
    for shape in channels.into_iter().chain(heights).chain(widths).chain([[0, 2, 4, 4]]) {
        check(stream, 1, shape, CostVolume::new([9, 9]), Data::Clean)?;
    }
    Ok(())
}

fn windows_of_real_networks(stream: &Stream) -> Result<()> {
    for layer in [
        CostVolume::new([7, 7]),
        CostVolume::new([9, 9]).scale(0.2),
        CostVolume::new([21, 21]).step([2, 2]),
        CostVolume::new([7, 7]).step([2, 2]).stride([2, 2]),
        CostVolume::new([1, 48]).first_displacement([0, -47]),
    ] {
        for data in [Data::Clean, Data::Spoiled] {
            check(stream, 2, [1, 5, 13, 44], layer, data)?;
        }
    }
    Ok(())
}

fn random_tiled_layers(stream: &Stream) -> Result<()> {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        // Half of the cases allow 16-byte accesses.
        let unit = if seed % 2 == 0 { 4 } else { 1 };
        let shape = [
            rng.usize(1..3),
            rng.usize(1..20),
            rng.usize(5..14),
            unit * rng.usize(12 / unit..44 / unit),
        ];
        let (columns, step) =
            if unit == 4 { (rng.usize(2..10), 1) } else { (rng.usize(2..13), rng.usize(1..4)) };
        let mut layer = CostVolume::new([rng.usize(1..12), columns])
            .step([rng.isize(1..3), step as isize])
            .padding([rng.isize(-2..3), unit as isize * rng.isize(-1..2)])
            .scale(rng.f64());
        if rng.bool() {
            layer = layer.first_displacement([rng.isize(-9..4), rng.isize(-9..4)]);
        }
        check(
            stream,
            seed,
            shape,
            layer,
            [Data::Clean, Data::Spoiled, Data::Scattered][seed as usize % 3],
        )?;
    }
    Ok(())
}

fn random_general_layers(stream: &Stream) -> Result<()> {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let shape = [rng.usize(1..3), rng.usize(1..7), rng.usize(9..14), rng.usize(9..14)];
        let mut pair = |end: usize| [rng.usize(1..end), rng.usize(1..end)];
        let layer = CostVolume::new(pair(6))
            .step(pair(4).map(|step| step as isize))
            .kernel_size(pair(4))
            .stride(pair(4))
            .dilation(pair(4));
        let layer = layer.padding([rng.isize(-1..5), rng.isize(-1..5)]).scale(-rng.f64());
        check(
            stream,
            seed,
            shape,
            layer,
            [Data::Clean, Data::Spoiled, Data::Scattered][seed as usize % 3],
        )?;
    }
    Ok(())
}

/// The gradient of `volume.sum()` is one value with strides of zero.
fn a_broadcast_gradient(stream: &Stream) -> Result<()> {
    let (rng, shape, layer) = (&mut Rng::with_seed(3), [2, 8, 16, 32], CostVolume::new([9, 9]));
    let (a, b, volume_shape) = (random(rng, 8192), random(rng, 8192), layer.output_shape(shape)?);
    let (one, on_a, on_b) =
        (stream.upload([], &[1.0])?, stream.upload(shape, &a)?, stream.upload(shape, &b)?);
    let (of_a, of_b) =
        stream.cost_volume_backward(&on_a, &on_b, one.strided(0, volume_shape, [0; 5])?, &layer)?;
    let ones = vec![1.0; volume_shape.iter().product()];
    let (want_a, want_b) = reference::cost_volume_backward(&a, &b, &ones, shape, &layer)?;
    assert_close(&stream.download(&of_a)?, &want_a, 81, "of a");
    assert_close(&stream.download(&of_b)?, &want_b, 81, "of b");
    Ok(())
}

/// The volume is linear in each input, so the volume of a unit image is an exact derivative.
fn the_gradient_is_the_derivative(stream: &Stream) -> Result<()> {
    let (rng, shape) = (&mut Rng::with_seed(4), [1, 2, 5, 6]);
    let layer = CostVolume::new([3, 3]).stride([2, 2]).kernel_size([3, 1]).padding([1, 0]);
    let volume_shape = layer.output_shape(shape)?;
    let (image, upstream) =
        (stream.upload(shape, &random(rng, 60))?, random(rng, volume_shape.iter().product()));
    let (of_a, of_b) = stream.cost_volume_backward(
        &image,
        &image,
        &stream.upload(volume_shape, &upstream)?,
        &layer,
    )?;
    for (gradient, is_of_a) in [(of_a, true), (of_b, false)] {
        let derivative = |pixel: usize| -> Result<f64> {
            let unit = stream
                .upload(shape, &(0..60).map(|i| f32::from(i == pixel)).collect::<Vec<_>>())?;
            let (a, b) = if is_of_a { (&unit, &image) } else { (&image, &unit) };
            let volume = stream.download(&stream.cost_volume(a, b, &layer)?)?;
            Ok(volume.iter().zip(&upstream).map(|(&v, &g)| f64::from(v) * f64::from(g)).sum())
        };
        assert_close(
            &stream.download(&gradient)?,
            &(0..60).map(derivative).collect::<Result<Vec<_>>>()?,
            27,
            is_of_a,
        );
    }
    Ok(())
}

fn results_repeat_bit_for_bit(stream: &Stream) -> Result<()> {
    for layer in [CostVolume::new([9, 9]), CostVolume::new([5, 5])] {
        let run = |data| check(stream, 5, [2, 9, 10, 36], layer, data);
        assert!(
            run(Data::Clean)? == run(Data::Clean)? && run(Data::Clean)? == run(Data::Scattered)?
        );
    }
    Ok(())
}

fn more_than_65535_batch_items(stream: &Stream) -> Result<()> {
    check(stream, 6, [66_000, 1, 3, 8], CostVolume::new([1, 7]), Data::Clean)?;
    check(stream, 6, [66_000, 1, 2, 2], CostVolume::new([1, 2]).kernel_size([2, 1]), Data::Clean)
        .map(drop)
}

fn parameters_at_their_limits(stream: &Stream) -> Result<()> {
    const MAX: usize = 1 << 14;
    check(stream, 7, [1 << 30, 1, 0, 0], CostVolume::new([99, 99]), Data::Clean)?;
    let far = CostVolume::new([MAX, 1])
        .step([MAX as isize; 2])
        .stride([MAX, MAX])
        .padding([MAX as isize; 2]);
    check(stream, 7, [1, 1, 2, 2], far, Data::Clean)?;
    check(
        stream,
        7,
        [1, 1, 8, 32],
        CostVolume::new([9, 9]).first_displacement([-(MAX as isize), MAX as isize]),
        Data::Clean,
    )
    .map(drop)
}

fn bad_arguments(stream: &Stream) -> Result<()> {
    let (a, layer) = (stream.zeros::<f32, 4>([1, 2, 4, 4])?, CostVolume::new([3, 3]));
    let run = |layer: CostVolume| stream.cost_volume(&a, &a, &layer);
    assert_fails(
        stream.cost_volume(&a, &stream.zeros([1, 2, 4, 5])?, &layer),
        "`b` has shape [1, 2, 4, 5], but `a` has shape [1, 2, 4, 4]",
    );
    assert_fails(run(CostVolume::new([0, 3])), "`window` is [0, 3], but must lie in 1..=16384");
    assert_fails(run(layer.stride([1, 0])), "`stride` is [1, 0], but must lie in 1..=16384");
    assert_fails(
        run(layer.step([16385, 1])),
        "`step` is [16385, 1], but its size must lie in 1..=16384",
    );
    assert_fails(run(layer.scale(f64::NAN)), "`scale` is NaN, but must be finite");
    assert_fails(
        run(layer.padding([isize::MIN, 0])),
        "`padding` is [-9223372036854775808, 0], but must lie in -16384..=16384",
    );
    assert_fails(
        run(layer.kernel_size([3, 3]).padding([0, -1])),
        "`kernel_size` spans 3 pixels, more than an image side of 4 with padding -1",
    );
    assert_fails(
        layer.output_shape([1, 1, 1, 1 << 30]),
        "a width of 1073741824 is past the limit of 536870912",
    );

    let (upstream, mut good, mut bad) =
        (run(layer)?, stream.zeros([1, 2, 4, 4])?, stream.zeros([1, 2, 4, 3])?);
    let before = stream.counters().launches;
    assert_fails(
        stream.cost_volume_backward_into(
            &a,
            &a,
            &upstream,
            &layer,
            Some(good.view_mut()),
            Some(bad.view_mut()),
        ),
        "`gradient_b` has shape [1, 2, 4, 3], but `a` has shape [1, 2, 4, 4]",
    );
    assert_fails(
        stream.cost_volume_backward(&a, &a, &upstream, &CostVolume::new([3, 1])),
        "`upstream` has shape [1, 3, 3, 4, 4], but the volume has shape [1, 3, 1, 4, 4]",
    );
    stream.cost_volume_backward_into(&a, &a, &upstream, &layer, None, Some(good.view_mut()))?;
    assert_eq!(stream.counters().launches, before + 1);
    Ok(())
}
