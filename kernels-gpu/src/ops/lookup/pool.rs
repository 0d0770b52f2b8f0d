//! From a map of shape (N, C, H, W) to a pyramid of shape (N, cells, channels), and back for its gradient.

use super::{Pyramid, power_of_half, take_digit};
use inbounds_kernels::prelude::*;

/// A block transposes so many cells of so many channels.
pub const SIDE: usize = 32;
const THREADS: usize = 256;
const PITCH: usize = SIDE + 1;
/// The lines of the square that each thread takes.
const SHARE: usize = SIDE * SIDE / THREADS;

/// The item, the first cell and the first channel of a block.
#[inline_all]
fn corner(block: &Block<THREADS>, cells: usize, channels: usize) -> (u32, usize, usize) {
    let mut item = block.index() as u32;
    let channel = take_digit(&mut item, channels.div_ceil(SIDE) as u32) as usize;
    let cell = take_digit(&mut item, cells.div_ceil(SIDE) as u32) as usize;
    (item, cell * SIDE, channel * SIDE)
}

/// A thread's place along a line of the square, and its first line.
#[inline_all]
fn place_of(thread: Thread) -> (usize, usize) {
    (thread.index() % SIDE, thread.index() / SIDE * SHARE)
}

/// Each cell is the mean of the pixels that it covers. Channels past those of the map are zero.
#[kernel(for T in [f32, f64, f16, bf16])]
pub fn pool<T: Float>(
    block: &mut Block<THREADS>,
    map: Input<T, 4>,
    out: Output<T, 3>,
    pyramid: Pyramid,
    square: Shared<T, { SIDE * PITCH }>,
) {
    let [_, cells, channels] = out.shape();
    let (item, first_cell, first_channel) = corner(block, cells, channels);
    let (map, out) = (map.at(item), out.at(item));
    block.phase(|thread| {
        let (own, first) = place_of(thread);
        let cell = (first_cell + own).min(cells - 1) as i32;
        let later = (1..pyramid.levels).take_while(|&index| pyramid.level(index).start <= cell);
        let level = pyramid.level(later.count() as u32);
        let mut y = (cell - level.start) as u32;
        let (x, [down, across]) = (take_digit(&mut y, level.sides[1] as u32), level.halvings);
        let (mut means, weight) = ([0.0.into(); SHARE], power_of_half::<T::Wide>(down + across));
        for row in y << down..(y + 1) << down {
            for column in x << across..(x + 1) << across {
                let line = map.line_or_empty([row, column]);
                for k in 0..SHARE {
                    means[k] = weight
                        .mul_add(line.read_or_zero(first_channel + first + k).widen(), means[k]);
                }
            }
        }
        (0..SHARE).for_each(|k| square.write(thread, own * PITCH + first + k, T::narrow(means[k])));
    });
    block.phase(|thread| {
        let (own, first) = place_of(thread);
        for k in 0..SHARE {
            let mean = square.read(thread, (first + k) * PITCH + own);
            out.write_clipped(thread, [first_cell + first + k, first_channel + own], mean);
        }
    });
}

/// The gradient of the map, from that of its pyramid.
#[kernel(for T in [f32, f64, f16, bf16])]
pub fn unpool<T: Float>(
    block: &mut Block<THREADS>,
    upstream: Input<T::Wide, 3>,
    gradient: Output<T, 4>,
    pyramid: Pyramid,
    square: Shared<T, { SIDE * PITCH }>,
) {
    let [_, channels, height, width] = gradient.shape();
    let (item, first_cell, first_channel) = corner(block, height * width, channels);
    let (upstream, gradient) = (upstream.at(item), gradient.at(item));
    let position = |own: usize| {
        let mut y = (first_cell + own) as u32;
        let x = take_digit(&mut y, width as u32);
        [y as i32, x as i32]
    };
    block.phase(|thread| {
        let (own, first) = place_of(thread);
        let mut sums = [0.0.into(); SHARE];
        for index in 0..pyramid.levels {
            let level = pyramid.level(index);
            let ([down, across], [rows, columns]) = (level.halvings, level.sides);
            for k in 0..SHARE {
                let [y, x] = position(first + k);
                let [y, x] = [y >> down, x >> across];
                let cell = if (y < rows) & (x < columns) { level.cell([y, x]) } else { -1 };
                let value = upstream.read_or_zero([cell, (first_channel + own) as i32]);
                sums[k] = value.mul_add(power_of_half(down + across), sums[k]);
            }
        }
        (0..SHARE).for_each(|k| square.write(thread, own * PITCH + first + k, T::narrow(sums[k])));
    });
    block.phase(|thread| {
        let (own, first) = place_of(thread);
        let line = gradient.line_or_empty(position(own));
        for k in 0..SHARE {
            let sum = square.read(thread, (first + k) * PITCH + own);
            line.write_clipped(thread, first_channel + first + k, sum);
        }
    });
}
