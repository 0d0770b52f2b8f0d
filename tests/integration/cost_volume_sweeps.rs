//! Both passes against the reference, over kernels, types, layouts and seeded parameters.

use crate::support::{Number, Placement, assert_close_as, random, seeds, spoil};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{CostVolume, Stream, bf16, f16, reference};

register!(All: every_kernel_f32, every_kernel_f16, every_kernel_bf16, edge_sizes);
register!(All: random_tiled_layers, random_general_layers, random_thin_layers);
register!(All: doubles_by_columns, layers_by_boxes);
register!(CpuAndGpu: doubles_on_lattices_of_two_sizes, boxes_are_scaled_once_they_are_summed);
register!(CpuAndGpu: many_channels_and_displacements, one_gradient_alone, results_repeat_bit_for_bit);
register!(CpuAndGpu: more_than_65535_batch_items, parameters_at_their_limits);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strides {
    RowMajor,
    /// Row-major, and one element past a quad.
    Unaligned,
    ChannelsLast,
    Any,
}

#[derive(Clone, Copy, Debug)]
struct Data {
    strides: Strides,
    /// With NaNs and infinities.
    is_spoiled: bool,
    /// Whether each gradient is asked for.
    gradients: [bool; 2],
}

const CLEAN: Data = Data { strides: Strides::RowMajor, is_spoiled: false, gradients: [true; 2] };
const LAYOUTS: [Strides; 4] =
    [Strides::RowMajor, Strides::Unaligned, Strides::ChannelsLast, Strides::Any];

fn place<const N: usize>(rng: &mut Rng, data: Data, shape: [usize; N]) -> Placement<N> {
    match data.strides {
        Strides::RowMajor => Placement::dense(shape, 8),
        Strides::Unaligned => Placement::dense(shape, 1),
        Strides::ChannelsLast => Placement::channels_last(shape, 8),
        Strides::Any => Placement::random(rng, shape),
    }
}

/// Compares both passes with the reference, and returns the volume and the two gradients.
fn check<T: Number>(
    stream: &Stream,
    seed: u64,
    shape: [usize; 4],
    layer: CostVolume,
    data: Data,
) -> Result<[Vec<T>; 3]> {
    let (rng, volume_shape) = (&mut Rng::with_seed(seed), layer.output_shape(shape)?);
    let (len, volume_len) = (shape.iter().product(), volume_shape.iter().product());
    let mut values = [len, len, volume_len].map(|len| random(rng, len));
    if data.is_spoiled {
        values.iter_mut().for_each(|values| spoil(rng, values));
        if seed % 15 == 5 {
            // As after an overflow in mixed precision.
            values[2].fill(f32::NAN);
        }
    }
    let [a, b, upstream] =
        &values.map(|values| values.into_iter().map(T::nearest).collect::<Vec<_>>());
    let mut image = |values: &[T]| place(rng, data, shape).upload_as(stream, values);
    let (on_a, on_b, mut of_a, mut of_b) = (image(a)?, image(b)?, image(&[])?, image(&[])?);
    let on_upstream = place(rng, data, volume_shape).upload_as(stream, upstream)?;
    let mut volume = place(rng, data, volume_shape).upload_as(stream, &[])?;

    let (view_a, view_b, [wants_a, wants_b]) = (on_a.view(), on_b.view(), data.gradients);
    stream.cost_volume_into(view_a, view_b, &layer, volume.view_mut())?;
    let (into_a, into_b) = (wants_a.then(|| of_a.view_mut()), wants_b.then(|| of_b.view_mut()));
    stream.cost_volume_backward_into(view_a, view_b, on_upstream.view(), &layer, into_a, into_b)?;

    let got = [volume.download(stream)?, of_a.download(stream)?, of_b.download(stream)?];
    let (want_a, want_b) = reference::cost_volume_backward(a, b, upstream, shape, &layer)?;
    let wanted = [
        ("volume", Some(reference::cost_volume(a, b, shape, &layer)?)),
        ("of a", wants_a.then_some(want_a)),
        ("of b", wants_b.then_some(want_b)),
    ];
    // The kernel sizes here are at most 3 x 3.
    let terms = 9 * shape[1].max(volume_shape[1] * volume_shape[2]);
    for (got, (name, want)) in got.iter().zip(wanted) {
        let case = (name, std::any::type_name::<T>(), seed, shape, layer, data);
        want.inspect(|want| assert_close_as(got, want, terms, case));
    }
    Ok(got)
}

/// The type, the layout and the spoiling all follow from the seed.
fn check_seeded(
    stream: &Stream,
    seed: u64,
    shape: [usize; 4],
    layer: CostVolume,
    types: u64,
) -> Result<()> {
    let (strides, is_spoiled) = (LAYOUTS[(seed / types) as usize % 4], seed % 5 < 2);
    let data = Data { strides, is_spoiled, ..CLEAN };
    match seed % types {
        0 => check::<f32>(stream, seed, shape, layer, data).map(drop),
        1 => check::<f16>(stream, seed, shape, layer, data).map(drop),
        2 => check::<bf16>(stream, seed, shape, layer, data).map(drop),
        _ => check::<f64>(stream, seed, shape, layer, data).map(drop),
    }
}

/// A test of the plan holds that these reach every tiled kernel.
fn tiled_cases() -> Result<[([usize; 4], CostVolume); 7]> {
    let square = CostVolume::new([9, 9]).scale(0.2);
    Ok([
        ([1, 12, 9, 36], square),
        ([1, 36, 6, 20], square),
        ([64, 20, 5, 12], square),
        ([1, 20, 11, 40], CostVolume::mmcv(10, 2)),
        ([1, 20, 5, 72], CostVolume::stereo(0, -99)),
        ([2, 14, 5, 77], CostVolume::stereo(3, -69)),
        ([1, 12, 13, 44], CostVolume::flownet(6, 1, 6, 2, 2)?),
    ])
}

fn boxed_case() -> ([usize; 4], CostVolume) {
    ([2, 16, 24, 32], CostVolume::new([9, 9]).kernel_size([3, 3]))
}

fn every_kernel<T: Number>(stream: &Stream) -> Result<()> {
    for (shape, layer) in tiled_cases()? {
        for (seed, strides) in (0..).zip(&LAYOUTS[..3]) {
            let data = Data { strides: *strides, is_spoiled: seed > 0, ..CLEAN };
            check::<T>(stream, seed, shape, layer, data)?;
        }
    }
    Ok(())
}

fn every_kernel_f32(stream: &Stream) -> Result<()> {
    every_kernel::<f32>(stream)
}

fn every_kernel_f16(stream: &Stream) -> Result<()> {
    every_kernel::<f16>(stream)
}

fn every_kernel_bf16(stream: &Stream) -> Result<()> {
    every_kernel::<bf16>(stream)
}

fn edge_sizes(stream: &Stream) -> Result<()> {
    let channels = [0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33].map(|c| [1, c, 5, 12]);
    let heights = [0, 1, 3, 4, 5, 7, 8, 9, 17].map(|h| [2, 2, h, 16]);
    let widths = [0, 1, 3, 4, 28, 31, 32, 33, 36, 68].map(|w| [1, 2, 6, w]);
    for shape in channels.into_iter().chain(heights).chain(widths).chain([[0, 2, 4, 4]]) {
        check::<f32>(stream, 1, shape, CostVolume::new([9, 9]), CLEAN)?;
        check::<f16>(stream, 1, shape, CostVolume::new([9, 9]), CLEAN)?;
    }
    Ok(())
}

fn random_thin_layers(stream: &Stream) -> Result<()> {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let shape = [rng.usize(1..3), rng.usize(1..=16), rng.usize(1..6), rng.usize(1..150)];
        let layer = CostVolume::stereo(rng.isize(-70..70), rng.isize(-70..70));
        let gradients = [[true, true], [true, false], [false, true]][rng.usize(..3)];
        check::<f32>(
            stream,
            seed,
            shape,
            layer,
            Data { strides: Strides::Any, is_spoiled: rng.bool(), gradients },
        )?;
    }
    Ok(())
}

fn random_tiled_layers(stream: &Stream) -> Result<()> {
    // The checking device is slow, and finds a race in any case that has one.
    let seeds = if stream.device() == inbounds::Device::checking_cpu() { 60 } else { 360 };
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let stride = [0; 2].map(|_| [1, 1, 1, 2, 3][rng.usize(..5)]);
        // Half of the cases allow quads.
        let unit = if rng.bool() { 4 } else { 1 };
        let (channels, width) =
            (unit * rng.usize(1..44 / unit), unit * rng.usize(16 / unit..60 / unit));
        let shape = [rng.usize(1..3), channels, rng.usize(5..14), width];
        let (window, across) = match rng.usize(..4) {
            0 => ([rng.usize(1..3), rng.usize(10..90)], 1),
            1 => ([rng.usize(3..8), rng.usize(10..25)], 2),
            _ => ([rng.usize(1..12), rng.usize(2..12)], [1, 1, 1, 2, 3][rng.usize(..5)]),
        };
        let signs = [0; 2].map(|_| if rng.usize(..4) == 0 { -1 } else { 1 });
        let step = [rng.isize(1..3), across];
        let mut layer = CostVolume::new(window)
            .step([0, 1].map(|axis| signs[axis] * step[axis] * stride[axis] as isize))
            .stride(stride)
            .padding([rng.isize(-2..3), unit as isize * rng.isize(-1..2)])
            .scale(rng.f64());
        if rng.bool() {
            layer = layer.first_displacement([rng.isize(-9..4), rng.isize(-12..4)]);
        }
        check_seeded(stream, seed, shape, layer, 3)?;
    }
    Ok(())
}

fn random_general_layers(stream: &Stream) -> Result<()> {
    for seed in 0..160 {
        let rng = &mut Rng::with_seed(seed);
        let channels = if rng.usize(..4) == 0 { rng.usize(7..70) } else { rng.usize(1..7) };
        let shape = [rng.usize(1..3), channels, rng.usize(9..14), rng.usize(9..14)];
        let step = [0; 2].map(|_| [-2, -1, 1, 2, 3][rng.usize(..5)]);
        let mut pair = |end: usize| [rng.usize(1..end), rng.usize(1..end)];
        let layer = CostVolume::new(pair(6))
            .step(step)
            .kernel_size(pair(4))
            .stride(pair(4))
            .dilation(pair(4));
        let layer = layer.padding([rng.isize(-1..5), rng.isize(-1..5)]).scale(-rng.f64());
        check_seeded(stream, seed, shape, layer, 4)?;
    }
    Ok(())
}

fn doubles_by_columns(stream: &Stream) -> Result<()> {
    for seed in seeds(stream, 40) {
        let rng = &mut Rng::with_seed(seed);
        let (stride, shape) = (
            1 + seed as usize % 4 / 2,
            [4, rng.usize(5..11), rng.usize(40..50), rng.usize(40..70)],
        );
        let layer = CostVolume::new([rng.usize(3..12), rng.usize(2..5)])
            .step([0; 2].map(|_| [-2, -1, 1, 1, 3][rng.usize(..5)] * stride as isize))
            .stride([stride; 2])
            .first_displacement([rng.isize(-5..2), rng.isize(-5..2)])
            .padding([rng.isize(-2..3), rng.isize(-2..3)])
            .scale(rng.f64());
        let gradients = [[true, true], [true, false], [false, true]][seed as usize % 3];
        let data = Data { strides: LAYOUTS[rng.usize(..4)], is_spoiled: seed % 2 == 1, gradients };
        check::<f64>(stream, seed, shape, layer, data)?;
    }
    Ok(())
}

/// With odd sides, the pixels that a stride leaves of `b` can be more or fewer than those of `a`.
fn doubles_on_lattices_of_two_sizes(stream: &Stream) -> Result<()> {
    let layer = CostVolume::new([3, 3]).first_displacement([-1; 2]).step([2; 2]).stride([2; 2]);
    let (ones, endless) = (vec![1.0; 2 * 65 * 65], vec![f64::INFINITY; 2 * 65 * 65]);
    for (a, layer) in [(&ones, layer.padding([1; 2])), (&endless, layer)] {
        let shape = [2, 1, 65, 65];
        let got =
            stream.cost_volume(&stream.upload(shape, a)?, &stream.upload(shape, &ones)?, &layer)?;
        assert!(stream.download(&got)? == reference::cost_volume(a, &ones, shape, &layer)?);
    }
    Ok(())
}

/// A pixel's own sum would overflow if it were scaled.
fn boxes_are_scaled_once_they_are_summed(stream: &Stream) -> Result<()> {
    let (shape, layer) = ([1, 64, 24, 32], CostVolume::new([9, 9]).kernel_size([2, 2]).scale(1e37));
    let b: Vec<f32> = (0..64 * 24 * 32).map(|i| [1.0, -1.0][i % 2]).collect();
    let (a, b) = (stream.upload(shape, &vec![1.0; b.len()])?, stream.upload(shape, &b)?);
    let volume = stream.cost_volume(&a, &b, &layer)?;
    assert_eq!(stream.download(&volume)?[40 * 23 * 31], 0.0);
    Ok(())
}

/// Each has enough products for both passes to go through a volume of kernel size 1.
fn layers_by_boxes(stream: &Stream) -> Result<()> {
    for seed in seeds(stream, 40) {
        let rng = &mut Rng::with_seed(seed);
        let mut pair = |choices: &[usize]| [0; 2].map(|_| choices[rng.usize(..choices.len())]);
        let (kernel, stride) =
            (pair(if seed < 16 { &[2, 3, 3] } else { &[1, 3] }), pair(&[1, 1, 2]));
        let layer = CostVolume::new(pair(&[1, 4, 5, 9]))
            .kernel_size(kernel)
            .stride(stride)
            .dilation(pair(&[1, 1, 2]))
            .step([0; 2].map(|_| [-2, 1, 1, 2, 3][rng.usize(..5)]))
            .padding([rng.isize(-1..4), rng.isize(-1..4)])
            .scale(-rng.f64());
        let mut shape = [1, rng.usize(12..40), rng.usize(16..24), rng.usize(16..40)];
        let outputs: usize = layer.output_shape(shape)?.iter().product();
        shape[0] = 11_000_000usize.div_ceil(outputs * shape[1] * kernel[0] * kernel[1]);
        check_seeded(stream, seed, shape, layer, 4)?;
    }
    Ok(())
}

/// Several stages and blocks of channels, and several groups of each kernel's window.
fn many_channels_and_displacements(stream: &Stream) -> Result<()> {
    let cases = [
        ([1, 196, 7, 15], CostVolume::new([9, 9])),
        ([6, 132, 21, 36], CostVolume::new([11, 13])),
        ([1, 132, 12, 40], CostVolume::mmcv(10, 2)),
        ([1, 8, 9, 72], CostVolume::sampler([3, 45], [1, 2])),
        ([1, 36, 3, 200], CostVolume::stereo(0, -191)),
    ];
    // The CPU takes each type once.
    let count = if stream.device().is_gpu() { 6 } else { 3 };
    cases.into_iter().try_for_each(|(shape, layer)| {
        [0, 5, 7, 1, 6, 11]
            .into_iter()
            .take(count)
            .try_for_each(|seed| check_seeded(stream, seed, shape, layer, 3))
    })
}

fn one_gradient_alone(stream: &Stream) -> Result<()> {
    let general = ([1, 3, 9, 9], CostVolume::new([3, 3]).kernel_size([3, 1]));
    for (shape, layer) in tiled_cases()?.into_iter().chain([general, boxed_case()]) {
        for gradients in [[true, false], [false, true]] {
            check::<f32>(stream, 8, shape, layer, Data { gradients, ..CLEAN })?;
            check::<f16>(stream, 8, shape, layer, Data { gradients, ..CLEAN })?;
        }
    }
    Ok(())
}

fn results_repeat_bit_for_bit(stream: &Stream) -> Result<()> {
    let general = ([1, 40, 9, 9], CostVolume::new([3, 3]).kernel_size([3, 1]));
    for (shape, layer) in tiled_cases()?.into_iter().chain([general, boxed_case()]) {
        let single = |strides| check::<f32>(stream, 5, shape, layer, Data { strides, ..CLEAN });
        let half = |strides| check::<f16>(stream, 5, shape, layer, Data { strides, ..CLEAN });
        let first = (single(Strides::RowMajor)?, half(Strides::RowMajor)?);
        for strides in LAYOUTS {
            assert!(first == (single(strides)?, half(strides)?), "{shape:?} {layer:?} {strides:?}");
        }
        let on_cpu = check::<f32>(&inbounds::Device::cpu().stream()?, 5, shape, layer, CLEAN)?;
        assert!(first.0 == on_cpu, "{shape:?} {layer:?} differs from the CPU");
    }
    Ok(())
}

fn more_than_65535_batch_items(stream: &Stream) -> Result<()> {
    check::<f32>(stream, 6, [66_000, 1, 3, 8], CostVolume::new([1, 7]), CLEAN)?;
    check::<f32>(stream, 6, [66_000, 1, 2, 2], CostVolume::new([1, 2]).kernel_size([2, 1]), CLEAN)
        .map(drop)
}

fn parameters_at_their_limits(stream: &Stream) -> Result<()> {
    const MAX: usize = 1 << 14;
    check::<f32>(stream, 7, [1 << 30, 1, 0, 0], CostVolume::new([99, 99]), CLEAN)?;
    let far = CostVolume::new([MAX, 1])
        .step([MAX as isize; 2])
        .stride([MAX, MAX])
        .padding([MAX as isize; 2]);
    check::<f32>(stream, 7, [1, 1, 2, 2], far, CLEAN)?;
    check::<f32>(
        stream,
        7,
        [1, 1, 8, 32],
        CostVolume::new([9, 9]).first_displacement([-(MAX as isize), MAX as isize]),
        CLEAN,
    )
    .map(drop)
}
