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
/// The shortest side of a tile.
pub const MIN_SIDE: usize = 8;
/// Elements that a thread loads together.
const IN_FLIGHT: usize = 4;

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
    cells: Shared<T, { tile_len::<T>() + tile_len::<T>() / MIN_SIDE }>,
    offsets: Shared<i64, { 2 * (tile_len::<T>() / MIN_SIDE + MIN_SIDE) }>,
) {
    const ROUNDS: usize = tile_len::<T>() / THREADS;
    block.keep_loops_rolled();
    let (Order { sets, first, log2_sides }, mut rest) = (order, block.index() as u32);
    let starts: [_; 2] =
        from_fn(|set| (sets[set].tiles.take_digit(&mut rest) as u32) << log2_sides[set]);
    let (sides, of_rest) = (log2_sides.map(|log2| 1u32 << log2), sets[2].offsets(rest));
    // Past the end, a tile repeats its last element.
    let last: [_; 2] = from_fn(|set| (sets[set].len - starts[set]).min(sides[set]) - 1);
    block.phase(|thread| {
        for set in 0..2 {
            for i in (thread.index() as u32..sides[set]).step_by(THREADS) {
                let own = sets[set].offsets(starts[set] + i.min(last[set]));
                for array in 0..2 {
                    let shared = if set == 0 { first[array] + of_rest[array] } else { 0 };
                    offsets.write(
                        thread,
                        2 * (set as u32 * sides[0] + i) + array as u32,
                        own[array] + shared,
                    );
                }
            }
        }
    });
    // The thread's element of a round, where the set of that array counts faster.
    let place = |thread: Thread, array: usize, round: usize| {
        let number = (round * THREADS + thread.index()) as u32;
        let (fast, slow) = (number & (sides[array] - 1), number >> log2_sides[array]);
        let at = if array == 0 { [fast, slow] } else { [slow, fast] };
        let offset = |cell: u32| offsets.read(thread, 2 * cell + array as u32);
        (at, at[1] * (sides[0] + 1) + at[0], offset(at[0]) + offset(sides[0] + at[1]))
    };
    block.phase(|thread| {
        for done in (0..ROUNDS).step_by(IN_FLIGHT) {
            let own: [_; IN_FLIGHT] = from_fn(|round| {
                let (_, cell, offset) = place(thread, 0, done + round);
                (cell, source.read(offset))
            });
            own.into_iter().for_each(|(cell, value)| cells.write(thread, cell, value));
        }
    });
    block.phase(|thread| {
        for round in 0..ROUNDS {
            let (at, cell, offset) = place(thread, 1, round);
            if (at[0] <= last[0]) & (at[1] <= last[1]) {
                target.write(thread, offset, cells.read(thread, cell));
            }
        }
    });
}
