//! Draws a mesh: `cargo run --release --example silhouette -- mesh.obj mask.png shaded.png`.

mod obj;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use image::{GrayImage, Luma, Rgb, RgbImage};
use obj::{Mesh, Point};
use std::array::from_fn;
use std::fs;
use std::path::PathBuf;

/// Writes the mask of an OBJ mesh and a shaded picture of it, seen along its z axis with y up.
#[derive(Parser)]
struct Options {
    mesh: PathBuf,
    mask: PathBuf,
    shaded: PathBuf,
    /// The side of the pictures, in pixels.
    #[arg(long, default_value_t = 512, value_parser = clap::value_parser!(u32).range(1..=32_768))]
    size: u32,
    /// Turn the mesh about its y axis by this many degrees.
    #[arg(long, default_value_t = 0.0, allow_hyphen_values = true)]
    turn: f64,
}

/// The part of the picture's side that the mesh spans.
const FILL: f64 = 0.94;
/// Towards the light, which is above the viewer's left shoulder. Rows run down, and depth away.
const LIGHT: [f64; 3] = [-0.36, -0.48, -0.8];
const CLAY: [f64; 3] = [235.0, 190.0, 150.0];
const PAPER: Rgb<u8> = Rgb([255; 3]);

/// The points in pixels, centred, with depth on the same scale.
fn placed(points: &[Point], size: u32, degrees: f64) -> Vec<Point> {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let turn = |[x, y, z]: [f64; 3]| [cos * x + sin * z, -y, sin * x - cos * z];
    let turned: Vec<_> = points.iter().map(|point| turn(point.map(f64::from))).collect();
    let finite = || turned.iter().filter(|point| point.iter().all(|at| at.is_finite()));
    let ranges: [_; 3] = from_fn(|axis| {
        finite().fold((f64::MAX, f64::MIN), |(low, high), point| {
            (low.min(point[axis]), high.max(point[axis]))
        })
    });
    let scale = FILL * f64::from(size) / (ranges[0].1 - ranges[0].0).max(ranges[1].1 - ranges[1].0);
    let place = |at: f64, (low, high): (f64, f64)| {
        (at - (low + high) / 2.0) * scale + f64::from(size - 1) / 2.0
    };
    turned.iter().map(|point| from_fn(|axis| place(point[axis], ranges[axis]) as f32)).collect()
}

/// Whichever side of the triangle faces the viewer is lit.
fn shade(corners: [Point; 3]) -> Rgb<u8> {
    let normal @ [x, y, z] = obj::normal(&corners);
    let towards_light: f64 = (0..3).map(|axis| normal[axis] * LIGHT[axis]).sum();
    let lit = (-z.signum() * towards_light / x.hypot(y).hypot(z)).max(0.0);
    Rgb(CLAY.map(|level| (level * (0.25 + 0.75 * lit)) as u8))
}

fn pictures(mesh: &Mesh, size: u32, degrees: f64) -> Result<(GrayImage, RgbImage)> {
    let points = placed(&mesh.points, size, degrees);
    let raster = inbounds::rasterize(&points, &mesh.triangles, [size as usize; 2])?;
    let at = |x: u32, y: u32| y as usize * size as usize + x as usize;
    let mask = GrayImage::from_fn(size, size, |x, y| Luma([255 * raster.mask[at(x, y)]]));
    let shaded =
        RgbImage::from_fn(size, size, |x, y| match usize::try_from(raster.triangle[at(x, y)]) {
            Ok(triangle) => shade(mesh.triangles[triangle].map(|corner| points[corner as usize])),
            Err(_) => PAPER,
        });
    Ok((mask, shaded))
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(options.turn.is_finite(), "--turn must be a finite number");
    ensure!(options.mask != options.shaded, "the mask and the picture need a file each");
    let read = || obj::parse(&fs::read(&options.mesh)?);
    let mesh = read().with_context(|| format!("cannot read {}", options.mesh.display()))?;
    let (mask, shaded) = pictures(&mesh, options.size, options.turn)?;
    mask.save(&options.mask).with_context(|| format!("cannot write {}", options.mask.display()))?;
    shaded
        .save(&options.shaded)
        .with_context(|| format!("cannot write {}", options.shaded.display()))?;
    let covered = mask.iter().filter(|&&level| level > 0).count();
    println!("{} triangles cover {covered} of {} pixels", mesh.triangles.len(), mask.len());
    Ok(())
}
