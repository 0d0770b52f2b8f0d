//! Meshes for the z-buffer's tests, and the comparison with the reference.

use anyhow::Result;
use fastrand::Rng;
use inbounds::{RasterArrays, Rasterization, Stream, reference};
use std::fmt::Debug;

pub type Point = [f32; 3];

/// A batch of views of one list of triangles.
#[derive(Clone, Default)]
pub struct Scene {
    pub views: Vec<Vec<Point>>,
    pub triangles: Vec<[i32; 3]>,
    /// By view.
    pub visible: Option<Vec<Vec<u8>>>,
}

impl Scene {
    /// One view of triangles that share no vertex.
    pub fn of(triangles: &[[Point; 3]]) -> Self {
        let indices = (0..triangles.len() as i32).map(|i| [3 * i, 3 * i + 1, 3 * i + 2]);
        Self { views: vec![triangles.concat()], triangles: indices.collect(), visible: None }
    }

    pub fn draw(
        &self,
        stream: &Stream,
        how: impl Into<Rasterization>,
    ) -> inbounds::Result<RasterArrays> {
        let (views, count) = (self.views.len(), self.triangles.len());
        let vertices =
            stream.upload([views, self.views[0].len(), 3], self.views.concat().as_flattened())?;
        let triangles = stream.upload([count, 3], self.triangles.as_flattened())?;
        let visible = self
            .visible
            .as_ref()
            .map(|flags| stream.upload([views, count], &flags.concat()))
            .transpose()?;
        stream.rasterize(&vertices, &triangles, visible.as_ref().map(|flags| flags.view()), how)
    }

    pub fn map(
        &self,
        stream: &Stream,
        how: impl Into<Rasterization>,
    ) -> inbounds::Result<Vec<i32>> {
        stream.download(&self.draw(stream, how)?.triangle)
    }

    pub fn expected(&self, how: Rasterization) -> Result<Vec<(i32, f64)>> {
        let mut pixels = Vec::new();
        for (view, vertices) in self.views.iter().enumerate() {
            let mut triangles = self.triangles.clone();
            for (index, corners) in triangles.iter_mut().enumerate() {
                if self.visible.as_ref().is_some_and(|flags| flags[view][index] == 0) {
                    *corners = [0; 3];
                }
            }
            pixels.extend(reference::rasterize(vertices, &triangles, how)?);
        }
        Ok(pixels)
    }

    /// Every `z` is at most 1 in size. Returns the triangle map.
    pub fn check(
        &self,
        stream: &Stream,
        how: impl Into<Rasterization>,
        case: impl Debug,
    ) -> Result<Vec<i32>> {
        let how = how.into();
        let (got, want) = (self.draw(stream, how)?, self.expected(how)?);
        let (triangles, depths, mask) = (
            stream.download(&got.triangle)?,
            stream.download(&got.depth)?,
            stream.download(&got.mask)?,
        );
        assert_eq!(triangles.len(), want.len(), "{case:?}");
        for (i, &(triangle, depth)) in want.iter().enumerate() {
            let got = (triangles[i], mask[i], f64::from(depths[i]));
            let is_close = got.2 == depth || (got.2 - depth).abs() <= 1e-7;
            assert!(
                got.0 == triangle && got.1 == u8::from(triangle >= 0) && is_close,
                "at {i}: {got:?}, expected {triangle} at {depth}, for {case:?} and {how:?}"
            );
        }
        Ok(triangles)
    }
}

/// Up to `reach` from `centre`. One in three lies on a sample, or halfway between two subpixels.
pub fn point_near(rng: &mut Rng, centre: [f32; 2], reach: f32) -> Point {
    let grid = rng.u8(..6);
    let [x, y] = centre.map(|at| at + reach * (2.0 * rng.f32() - 1.0)).map(|at| match grid {
        0 => at.round(),
        1 => (at * 512.0).round() / 512.0,
        _ => at,
    });
    [x, y, 2.0 * rng.f32() - 1.0]
}

/// Triangles in and around an image, whose sizes are drawn from `reaches`.
pub fn soup(
    rng: &mut Rng,
    [views, height, width]: [usize; 3],
    count: usize,
    reaches: &[f32],
) -> Scene {
    let view = |_| {
        let triangle = |_| {
            let centre = [width, height].map(|side| (side + 4) as f32 * rng.f32() - 2.0);
            let reach = reaches[rng.usize(..reaches.len())];
            [(); 3].map(|()| point_near(rng, centre, reach))
        };
        (0..count).flat_map(triangle).collect()
    };
    Scene { views: (0..views).map(view).collect(), ..Scene::of(&vec![[[0.0; 3]; 3]; count]) }
}

/// A grid of `cells` x `cells` shaken squares, each cut along a random diagonal and wound either way,
/// that covers the image. Its border lies `margin` pixels outside.
pub fn tiling(rng: &mut Rng, size: [usize; 2], cells: usize, margin: f32) -> Scene {
    let coordinate = |rng: &mut Rng, i: usize, side: usize| {
        let step = side as f32 / cells as f32;
        // Less than a quarter of a step keeps every square convex.
        let shaken = step * (i as f32 + 0.2 * (2.0 * rng.f32() - 1.0));
        let is_on_sample = rng.bool() && (shaken.round() - step * i as f32).abs() < 0.2 * step;
        match i {
            0 => -margin,
            _ if i == cells => side as f32 + margin,
            _ if is_on_sample => shaken.round(),
            _ => shaken,
        }
    };
    let mut vertices = Vec::new();
    for row in 0..=cells {
        for column in 0..=cells {
            vertices.push([coordinate(rng, column, size[1]), coordinate(rng, row, size[0]), 0.0]);
        }
    }
    let mut triangles = Vec::new();
    for (row, column) in (0..cells).flat_map(|row| (0..cells).map(move |column| (row, column))) {
        let mut around = [[0, 0], [0, 1], [1, 1], [1, 0]]
            .map(|[down, across]| ((row + down) * (cells + 1) + column + across) as i32);
        around.rotate_left(rng.usize(..2));
        for mut half in [[around[0], around[1], around[2]], [around[0], around[2], around[3]]] {
            rng.shuffle(&mut half);
            triangles.push(half);
        }
    }
    Scene { views: vec![vertices], triangles, visible: None }
}
