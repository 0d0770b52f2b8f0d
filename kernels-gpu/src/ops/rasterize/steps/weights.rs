//! Each pixel's weights and depth, and the gradient of the vertices through them.

use super::super::index::Corners;
use super::sample::{Number, Sample, points};
use super::spread::{Spreader, VALUES};
use super::sums::{Adding, Sums};
use super::tile::{
    Frame, PIXELS, Shown, THREADS, Tile, Triples, any_covered, each_own, is_covered,
};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids, from_fn};

/// The rows of `weights` are pixel after pixel.
#[kernel(for T in [f32, f64], min_blocks = if size_of::<T>() == 4 { 8 } else { 3 })]
pub fn find_weights<T: Number>(
    block: &mut Block<THREADS>,
    frame: Frame,
    map: InputGrids<i32, 2>,
    corners: InputGrids<Corners, 1>,
    vertices: InputGrids<T, 2>,
    weights: OutputGrids<T, 2>,
    depth: OutputGrids<T, 2>,
    shown: Shared<Shown, PIXELS>,
    staged: Shared<T, { 3 * PIXELS }>,
) {
    block.keep_loops_rolled();
    let (tile, staged) = (Tile::numbered(block.index(), frame, map, corners), Triples(staged));
    let (vertices, depth) = (vertices.at(tile.view), depth.at(tile.view));
    block.phase(|thread| {
        tile.stage(thread, shown);
        each_own(thread, shown, |pixel, shown| {
            let ([column, row], mut found) =
                (tile.in_image(pixel), ([T::zeroed(); 3], T::zeroed()));
            if is_covered(shown) {
                let sample = Sample::new(points(vertices, shown), [column, row]);
                found = (sample.weights, sample.depth);
            }
            staged.write(thread, pixel, found.0);
            depth.place([row, column]).write_clipped(thread, found.1);
        })
    });
    block.phase(|thread| tile.store(thread, staged, weights));
}

/// `of_depth` has one channel.
#[kernel(for T in [f32, f64], min_blocks = if size_of::<T>() == 4 { 8 } else { 3 })]
pub fn gradient_through_weights<T: Number>(
    block: &mut Block<THREADS>,
    frame: Frame,
    map: InputGrids<i32, 2>,
    corners: InputGrids<Corners, 1>,
    vertices: InputGrids<T, 2>,
    of_weights: InputGrids<T, 3>,
    of_depth: InputGrids<T, 3>,
    adding: Adding,
    gradient: InOut<T, 1>,
    sizes: InOut<u32, 1>,
    integers: InOut<i64, 1>,
    shown: Shared<Shown, PIXELS>,
    weights: Shared<T, { 3 * PIXELS }>,
    values: Shared<T, VALUES>,
) {
    block.keep_loops_rolled();
    let (tile, weights) = (Tile::numbered(block.index(), frame, map, corners), Triples(weights));
    let has_work = block.any(|thread| {
        let channels = frame.channels.get();
        if !any_covered(tile.stage(thread, shown)) {
            return false;
        }
        each_own(thread, shown, |pixel @ [column, row], shown| {
            if !is_covered(shown) {
                return;
            }
            let read = |images, k: usize| tile.read(images, (pixel, k as i32), true);
            let upstream = (from_fn(|k| read(of_weights, k)), read(of_depth, 0));
            let sample = Sample::new(points(vertices.at(tile.view), shown), tile.in_image(pixel));
            let gradient = sample.gradient(upstream.0, upstream.1);
            let own = values.window::<4>(row as u32 * THREADS as u32 + column as u32 * channels);
            weights.write(thread, pixel, sample.weights);
            (0..4).for_each(|k| {
                own.as_slice().write_if(thread, k, gradient[k], (k < 3) | (channels > 3))
            });
        });
        true
    });
    if has_work {
        let sums = Sums::new(tile, adding, (gradient, sizes, integers));
        Spreader { tile, sums, shown, weights, values }.round(block, 0, |_, _| ());
    }
}
