//! Runs each operation, checks it against its reference, and survives a bad index.

use anyhow::{Result, bail, ensure};
use inbounds::{
    Convolution, CostVolume, Device, Error, Method, Mode, RasterViews, Stream, reference,
};
use inbounds_kernels::ops::read_at::read_at;
use std::f32::consts::TAU;

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

/// Times the second run, as the first also compiles the kernel.
fn time_us(stream: &Stream, mut run: impl FnMut() -> inbounds::Result<()>) -> Result<f64> {
    run()?;
    Ok(stream.time(run)?.as_secs_f64() * 1e6)
}

fn report(what: &str, us: f64, got: &[f32], want: &[f64]) -> Result<()> {
    let error = |got: f64, want: f64| if got == want { 0.0 } else { (got - want).abs() };
    let errors = got.iter().zip(want).map(|(&got, &want)| error(got.into(), want));
    let worst = errors.max_by(f64::total_cmp).unwrap_or(f64::NAN);
    ensure!(
        got.len() == want.len() && worst < 1e-4,
        "{what} differs from its reference by {worst}"
    );
    println!("  {what:<44} {us:>9.1} us   largest error {worst:.1e}");
    Ok(())
}

fn convolve(stream: &Stream) -> Result<()> {
    let (signal, filter) = (random(1 << 20, 1), random(100, 2));
    let (x, h) = (stream.upload([signal.len()], &signal)?, stream.upload([filter.len()], &filter)?);
    let mut y = stream.zeros(x.shape())?;
    let want = reference::convolve(&signal, &filter, Mode::Same)?;
    for (name, method) in [("directly", Method::Direct), ("by FFT", Method::Fft)] {
        let how = Convolution::new(Mode::Same).method(method);
        stream.set_zero(&mut y)?;
        let us = time_us(stream, || stream.convolve_into(&x, &h, how, &mut y))?;
        report(
            &format!("convolve, 2^20 samples, 100 taps, {name}"),
            us,
            &stream.download(&y)?,
            &want,
        )?;
    }
    Ok(())
}

fn depth_mask(stream: &Stream) -> Result<()> {
    let mut values = random(1080 * 1920, 3);
    values.iter_mut().filter(|z| **z < 0.0).for_each(|z| *z = f32::NEG_INFINITY);
    let depth = stream.upload([1080, 1920], &values)?;
    let mut mask = stream.zeros(depth.shape())?;
    let us = time_us(stream, || stream.depth_mask_into(&depth, &mut mask))?;
    report("depth mask, 1080 x 1920", us, &stream.download(&mask)?, &reference::depth_mask(&values))
}

/// A tilted ring of `2 * steps * steps` triangles, in an image of 512 x 512. Its z is within 1.
fn torus(steps: i32) -> (Vec<[f32; 3]>, Vec<[i32; 3]>) {
    let cells = || (0..steps).flat_map(|i| (0..steps).map(move |j| (i, j)));
    let point = |(i, j)| {
        let [around, across] = [i, j].map(|step| step as f32 / steps as f32 * TAU);
        let (reach, height) = (0.7 + 0.25 * across.cos(), 0.25 * across.sin());
        let (x, y) = (reach * around.cos(), reach * around.sin());
        [256.0 * (1.0 + x), 256.0 * (1.0 + 0.6 * y + 0.8 * height), 0.8 * y - 0.6 * height]
    };
    let at = |i: i32, j: i32| i % steps * steps + j % steps;
    let halves = |(i, j)| {
        [[at(i, j), at(i + 1, j), at(i, j + 1)], [at(i + 1, j), at(i + 1, j + 1), at(i, j + 1)]]
    };
    (cells().map(point).collect(), cells().flat_map(halves).collect())
}

fn rasterize(stream: &Stream) -> Result<()> {
    let ((points, indices), size) = (torus(100), [512, 512]);
    let vertices = stream.upload([1, points.len(), 3], points.as_flattened())?;
    let triangles = stream.upload([indices.len(), 3], indices.as_flattened())?;
    let (mut triangle, mut depth) = (stream.zeros([1, 512, 512])?, stream.zeros([1, 512, 512])?);
    let us = time_us(stream, || {
        stream.rasterize_into(
            &vertices,
            &triangles,
            None,
            size,
            RasterViews::new(&mut triangle).depth(&mut depth),
        )
    })?;
    let (map, depths): (Vec<_>, Vec<_>) =
        reference::rasterize(&points, &indices, size)?.into_iter().unzip();
    ensure!(stream.download(&triangle)? == map, "the triangle map differs from its reference");
    report("z-buffer, 20,000 triangles, 512 x 512", us, &stream.download(&depth)?, &depths)
}

fn cost_volume(stream: &Stream) -> Result<()> {
    let (shape, layer) = ([2, 32, 80, 112], CostVolume::new([9, 9]));
    let [first, second] = [4, 5].map(|seed| random(shape.iter().product(), seed));
    let (a, b) = (stream.upload(shape, &first)?, stream.upload(shape, &second)?);
    let mut volume = stream.zeros(layer.output_shape(shape)?)?;
    let us = time_us(stream, || stream.cost_volume_into(&a, &b, &layer, &mut volume))?;
    let want = reference::cost_volume(&first, &second, shape, &layer)?;
    report("cost volume, (2, 32, 80, 112), 9 x 9 window", us, &stream.download(&volume)?, &want)?;

    let weights = random(volume.len(), 6);
    let upstream = stream.upload(volume.shape(), &weights)?;
    let (mut of_a, mut of_b) = (stream.zeros(shape)?, stream.zeros(shape)?);
    let us = time_us(stream, || {
        stream.cost_volume_backward_into(
            &a,
            &b,
            &upstream,
            &layer,
            Some(of_a.view_mut()),
            Some(of_b.view_mut()),
        )
    })?;
    let got = [stream.download(&of_a)?, stream.download(&of_b)?].concat();
    let want: [_; 2] =
        reference::cost_volume_backward(&first, &second, &weights, shape, &layer)?.into();
    report("its two gradients", us, &got, &want.concat())
}

fn survive_a_bad_index(stream: &Stream) -> Result<()> {
    let (values, mut picked) = (stream.upload([3], &[10.0, 20.0, 30.0])?, stream.zeros([1])?);
    let mut pick = |index: i64| {
        stream.launch(read_at, 1, (&values, index, &mut picked))?;
        stream.download(&picked)
    };
    match pick(-1) {
        Err(error @ Error::OutOfBounds { .. }) => {
            println!("\nReading index -1 is an error:\n  {error}")
        }
        other => bail!("index -1 gave {other:?}"),
    }
    let next = pick(2)?;
    ensure!(next == [30.0], "the next call gave {next:?}");
    println!("The next call works: {next:?}");
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::from_env()?;
    println!("Running on {device} ({})\n", device.name());
    let stream = device.stream()?;
    convolve(&stream)?;
    depth_mask(&stream)?;
    rasterize(&stream)?;
    cost_volume(&stream)?;
    survive_a_bad_index(&stream)
}
