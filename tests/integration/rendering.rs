//! The differentiable steps of rendering. The Python tests compare them with autograd too.

use crate::scenes::soup;
use crate::support::{assert_fails, seeds};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Array, MeshFloat, Stream};

register!(All: steps_and_gradients_agree, a_square_grows_with_its_edges, bad_indices_and_shapes);

fn upload<T: MeshFloat, const N: usize>(
    stream: &Stream,
    shape: [usize; N],
    values: impl IntoIterator<Item = f64>,
) -> Result<Array<T, N>> {
    let values: Vec<_> = values.into_iter().take(shape.iter().product()).map(T::nearest).collect();
    Ok(stream.upload(shape, &values)?)
}

fn download<T: MeshFloat, const N: usize>(
    stream: &Stream,
    array: &Array<T, N>,
) -> Result<Vec<f64>> {
    Ok(stream.download(array)?.into_iter().map(Into::into).collect())
}

/// The sum of the products, and of their sizes.
fn dot(one: &[f64], other: &[f64]) -> [f64; 2] {
    assert_eq!(one.len(), other.len());
    one.iter().zip(other).fold([0.0; 2], |[sum, size], (a, b)| [sum + a * b, size + (a * b).abs()])
}

fn check<T: MeshFloat>(stream: &Stream, seed: u64, tolerance: f64) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let shape @ [views, height, width] = [rng.usize(1..3), rng.usize(1..40), rng.usize(1..70)];
    let (scene, is_deterministic) = (soup(rng, shape, 20, &[5.0, 40.0]), rng.bool());
    let (channels, coordinates) = ([1, 3, 5, 131][rng.usize(..4)], rng.usize(3..=4));
    let (map, triangles) = (
        scene.draw(stream, [height, width])?.triangle,
        stream.upload([20, 3], scene.triangles.as_flattened())?,
    );
    let mut points = Vec::new();
    for &[x, y, z] in scene.views.iter().flatten() {
        let w = if coordinates == 4 { 1.0 + rng.f64() } else { 1.0 };
        points.extend(&[x, y, z, 1.0].map(|at| w * f64::from(at))[..coordinates]);
    }
    let vertices = upload::<T, 3>(stream, [views, 60, coordinates], points.clone())?;
    let (weights, depth) = stream.barycentrics(&vertices, &triangles, &map)?;

    // The vertices, mixed by the weights, lie on each pixel's ray at its depth.
    let mixed = download(stream, &stream.interpolate(&vertices, &triangles, &map, &weights)?)?;
    let (shown, depths) = (stream.download(&map)?, download(stream, &depth)?);
    for (i, point) in mixed.chunks(coordinates).enumerate() {
        let (w, want) = (
            point.get(3).unwrap_or(&1.0),
            [(i % width) as f64, (i / width % height) as f64, depths[i]],
        );
        let is_right = match shown[i] {
            -1 => point.iter().all(|&value| value == 0.0) && depths[i] == 0.0,
            _ => (0..3).all(|axis| (point[axis] / w - want[axis]).abs() < 1e3 * tolerance),
        };
        assert!(is_right, "{point:?} at {i}, seed {seed}");
    }

    let mut noise = std::iter::repeat_with(|| rng.f64() - 0.5);
    let attributes = upload::<T, 3>(stream, [1, 60, channels], &mut noise)?;
    let upstream = upload::<T, 4>(stream, [views, height, width, channels], &mut noise)?;
    let image = stream.interpolate(&attributes, &triangles, &map, &weights)?;
    let (of_attributes, of_weights) = stream.interpolate_backward(
        &attributes,
        &triangles,
        &map,
        &weights,
        &upstream,
        is_deterministic,
    )?;
    // The image is linear in each input.
    let [loss, size] = dot(&download(stream, &image)?, &download(stream, &upstream)?);
    for [got, _] in [
        dot(&download(stream, &attributes)?, &download(stream, &of_attributes)?),
        dot(&download(stream, &weights)?, &download(stream, &of_weights)?),
    ] {
        assert!((got - loss).abs() <= tolerance * size, "{got} for {loss}, seed {seed}");
    }

    let of_depth = upload::<T, 3>(stream, shape, &mut noise)?;
    let gradient = stream.barycentrics_backward(
        &vertices,
        &triangles,
        &map,
        &of_weights,
        Some(of_depth.view()),
        is_deterministic,
    )?;
    let direction: Vec<_> = noise.take(points.len()).collect();
    let loss_at = |step: f64| -> Result<f64> {
        let moved = points.iter().zip(&direction).map(|(at, along)| at + step * along);
        let (weights, depth) = stream.barycentrics(
            &upload::<f64, 3>(stream, vertices.shape(), moved)?,
            &triangles,
            &map,
        )?;
        Ok(dot(&download(stream, &weights)?, &download(stream, &of_weights)?)[0]
            + dot(&download(stream, &depth)?, &download(stream, &of_depth)?)[0])
    };
    let (want, [got, size]) =
        ((loss_at(1e-7)? - loss_at(-1e-7)?) / 2e-7, dot(&download(stream, &gradient)?, &direction));
    assert!(
        (got - want).abs() <= (1e-5 + 10.0 * tolerance) * size,
        "{got} for {want}, seed {seed}"
    );

    let copy = stream.with_edge_gradients(&image, &vertices, &triangles, &map)?;
    assert_eq!(download(stream, &copy)?, download(stream, &image)?);
    let [one, other] = [false, true].map(|is_deterministic| {
        let gradient = stream.with_edge_gradients_backward(
            &image,
            &vertices,
            &triangles,
            &map,
            &upstream,
            is_deterministic,
        );
        dot(&download(stream, &gradient.unwrap()).unwrap(), &direction)
    });
    assert!((one[0] - other[0]).abs() <= tolerance * one[1], "{one:?} and {other:?}, seed {seed}");
    Ok(())
}

fn steps_and_gradients_agree(stream: &Stream) -> Result<()> {
    seeds(stream, 30).try_for_each(|seed| {
        check::<f32>(stream, seed, 1e-5)?;
        check::<f64>(stream, seed, 1e-10)
    })
}

/// Its vertices, triangles and triangle map. It covers 20 x 20 pixels.
fn square(stream: &Stream) -> Result<(Array<f32, 3>, Array<u16, 2>, Array<i32, 3>)> {
    let corners = [[20.5, 5.5, 0.0], [40.5, 5.5, 0.0], [40.5, 25.5, 0.0], [20.5, 25.5, 0.0]];
    let (vertices, triangles) = (
        stream.upload([1, 4, 3], corners.as_flattened())?,
        stream.upload([2, 3], &[0, 1, 2, 0, 2, 3])?,
    );
    let map = stream.rasterize(&vertices, &triangles, None, [30, 50])?.triangle;
    Ok((vertices, triangles, map))
}

fn a_square_grows_with_its_edges(stream: &Stream) -> Result<()> {
    let ((vertices, triangles, map), shape) = (square(stream)?, [1, 30, 50, 1]);
    let mask = upload(stream, shape, stream.download(&map)?.iter().map(|&at| f64::from(at >= 0)))?;
    let ones = upload(stream, shape, std::iter::repeat(1.0))?;
    let gradient =
        stream.with_edge_gradients_backward(&mask, &vertices, &triangles, &map, &ones, true)?;
    // A corner moves half of each of its sides. The pixels lie half a pixel inside those.
    let want = [[-10.0, -10.0, 0.0], [10.0, -10.0, 0.0], [10.0, 10.0, 0.0], [-10.0, 10.0, 0.0]];
    let got = stream.download(&gradient)?;
    assert!(got.iter().zip(want.as_flattened()).all(|(a, b)| (a - b).abs() <= 1.0), "{got:?}");
    Ok(())
}

fn bad_indices_and_shapes(stream: &Stream) -> Result<()> {
    let (vertices, triangles, map) = square(stream)?;
    stream.barycentrics(&vertices, triangles.view().slice(0, 0..1)?, &map)?;
    assert_fails(
        stream.wait(),
        "the triangle map holds 1, but there are 1 triangles, and the background is -1",
    );
    stream.barycentrics(vertices.view().slice(1, 0..3)?, &triangles, &map)?;
    assert_fails(stream.wait(), "triangle 1 has vertex index 3, but there are 3 vertices");
    assert_fails(
        stream.interpolate(&vertices, &triangles, &map, &stream.zeros([1, 30, 50, 2])?),
        "`weights` has shape [1, 30, 50, 2], but an image of the map has shape [1, 30, 50, 3]",
    );
    assert_fails(
        stream.barycentrics(&stream.zeros::<f32, 3>([2, 4, 3])?, &triangles, &map),
        "`vertices` has shape [2, 4, 3], but a list for each view of the map has shape [1, 4, 3]",
    );
    let (weights, _) = stream.barycentrics(&vertices, &triangles, &map)?;
    assert_eq!(download(stream, &weights)?.iter().sum::<f64>().round(), 400.0);
    Ok(())
}
