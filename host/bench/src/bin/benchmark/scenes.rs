//! The z-buffer's workloads. They write the triangle map and the depth.

use crate::data::Run;
use crate::meshes::Mesh;
use anyhow::{Result, ensure};
use inbounds::{Array, RasterViews, Stream, reference};
use serde::Serialize;
use std::f32::consts::TAU;
use std::path::Path;

/// Orthographic views of a mesh, which turns about the y axis by equal steps.
#[derive(Clone, Copy, Serialize)]
pub struct Scene {
    mesh: &'static Mesh,
    views: usize,
    side: usize,
    /// The part of the half width at which the mesh's 1 lies.
    fill: f32,
    /// Whether peers.py times the plain kernel, which takes seconds over huge triangles.
    has_baseline: bool,
}

pub fn standard(folder: Option<&Path>) -> Result<Vec<(String, Scene)>> {
    let keep = |mesh: Mesh| &*Box::leak(Box::new(mesh));
    let given_or_torus = |name: &str, [around, across]: [i32; 2]| -> Result<(String, &Mesh)> {
        Ok(match folder {
            Some(folder) => {
                (name.to_owned(), keep(Mesh::read(&folder.join(format!("{name}.obj")))?))
            }
            None => (format!("torus for {name}"), keep(Mesh::torus(around, across))),
        })
    };
    let (koala, spot) = (given_or_torus("koala", [289, 173])?, given_or_torus("spot", [61, 48])?);
    let made = |name: &str, mesh| (name.to_owned(), keep(mesh));
    let mut all = Vec::new();
    let mut add =
        |(name, mesh): &(String, &'static Mesh), fill, has_baseline, images: &[(usize, usize)]| {
            for &(views, side) in images {
                let scene = Scene { mesh, views, side, fill, has_baseline };
                all.push((format!("z-buffer {name}, {views} x {side}"), scene));
            }
        };
    add(&koala, 0.98, true, &[(1, 224), (64, 224), (1, 708), (1, 2048), (1, 6476), (8, 1024)]);
    add(&spot, 0.98, true, &[(16, 1024), (1, 224), (64, 224)]);
    add(&(format!("small {}", koala.0), koala.1), 0.1, true, &[(1, 2048)]);
    add(&made("two triangles", Mesh::square(1.01)), 1.0, false, &[(1, 4096)]);
    add(&made("two far triangles", Mesh::square(1e6)), 1.0, false, &[(1, 4096)]);
    add(&made("torus of 10^5", Mesh::torus(250, 200)), 0.98, true, &[(1, 224), (1, 2048)]);
    add(&made("torus of 10^6", Mesh::torus(1000, 500)), 0.98, true, &[(1, 224), (1, 2048)]);
    add(&made("fan of 10^4", Mesh::fan(10_000)), 0.98, true, &[(1, 512)]);
    add(&made("soup of 10^5", Mesh::soup(100_000, 0.05)), 0.98, true, &[(1, 224), (1, 1024)]);
    add(&made("coarse soup of 10^5", Mesh::soup(100_000, 0.3)), 0.98, true, &[(1, 224)]);
    Ok(all)
}

impl Scene {
    pub fn bytes(self) -> usize {
        12 * self.mesh.triangles.len()
            + self.views * (12 * self.mesh.points.len() + 8 * self.side * self.side)
    }

    fn vertices(self, view: usize) -> Vec<[f32; 3]> {
        let (half, (sin, cos)) =
            (self.side as f32 / 2.0, (view as f32 / self.views as f32 * TAU).sin_cos());
        let scale = self.fill * half;
        let place = |&[x, y, z]: &[f32; 3]| {
            [half + scale * (cos * x + sin * z), half - scale * y, scale * (sin * x - cos * z)]
        };
        self.mesh.points.iter().map(place).collect()
    }
}

pub fn verified(stream: &Stream, scene: Scene) -> Result<Run> {
    let Scene { mesh, views, side, .. } = scene;
    let each_view: Vec<_> = (0..views).map(|view| scene.vertices(view)).collect();
    let vertices =
        stream.upload([views, mesh.points.len(), 3], each_view.concat().as_flattened())?;
    let triangles = stream.upload([mesh.triangles.len(), 3], mesh.triangles.as_flattened())?;
    let (shape, pixels) = ([views, side, side], side * side);
    let mut triangle = stream.upload(shape, &vec![i32::MIN; views * pixels])?;
    let mut depth = stream.upload(shape, &vec![f32::NAN; views * pixels])?;
    let run = move |stream: &Stream, triangle: &mut Array<i32, 3>, depth: &mut Array<f32, 3>| {
        stream.rasterize_into(
            &vertices,
            &triangles,
            None,
            [side; 2],
            RasterViews::new(triangle).depth(depth),
        )
    };
    run(stream, &mut triangle, &mut depth)?;

    let (got_triangles, got_depths) = (stream.download(&triangle)?, stream.download(&depth)?);
    for view in [0, views - 1].into_iter().take(views) {
        let want = reference::rasterize(&each_view[view], &mesh.triangles, [side; 2])?;
        let got = got_triangles[view * pixels..].iter().zip(&got_depths[view * pixels..]);
        let differs = |&((&triangle, &depth), &want): &((&i32, &f32), &(i32, f64))| {
            triangle != want.0
                || !(f64::from(depth) == want.1 || (f64::from(depth) - want.1).abs() < 1e-3)
        };
        let wrong = got.zip(&want).filter(differs).count();
        ensure!(wrong == 0, "{wrong} pixels of view {view} differ from the reference");
    }
    ensure!(got_depths.iter().all(|depth| !depth.is_nan()), "an output was not written");
    Ok(Box::new(move |stream| run(stream, &mut triangle, &mut depth)))
}
