//! Copies an array into one whose axes lie in another order.
//!
//! The axes fall into three sets: those that lie closest in the source, those that do in the target, and
//! the rest. A block takes a tile of the first two through shared memory, so that both its reads and its
//! writes are adjacent. The views reach from each array's lowest element to its highest.

use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

const THREADS: usize = 256;
/// The most axes of a set.
pub const AXES: usize = 4;
/// The longest side of a tile, so that a thread stays in one column.
pub const MAX_SIDE: usize = THREADS;

/// The elements of a block.
pub const fn tile_len<T>() -> usize {
    if size_of::<T>() <= 4 { 4096 } else { 1024 }
}

/// Axes that count as one, from the fastest.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Axes {
    /// In the source and in the target.
    pub strides: [[i64; 2]; AXES],
    /// The length of each.
    pub lens: [Divisor; AXES],
    /// The blocks along them.
    pub tiles: Divisor,
    /// Their product.
    pub len: u32,
}

impl Axes {
    #[inline(always)]
    fn offsets(&self, mut index: u32) -> [i64; 2] {
        (0..AXES).fold([0; 2], |offsets, axis| {
            let own = i64::from(self.lens[axis].take_digit(&mut index));
            from_fn(|array| offsets[array] + own * self.strides[axis][array])
        })
    }
}

/// Where the elements lie.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Order {
    /// The three sets.
    pub sets: [Axes; 3],
    /// Where index zero lies in the source and in the target.
    pub first: [i64; 2],
    /// Of a tile, along the first two sets.
    pub log2_sides: [u32; 2],
}

/// Blocks count through the sets in turn.
#[kernel(for T in [u8, u16, u32, u64, Complex<f64>])]
pub fn rearrange<T: Element>(
    block: &mut Block<THREADS>,
    source: Input<T, 1>,
    target: Output<T, 1>,
    order: Order,
    cells: Shared<T, { tile_len::<T>() + MAX_SIDE }>,
    offsets: Shared<i64, { 4 * MAX_SIDE }>,
) {
    const ROUNDS: usize = tile_len::<T>() / THREADS;
    let (Order { sets, first, log2_sides }, mut rest) = (order, block.index() as u32);
    let starts: [_; 2] =
        from_fn(|set| (sets[set].tiles.take_digit(&mut rest) as u32) << log2_sides[set]);
    let (sides, of_rest) = (log2_sides.map(|log2| 1u32 << log2), sets[2].offsets(rest));
    let last: [_; 2] = from_fn(|set| (sets[set].len - starts[set]).min(sides[set]) - 1);
    let table = |set: usize, array: usize| offsets.window::<MAX_SIDE>((2 * set + array) * MAX_SIDE);
    block.phase(|thread| {
        for set in 0..2 {
            if (thread.index() as u32) < sides[set] {
                // Past the end, a tile repeats its last element.
                let own = sets[set].offsets(starts[set] + last[set].min(thread.index() as u32));
                for array in 0..2 {
                    let shared = if set == array { first[array] + of_rest[array] } else { 0 };
                    table(set, array).write(thread, thread.index(), own[array] + shared);
                }
            }
        }
    });
    // Neighbouring threads count along the array's own set. A thread's rounds lie along the other.
    let column = |thread: Thread, array: usize| {
        let (index, log2) = (thread.index() as u32, log2_sides[array]);
        let (own, row, step) = (index & (sides[array] - 1), index >> log2, THREADS as u32 >> log2);
        let start = table(array, array).read(thread, own);
        let rows = table(1 - array, array).as_slice().read_stepped::<ROUNDS>(thread, row, step);
        ([own, row, step], rows.map(|offset| start + offset))
    };
    let (cells, pitch) = (cells.as_slice(), sides[0] + 1);
    block.phase(|thread| {
        let ([own, row, step], places) = column(thread, 0);
        let values: [_; ROUNDS] = from_fn(|round| source.read(places[round]));
        cells.write_stepped(thread, row * pitch + own, step * pitch, values);
    });
    block.phase(|thread| {
        let ([own, row, step], places) = column(thread, 1);
        let values = cells.read_stepped::<ROUNDS>(thread, own * pitch + row, step);
        for round in 0..ROUNDS {
            if (own <= last[1]) & (row + round as u32 * step <= last[0]) {
                target.write(thread, places[round], values[round]);
            }
        }
    });
}
