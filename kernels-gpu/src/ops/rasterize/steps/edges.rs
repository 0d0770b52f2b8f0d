//! The gradient of the vertices through the boundaries between pixels, after Pidhorskyi et al., "Rasterized Edge
//! Gradients: Handling Discontinuities Differentiably", ECCV 2024.
//!
//! A pixel finds the neighbours that are background, or whose centres lie in its own triangle and so hide it.
//! These are few, so the block queues them and then gives each a thread.

use super::super::index::Corners;
use super::super::triangle::SUBPIXELS;
use super::sample::{Number, Sample, covers, is_well_inside, points};
use super::sums::{Adding, Sums};
use super::tile::{
    Frame, OWN, PIXELS, Shown, THREADS, Tile, WIDTH, any_covered, each_own, is_covered, number_of,
    own_pixels,
};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{InputGrids, OutputGrids, from_fn};

const SIDES: usize = 4;

/// From a pixel to a neighbour.
#[inline(always)]
fn step_to(side: usize) -> [i32; 2] {
    let sign = 1 - (side & 2) as i32;
    if side & 1 == 0 { [sign, 0] } else { [0, sign] }
}

#[inline(always)]
fn beside(pixel: [i32; 2], side: usize) -> [i32; 2] {
    [pixel[0] + step_to(side)[0], pixel[1] + step_to(side)[1]]
}

/// Copies the image, and checks the indices. The rows of `copy` are pixel after pixel.
#[kernel(for T in [f32, f64])]
pub fn copy_image<T: Number>(
    block: &mut Block<THREADS>,
    frame: Frame,
    map: InputGrids<i32, 2>,
    corners: InputGrids<Corners, 1>,
    image: InputGrids<T, 3>,
    copy: OutputGrids<T, 2>,
) {
    let tile = Tile::numbered(block.index(), frame, map, corners);
    block.phase(|thread| {
        tile.fill(thread, copy, |pixel, channel| tile.read(image, (pixel, channel), true));
        tile.shown(own_pixels(thread));
    });
}

/// `queue` holds a pixel's number times four, plus the side.
#[kernel(for T in [f32, f64], min_blocks = if size_of::<T>() == 4 { 6 } else { 3 })]
pub fn gradient_through_edges<T: Number>(
    block: &mut Block<THREADS>,
    frame: Frame,
    map: InputGrids<i32, 2>,
    corners: InputGrids<Corners, 1>,
    vertices: InputGrids<T, 2>,
    image: InputGrids<T, 3>,
    upstream: InputGrids<T, 3>,
    adding: Adding,
    gradient: InOut<T, 1>,
    sizes: InOut<u32, 1>,
    integers: InOut<i64, 1>,
    shown: Shared<Shown, PIXELS>,
    queue: Shared<u16, { SIDES * PIXELS }>,
    queued: Shared<u32, 1>,
) {
    block.keep_loops_rolled();
    let tile = Tile::numbered(block.index(), frame, map, corners);
    block.phase(|thread| {
        if thread.index() == 0 {
            queued.write(thread, 0, 0);
        }
    });
    block.phase(|thread| {
        let (mut sides, first) = (boundaries(thread, tile, vertices, shown), own_pixels(thread)[0]);
        if sides != 0 {
            let mut place = queued.atomic_add(thread, 0, sides.count_ones());
            while sides != 0 {
                let bit = sides.trailing_zeros() as usize;
                let number = number_of([first[0], first[1] + (bit / SIDES) as i32]);
                queue.write(thread, place, (number * SIDES + bit % SIDES) as u16);
                (sides, place) = (sides & (sides - 1), place + 1);
            }
        }
    });
    block.phase(|thread| {
        let sums = Sums::new(tile, adding, (gradient, sizes, integers));
        for place in (thread.index() as u32..queued.read(thread, 0)).step_by(THREADS) {
            let item = usize::from(queue.read(thread, place));
            let pixel = [(item / SIDES % WIDTH) as i32, (item / SIDES / WIDTH) as i32];
            let change =
                change_of_loss(tile, [image, upstream], [pixel, beside(pixel, item % SIDES)]);
            if change != T::zeroed() {
                add_boundary(thread, (tile, sums), vertices, (pixel, item % SIDES), change);
            }
        }
    });
}

/// A bit for each side of each of the thread's pixels.
#[inline_all]
fn boundaries<T: Number>(
    thread: Thread,
    tile: Tile,
    vertices: InputGrids<T, 2>,
    staged: Shared<Shown, PIXELS>,
) -> u32 {
    let (pixels, shown) = (own_pixels(thread), tile.stage(thread, staged));
    if !any_covered(shown) {
        return 0;
    }
    // A bit for each side that shows another triangle, and one for each that shows none.
    let (mut others, mut backgrounds) = (0, 0);
    for bit in 0..OWN * SIDES {
        let (i, side) = (bit / SIDES, bit % SIDES);
        let other = match (step_to(side), i) {
            ([0, -1], 1..) => shown[i - 1][3],
            _ => tile.triangle(beside(pixels[i], side), shown[i][3]),
        };
        others |= u32::from(other != shown[i][3]) << bit;
        backgrounds |= u32::from(other < 0) << bit;
    }
    let mut sides = 0;
    each_own(thread, staged, |pixel, shown| {
        let shift = pixel[1] as usize % OWN * SIDES;
        let own = others & ((1 << SIDES) - 1) << shift;
        if is_covered(shown) & (own != 0) {
            let points = points(vertices.at(tile.view), shown);
            let inside: [bool; SIDES] = covers(points, tile.in_image(pixel), from_fn(step_to));
            let inside = (0..SIDES).fold(0, |bits, side| bits | u32::from(inside[side]) << side);
            sides |= own & (inside << shift | backgrounds);
        }
    });
    sides
}

/// As the boundary moves by one pixel from the first to the second.
#[inline_all]
fn change_of_loss<T: Number>(
    tile: Tile,
    [image, upstream]: [InputGrids<T, 3>; 2],
    pixels: [[i32; 2]; 2],
) -> T {
    let mut sum = T::zeroed();
    for channel in 0..image.at(tile.view).shape()[2] {
        let both =
            |images| -> [T; 2] { from_fn(|i| tile.read(images, (pixels[i], channel), true)) };
        let (values, gradients) = (both(image), both(upstream));
        sum = (gradients[0] + gradients[1]).mul_add(values[0] - values[1], sum);
    }
    sum * T::from(0.5)
}

#[inline_all]
fn add_boundary<T: Number>(
    thread: Thread,
    (tile, sums): (Tile, Sums<T>),
    vertices: InputGrids<T, 2>,
    (pixel, side): ([i32; 2], usize),
    change: T,
) {
    let pixels = [pixel, beside(pixel, side)];
    let shown = tile.shown(pixels);
    let (vertices, [here, there]) = (vertices.at(tile.view), from_fn(|i| tile.in_image(pixels[i])));
    // The neighbour's depth and its slopes, if its triangle lies at both pixels too.
    let (mut front, mut seen_at, mut rival) = (shown[0], here, None);
    if is_covered(shown[1]) {
        let other = points(vertices, shown[1]);
        if covers(other, here, [[0, 0]])[0] {
            let sample = Sample::new(other, there);
            rival = Some((sample.depth, sample.slopes()));
        } else {
            (front, seen_at) = (shown[1], there);
        }
    }
    let own = points(vertices, front);
    let (goes_on, sample) = (is_well_inside(own, there), Sample::new(own, seen_at));
    let step: [T; 2] = from_fn(|axis| T::from(step_to(side)[axis] as f32));
    let push = [change * step[0], change * step[1]];
    let on_screen = match rival {
        Some(rival @ (_, slopes)) if meets(sample, rival, step) => {
            through_intersection(sample, slopes, push)
        }
        // The other pixel's triangle is the one that ends.
        Some(_) if goes_on => return,
        // The range of depths has cut it, as a plane of one depth would.
        None if goes_on & !is_covered(shown[1]) => {
            through_intersection(sample, [T::zeroed(); 2], push)
        }
        _ => [push[0], push[1], T::zeroed()],
    };
    let mut rest = sample.gradient_of_motion(on_screen);
    for channel in 0..tile.frame.channels.get() as i32 {
        sums.add(thread, front, channel, from_fn(|i| sample.weights[i] * rest[0]));
        rest = [rest[1], rest[2], rest[3], rest[0]];
    }
}

#[inline(always)]
fn size<T: Real>([x, y]: [T; 2]) -> T {
    x.abs() + y.abs()
}

#[inline(always)]
fn rounding_of<T: Real>(depth: T) -> T {
    depth.abs() * T::from(4.0 * f32::EPSILON)
}

/// Whether two depths become equal between a pixel and the one a `step` on. If not, one triangle ends there, and
/// only snapping has hidden that.
#[inline_all]
fn meets<T: Real>(own: Sample<T>, (depth, others): (T, [T; 2]), step: [T; 2]) -> bool {
    let (slopes, along) = (own.slopes(), |[x, y]: [T; 2]| x * step[0] + y * step[1]);
    let snapping = (size(slopes) + size(others)) / T::from(SUBPIXELS as f32);
    let reach = (along(slopes) - along(others)).abs() + snapping + rounding_of(depth);
    (own.depth + along(slopes) - depth).abs() <= reach
}

/// Two triangles pass through each other, so the boundary is the line on which their depths are equal. This
/// is the gradient of the first one's point, and the other pixel adds its own.
#[inline_all]
fn through_intersection<T: Real>(own: Sample<T>, others: [T; 2], push: [T; 2]) -> [T; 3] {
    let slopes = own.slopes();
    let gap = [slopes[0] - others[0], slopes[1] - others[1]];
    // Between triangles in one plane, rounding draws the boundary.
    if size(gap) <= rounding_of(own.depth) + size(slopes) * T::from(1e-3) {
        return [T::zeroed(); 3];
    }
    let of_depth = -(push[0] * gap[0] + push[1] * gap[1]) / (gap[0] * gap[0] + gap[1] * gap[1]);
    [-of_depth * slopes[0], -of_depth * slopes[1], of_depth]
}
