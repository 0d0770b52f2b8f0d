//! The z-buffer on homogeneous vertices, with every kernel that a plan can choose.

use crate::scenes::{Scene, soup};
use crate::support::{assert_fails, seeds};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Nearest, Rasterization, Stream};
use std::array::from_fn;

register!(All: a_room_is_seen_whole_from_inside, a_range_of_depths, each_view_has_its_own_triangles);

/// The walls of the cube from -1 to 1, each of `cells` x `cells` squares. Equal points are equal floats.
fn room(cells: usize) -> Vec<[f64; 3]> {
    let (mut points, at) = (Vec::new(), |i: usize| 2.0 * i as f64 / cells as f64 - 1.0);
    for (wall, cell) in (0..6).flat_map(|wall| (0..cells * cells).map(move |cell| (wall, cell))) {
        for [i, j] in [[0, 0], [1, 0], [0, 1], [1, 0], [1, 1], [0, 1]] {
            let mut point = [at(wall % 2 * cells), at(cell / cells + i), at(cell % cells + j)];
            point.rotate_left(wall / 2);
            points.push(point);
        }
    }
    points
}

/// A pinhole in the room, which looks through the middle of a square image.
struct Camera {
    place: [f64; 3],
    axes: [[f64; 3]; 3],
    focal: f64,
    middle: f64,
}

fn dot(one: [f64; 3], other: [f64; 3]) -> f64 {
    (0..3).map(|i| one[i] * other[i]).sum()
}

impl Camera {
    fn random(rng: &mut Rng, side: usize) -> Self {
        let [place, normal]: [[f64; 3]; 2] = from_fn(|_| from_fn(|_| 1.9 * rng.f64() - 0.95));
        let mirrored = |i, j| f64::from(i == j) - 2.0 * normal[i] * normal[j] / dot(normal, normal);
        let (axes, middle) = (from_fn(|i| from_fn(|j| mirrored(i, j))), side as f64 / 2.0);
        Self { place, axes, focal: middle * (0.2 + rng.f64()), middle }
    }

    /// Its depth is -1/z.
    fn vertex(&self, point: [f64; 3]) -> [f32; 4] {
        let [x, y, z] = self.axes.map(|axis| dot(axis, from_fn(|i| point[i] - self.place[i])));
        let Self { focal, middle, .. } = self;
        [focal * x + middle * z, focal * y + middle * z, -1.0, z].map(|value| value as f32)
    }

    fn depth_of_wall(&self, pixel: [usize; 2]) -> f64 {
        let [x, y] = pixel.map(|at| (at as f64 - self.middle) / self.focal);
        let nearness = |i: usize| {
            let along = dot([x, y, 1.0], self.axes.map(|axis| axis[i]));
            along / (along.signum() - self.place[i])
        };
        -(0..3).map(nearness).fold(0.0, f64::max)
    }
}

fn a_room_is_seen_whole_from_inside(stream: &Stream) -> Result<()> {
    let small = seeds(stream, 40).map(|seed| (seed, [1, 2, 9][seed as usize % 3], 1, 70));
    for (seed, cells, views, side) in small.chain([(40, 12, 2, 40), (41, 7, 512, 16)]) {
        let (rng, points) = (&mut Rng::with_seed(seed), room(cells));
        let cameras: Vec<_> = (0..views).map(|_| Camera::random(rng, side)).collect();
        let vertices: Vec<_> =
            cameras.iter().flat_map(|own| points.iter().flat_map(|&at| own.vertex(at))).collect();
        let indices: Vec<u32> = (0..points.len() as u32).collect();
        let images = stream.rasterize(
            &stream.upload([views, points.len(), 4], &vertices)?,
            &stream.upload([points.len() / 3, 3], &indices)?,
            None,
            Rasterization::new([side; 2]).barycentrics(true),
        )?;
        let (map, weights) =
            (stream.download(&images.triangle)?, stream.download(&images.barycentrics.unwrap())?);
        for (i, depth) in stream.download(&images.depth)?.into_iter().enumerate() {
            let (view, pixel) = (i / side / side, [i % side, i / side % side]);
            let want = cameras[view].depth_of_wall(pixel);
            assert!(
                (f64::from(depth) / want - 1.0).abs() < 0.03,
                "{depth} for {want} at {i}, seed {seed}"
            );
            let corners = &vertices[4 * (view * points.len() + 3 * map[i] as usize)..];
            let mixed = |axis: usize| {
                (0..3).map(|k| weights[3 * i + k] * corners[4 * k + axis]).sum::<f32>()
            };
            let is_on_ray =
                |axis: usize| (mixed(axis) / mixed(3) - pixel[axis] as f32).abs() < 0.01;
            assert!(is_on_ray(0) && is_on_ray(1), "the weights at {i}, seed {seed}");
        }
    }
    Ok(())
}

fn a_range_of_depths(stream: &Stream) -> Result<()> {
    for seed in seeds(stream, 30) {
        let rng = &mut Rng::with_seed(seed);
        let scene = soup(rng, [1, 40, 50], 1 << (seed % 11), &[1.5, 8.0, 40.0, 3000.0]);
        let how = Rasterization::new([40, 50]).depth_range(rng.f32() - 0.5, rng.f32() - 0.5);
        scene.check(stream, how.nearest([Nearest::Min, Nearest::Max][seed as usize % 2]), seed)?;
    }
    assert_fails(
        Scene::of(&[]).draw(stream, Rasterization::new([1, 1]).depth_range(0.0, f32::NAN)),
        "`depth_range` is (0, NaN), but must be two numbers",
    );
    Ok(())
}

fn each_view_has_its_own_triangles(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(0);
    let mut scene = soup(rng, [1, 30, 30], 300, &[1.5, 8.0, 100.0]);
    let (vertices, mut lists, mut want) =
        (stream.upload([1, 900, 3], scene.views[0].as_flattened())?, Vec::new(), Vec::new());
    for _ in 0..3 {
        rng.shuffle(&mut scene.triangles);
        lists.extend_from_slice(scene.triangles.as_flattened());
        want.extend(scene.map(stream, [30, 30])?);
    }
    let triangles = stream.upload([3, 300, 3], &lists)?;
    let got = stream.rasterize(&vertices, &triangles, None, [30, 30])?;
    assert_eq!(stream.download(&got.triangle)?, want);
    assert_fails(
        stream.rasterize(&stream.zeros([2, 900, 3])?, triangles.view(), None, [30, 30]),
        "`triangles` has shape [3, 300, 3], but a list for each view has shape [2, 300, 3]",
    );
    Ok(())
}
