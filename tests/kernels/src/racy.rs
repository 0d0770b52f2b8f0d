//! Planted races, for the checking device to find.

use crate::THREADS;
use inbounds_kernels::{Block, InOut, Output, Shared, kernel};

/// Each thread overwrites its cell, and reads the cell `offset` further on with no barrier between.
#[kernel]
pub fn missing_barrier(
    block: &mut Block<THREADS>,
    offset: i32,
    output: Output<f32, 1>,
    tile: Shared<f32, THREADS>,
) {
    block.phase(|thread| tile.write(thread, thread.index(), 1.0));
    block.phase(|thread| {
        tile.write(thread, thread.index(), 2.0);
        let neighbour = (thread.index() as i32 + offset).clamp(0, THREADS as i32 - 1);
        output.write(thread, thread.global_index(), tile.read(thread, neighbour));
    });
}

/// Only block 0 fills its whole tile. The others leave out the last cell, and read it.
#[kernel]
pub fn short_fill(block: &mut Block<THREADS>, output: Output<f32, 1>, tile: Shared<f32, THREADS>) {
    let filled = if block.index() == 0 { THREADS } else { THREADS - 1 };
    block.phase(|thread| {
        if thread.index() < filled {
            tile.write(thread, thread.index(), 1.0);
        }
    });
    block.phase(|thread| {
        output.write(thread, thread.global_index(), tile.read(thread, thread.index()))
    });
}

/// Thread 5 of every block increments one counter, without an atomic.
#[kernel]
pub fn shared_counter(block: &mut Block<THREADS>, counter: InOut<u32, 1>) {
    block.phase(|thread| {
        if thread.index() == 5 {
            counter.write(thread, 0, counter.read(thread, 0) + 1);
        }
    });
}

/// Every thread raises `largest` to its index. Thread `reader` of the launch also reads it.
#[kernel]
pub fn raise(block: &mut Block<THREADS>, reader: u64, largest: InOut<u64, 1>) {
    block.phase(|thread| {
        let own = thread.global_index() as u64;
        largest.atomic_max(thread, 0, if own == reader { largest.read(thread, 0) } else { own });
    });
}

/// Every thread counts itself in shared memory, and thread `reader` reads the count too early.
#[kernel]
pub fn early_count(
    block: &mut Block<THREADS>,
    reader: u64,
    output: Output<u32, 1>,
    count: Shared<u32, 1>,
) {
    block.phase(|thread| {
        if thread.index() == 0 {
            count.write(thread, 0, 0);
        }
    });
    block.phase(|thread| {
        count.atomic_add(thread, 0, 1);
        if thread.index() as u64 == reader {
            output.write(thread, 0, count.read(thread, 0));
        }
    });
}
