//! The meshes of the z-buffer's workloads.

use anyhow::{Context, Result};
use serde::Serialize;
use std::array::from_fn;
use std::f32::consts::TAU;
use std::path::Path;

/// A scene maps -1 and 1 to the edges of its image.
#[derive(Serialize)]
pub struct Mesh {
    pub points: Vec<[f32; 3]>,
    pub triangles: Vec<[i32; 3]>,
}

impl Mesh {
    pub fn read(path: &Path) -> Result<Self> {
        let options = tobj::LoadOptions { triangulate: true, ..Default::default() };
        let (models, _) = tobj::load_obj(path, &options)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut whole = Self { points: Vec::new(), triangles: Vec::new() };
        for tobj::Model { mesh, .. } in models {
            let first = whole.points.len() as i32;
            whole.triangles.extend(
                mesh.indices.as_chunks().0.iter().map(|corners| corners.map(|i| first + i as i32)),
            );
            whole.points.extend(mesh.positions.as_chunks().0);
        }
        Ok(whole.fitted())
    }

    /// A ring with ripples, of `2 * around * across` triangles.
    pub fn torus(around: i32, across: i32) -> Self {
        let cells = || (0..around).flat_map(|i| (0..across).map(move |j| (i, j)));
        let point = |(i, j)| {
            let [u, v] = [i as f32 / around as f32 * TAU, j as f32 / across as f32 * TAU];
            let tube = 0.3 + 0.05 * (5.0 * u).sin();
            let reach = 1.0 + tube * v.cos();
            [reach * u.cos(), reach * u.sin(), tube * v.sin()]
        };
        let at = |i: i32, j: i32| i % around * across + j % across;
        let halves = |(i, j)| {
            [[at(i, j), at(i + 1, j), at(i, j + 1)], [at(i + 1, j), at(i + 1, j + 1), at(i, j + 1)]]
        };
        Self { points: cells().map(point).collect(), triangles: cells().flat_map(halves).collect() }
            .fitted()
    }

    /// Two triangles that reach this many times as far as the image's edges.
    pub fn square(reach: f32) -> Self {
        let corners = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.25], [1.0, 1.0, 1.0], [-1.0, 1.0, 0.5]];
        let points = corners.map(|[x, y, z]| [reach * x, reach * y, z]).into();
        Self { points, triangles: vec![[0, 1, 2], [0, 2, 3]] }
    }

    /// A cone of slivers, each of which reaches from the centre to the rim.
    pub fn fan(slivers: i32) -> Self {
        let rim = (0..slivers)
            .map(|i| (i as f32 / slivers as f32 * TAU).sin_cos())
            .map(|(y, x)| [x, y, 0.0]);
        let triangles = (0..slivers).map(|i| [slivers, i, (i + 1) % slivers]).collect();
        Self { points: rim.chain([[0.0, 0.0, 1.0]]).collect(), triangles }
    }

    /// Separate triangles of about this size, scattered in front of each other.
    pub fn soup(count: i32, size: f32) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut near =
            |centre: [f32; 3], reach: f32| centre.map(|at| at + reach * (2.0 * rng.f32() - 1.0));
        let mut points = Vec::new();
        for _ in 0..count {
            let centre = near([0.0; 3], 1.0);
            points.extend([(); 3].map(|()| near(centre, size)));
        }
        Self {
            points,
            triangles: (0..count).map(|i| from_fn(|corner| 3 * i + corner as i32)).collect(),
        }
    }

    /// Centred on its bounding box, with its farthest point at a distance of 1.
    fn fitted(mut self) -> Self {
        let centre: [f32; 3] = from_fn(|axis| {
            let along = || self.points.iter().map(|point| point[axis]);
            (along().fold(f32::MAX, f32::min) + along().fold(f32::MIN, f32::max)) / 2.0
        });
        let from_centre =
            |point: &[f32; 3]| -> [f32; 3] { from_fn(|axis| point[axis] - centre[axis]) };
        let radius = self
            .points
            .iter()
            .map(from_centre)
            .map(|[x, y, z]| x.hypot(y).hypot(z))
            .fold(0.0, f32::max);
        self.points.iter_mut().for_each(|point| *point = from_centre(point).map(|at| at / radius));
        self
    }
}
