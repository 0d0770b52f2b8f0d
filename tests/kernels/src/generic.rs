//! A kernel for several types and constants.

use crate::THREADS;
use inbounds_kernels::{Block, Element, Input, Output, Shared, f16, kernel};

/// Reverses each run of `RUN` elements.
#[kernel(for T in [u8, f16, f32, i64], for RUN in [2, 16], min_blocks = size_of::<T>())]
pub fn reverse_runs<T: Element, const RUN: usize>(
    block: &mut Block<{ THREADS / size_of::<T>() * 2 }>,
    tile: Shared<T, { THREADS / size_of::<T>() * 2 }>,
    input: Input<T, 1>,
    output: Output<T, 1>,
) {
    block.phase(|thread| {
        tile.write(thread, thread.index(), input.read_or_zero(thread.global_index()));
    });
    block.phase(|thread| {
        let value = tile.read(thread, thread.index() ^ (RUN - 1));
        output.write_clipped(thread, thread.global_index(), value);
    });
}

/// Its name is a keyword.
#[kernel(for T in [u8, f32])]
pub fn r#move<T: Element>(block: &mut Block<THREADS>, input: Input<T, 1>, output: Output<T, 1>) {
    block.map(input, output, |value| value);
}
