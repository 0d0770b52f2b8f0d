//! Known values, conventions and errors. `cost_volume_sweeps` compares with the reference.

use crate::support::{assert_close, assert_fails, random};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{CostVolume, Stream, bf16, f16, reference};

register!(All: known_values, a_broadcast_gradient, the_gradient_is_the_derivative, bad_arguments);
register!(CpuAndGpu: conventions, halves_are_summed_in_f32, f32_keeps_all_its_bits, only_the_results_and_box_sums_take_memory);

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
    assert_fails(run(layer.step([1, 0])), "`step` is [1, 0], but its size must lie in 1..=16384");
    assert_fails(run(layer.scale(1e-60)), "`scale` is 1e-60, which f32 cannot represent");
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

fn conventions(stream: &Stream) -> Result<()> {
    let ones = stream.upload([1, 2, 3, 3], &[1.0f32; 18])?;
    let mean = stream.cost_volume(&ones, &ones, &CostVolume::flownet(0, 3, 0, 1, 1)?)?;
    assert_close(&stream.download(&mean)?, &[1.0], 1, "the mean of ones");

    let shape = [2, 3, 20, 30];
    for (layer, want) in [
        (CostVolume::flownet(20, 1, 20, 1, 2)?, [2, 21, 21, 20, 30]),
        (CostVolume::flownet(3, 3, 5, 2, 2)?, [2, 5, 5, 7, 12]),
        (CostVolume::sampler([4, 7], [2, 1]).stride([2, 3]), [2, 4, 7, 10, 10]),
        (CostVolume::mmcv(3, 2).padding([1, 1]), [2, 7, 7, 22, 32]),
        (CostVolume::stereo(-3, 8), [2, 1, 12, 20, 30]),
    ] {
        assert_eq!(layer.output_shape(shape)?, want);
    }
    assert_eq!(CostVolume::mmcv(3, 2), CostVolume::new([7, 7]).step([2, 2]));
    assert_fails(CostVolume::flownet(0, 2, 0, 1, 1), "`kernel_size` is 2, but must be odd");
    assert_fails(CostVolume::flownet(0, 1, 4, 1, 0), "`stride2` is 0, but must lie in 1..=16384");

    let left = stream.upload([1, 1, 1, 3], &[1.0, 2.0, 3.0])?;
    let right = stream.upload([1, 1, 1, 3], &[10.0, 100.0, 1000.0])?;
    let disparities = stream.cost_volume(&left, &right, &CostVolume::stereo(0, -2))?;
    assert_eq!(
        stream.download(&disparities)?,
        [10.0, 200.0, 3000.0, 0.0, 20.0, 300.0, 0.0, 0.0, 30.0]
    );
    Ok(())
}

/// A sum of ones would stop at 2,048 in `f16`, and at 256 in `bf16`.
fn halves_are_summed_in_f32(stream: &Stream) -> Result<()> {
    const SHAPE: [usize; 4] = [1, 4096, 4, 32];
    const LEN: usize = 4096 * 4 * 32;
    let (a, b) =
        (stream.upload(SHAPE, &vec![f16::ONE; LEN])?, stream.upload(SHAPE, &vec![bf16::ONE; LEN])?);
    for window in [[1, 1], [3, 3], [1, 33]] {
        let layer = CostVolume::new(window).first_displacement([0, 0]);
        assert_eq!(stream.download(&stream.cost_volume(&a, &a, &layer)?)?[0].to_f32(), 4096.0);
        assert_eq!(stream.download(&stream.cost_volume(&b, &b, &layer)?)?[0].to_f32(), 4096.0);
    }
    Ok(())
}

/// TF32 would round 2,077 to 2,076.
fn f32_keeps_all_its_bits(stream: &Stream) -> Result<()> {
    let shape = [1, 1, 8, 32];
    let (a, b) = (stream.upload(shape, &[2077.0f32; 256])?, stream.upload(shape, &[1.0; 256])?);
    let layer = CostVolume::new([9, 9]).first_displacement([0, 0]);
    assert_eq!(stream.download(&stream.cost_volume(&a, &b, &layer)?)?[0], 2077.0);
    Ok(())
}

fn only_the_results_and_box_sums_take_memory(stream: &Stream) -> Result<()> {
    let a = stream.zeros::<f32, 4>([2, 8, 16, 32])?;
    let square = CostVolume::new([7, 7]);
    let (strided, general) = (square.step([2, 2]).stride([2, 2]), square.stride([2, 1]));
    // Box sums take one volume in each pass.
    let boxed = CostVolume::new([11, 11]).kernel_size([3, 3]);
    for (layer, arrays) in [(square, 3), (strided, 3), (general, 3), (boxed, 5)] {
        let before = stream.counters();
        stream.cost_volume_backward(&a, &a, &stream.cost_volume(&a, &a, &layer)?, &layer)?;
        let after = stream.counters();
        assert_eq!((after.allocations - before.allocations, after.copies), (arrays, before.copies));
    }
    Ok(())
}
