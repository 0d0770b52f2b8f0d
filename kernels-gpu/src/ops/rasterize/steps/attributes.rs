//! Mixes the attributes of each pixel's vertices by its weights, and gives the gradients of both.

use super::super::index::Corners;
use super::sample::{Number, dot};
use super::spread::{Spreader, VALUES};
use super::sums::{Adding, Sums};
use super::tile::{
    Frame, HEIGHT, OWN, PIXELS, Shown, THREADS, Tile, Triples, WIDTH, any_covered, is_covered,
    number_of, own_pixels,
};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Grid, InputGrids, OutputGrids, Read, from_fn};

/// Puts what the thread's pixels show, and their weights, in shared memory.
#[inline_all]
fn stage<T: Number>(
    thread: Thread,
    tile: Tile,
    weights: InputGrids<T, 3>,
    (all_shown, staged): (Shared<Shown, PIXELS>, Triples<T>),
) -> [Shown; OWN] {
    let pixels = own_pixels(thread);
    let shown = tile.stage(thread, all_shown);
    let own: [[T; 3]; OWN] =
        from_fn(|i| from_fn(|k| tile.read(weights, (pixels[i], k as i32), is_covered(shown[i]))));
    (0..OWN).for_each(|i| staged.write(thread, pixels[i], own[i]));
    shown
}

#[inline_all]
fn of_vertices<T: Number>(attributes: Grid<T, 2, Read>, shown: Shown, channel: i32) -> [T; 3] {
    from_fn(|corner| attributes.place([shown[corner], channel]).read_or_zero())
}

/// The rows of `image` are pixel after pixel.
#[kernel(for T in [f32, f64])]
pub fn mix_attributes<T: Number>(
    block: &mut Block<THREADS>,
    frame: Frame,
    map: InputGrids<i32, 2>,
    corners: InputGrids<Corners, 1>,
    attributes: InputGrids<T, 2>,
    weights: InputGrids<T, 3>,
    image: OutputGrids<T, 2>,
    shown: Shared<Shown, PIXELS>,
    staged: Shared<T, { 3 * PIXELS }>,
) {
    block.keep_loops_rolled();
    let (tile, staged) = (Tile::numbered(block.index(), frame, map, corners), Triples(staged));
    let has_work = block.any(|thread| {
        let own = stage(thread, tile, weights, (shown, staged));
        any_covered(own)
    });
    block.phase(|thread| {
        if !has_work {
            return tile.fill(thread, image, |_, _| T::zeroed());
        }
        tile.fill(thread, image, |pixel, channel| {
            let shown = shown.read(thread, number_of(pixel));
            dot(staged.read(thread, pixel), of_vertices(attributes.at(tile.view), shown, channel))
        });
    });
}

/// The rows of `of_weights` are pixel after pixel. It is empty where it is not wanted, and so are all three
/// arrays of the attributes' gradient.
#[kernel(for T in [f32, f64])]
pub fn gradients_of_mixing<T: Number>(
    block: &mut Block<THREADS>,
    frame: Frame,
    map: InputGrids<i32, 2>,
    corners: InputGrids<Corners, 1>,
    attributes: InputGrids<T, 2>,
    given_weights: InputGrids<T, 3>,
    upstream: InputGrids<T, 3>,
    of_weights: OutputGrids<T, 2>,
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
    let (slopes, channels) = (Triples(values.window(0)), frame.channels.get());
    let has_work = block.any(|thread| {
        let (pixels, own) =
            (own_pixels(thread), stage(thread, tile, given_weights, (shown, weights)));
        let has_work = any_covered(own);
        if of_weights.count() != 0 {
            let mut sums = [[T::zeroed(); 3]; OWN];
            for channel in 0..if has_work { channels as i32 } else { 0 } {
                sums = from_fn(|i| {
                    let value = tile.read(upstream, (pixels[i], channel), is_covered(own[i]));
                    let mixed = of_vertices(attributes.at(tile.view), own[i], channel);
                    from_fn(|k| mixed[k].mul_add(value, sums[i][k]))
                });
            }
            (0..OWN).for_each(|i| slopes.write(thread, pixels[i], sums[i]));
        }
        has_work
    });
    if of_weights.count() != 0 {
        block.phase(|thread| tile.store(thread, slopes, of_weights));
    }
    let sums = Sums::new(tile, adding, (gradient, sizes, integers));
    let (spreader, mut first) = (Spreader { tile, sums, shown, weights, values }, 0);
    while has_work & (gradient.len() + sizes.len() != 0) & (first < WIDTH as u32 * channels) {
        spreader.round(block, first, |thread, [column, channel]| {
            let ([column, row], mut own) = (tile.in_image([column, 0]), [T::zeroed(); HEIGHT]);
            upstream.at(tile.view).walk(
                [row, column, channel],
                [Some(1), None, None],
                HEIGHT as u8,
                |row, place| own[row] = place.read_or_zero(),
            );
            (0..HEIGHT)
                .for_each(|row| values.write(thread, row * THREADS + thread.index(), own[row]));
        });
        first += THREADS as u32;
    }
}
