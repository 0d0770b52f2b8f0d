//! Correct kernels, which exercise the views or serve other tests.

use crate::THREADS;
use inbounds_kernels::{
    Block, Element, InOut, Input, List, Output, Quad, Record, Records, Shared, fma, kernel,
};

/// A value in [-1, 1) that depends on all 64 bits of `index`.
#[inline]
pub fn pattern(index: usize) -> f32 {
    ((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f32 / (1 << 23) as f32 - 1.0
}

/// Elements of one block of [`fill_pattern`].
pub const PATTERN_TILE: usize = 16 * THREADS;

/// Writes the pattern, with minus infinity in place of values below `lowest`.
#[kernel]
pub fn fill_pattern(block: &mut Block<THREADS>, lowest: f32, output: Output<f32, 1>) {
    let start = block.index() * PATTERN_TILE;
    block.phase(|thread| {
        for step in 0..PATTERN_TILE / THREADS {
            let i = start + step * THREADS + thread.index();
            output.write_clipped(
                thread,
                i,
                if pattern(i) < lowest { f32::NEG_INFINITY } else { pattern(i) },
            );
        }
    });
}

/// Copies `input` after `delay` dependent operations, so that a missing wait shows.
#[kernel]
pub fn slow_copy(
    block: &mut Block<THREADS>,
    delay: u32,
    input: Input<f32, 1>,
    output: Output<f32, 1>,
) {
    block.phase(|thread| {
        let mut decay = 1.0;
        for _ in 0..delay {
            decay = fma(decay, 0.5, 0.0);
        }
        // Never more than zero, but the compiler cannot know.
        let i = thread.global_index() + (decay * 0.5) as usize;
        output.write_clipped(thread, i, input.read_or_zero(i));
    });
}

/// Writes nothing.
#[kernel]
pub fn leave(_block: &mut Block<1>, _output: Output<f32, 1>) {}

#[inline(always)]
fn reverse<T: Element>(
    block: &mut Block<THREADS>,
    input: Input<T, 1>,
    cells: InOut<T, 1>,
    tile: Shared<T, THREADS>,
) {
    block.phase(|thread| cells.write(thread, thread.index(), input.read_or_zero(thread.index())));
    block.phase(|thread| {
        tile.write(thread, thread.index(), cells.read(thread, THREADS - 1 - thread.index()))
    });
    block.phase(|thread| {
        cells.write_clipped(thread, thread.index(), tile.read(thread, thread.index()))
    });
}

macro_rules! reverse_kernels {
    ($($name:ident: $element:ty),*) => {$(
        /// Reverses the zero-padded input, by way of every kind of load and store.
        #[kernel]
        pub fn $name(
            block: &mut Block<THREADS>,
            input: Input<$element, 1>,
            cells: InOut<$element, 1>,
            tile: Shared<$element, THREADS>,
        ) {
            reverse(block, input, cells, tile);
        }
    )*};
}

reverse_kernels!(reverse_i8: i8, reverse_u16: u16, reverse_f32: f32, reverse_f64: f64, reverse_quad: Quad<i32>);

/// Uses all the shared memory that a block may have, and values that are smaller than a slot.
#[kernel]
pub fn fill_shared(
    block: &mut Block<1024>,
    small: u8,
    odd: [u16; 3],
    output: Output<u32, 1>,
    first: Shared<u32, 3>,
    rest: Shared<Quad<u32>, 4095>,
) {
    block.phase(|thread| match thread.index() {
        0 => first.write(thread, 2, small.into()),
        1 => rest.write(thread, 0, [odd[0].into(); 4]),
        2 => rest.write(thread, 4094, [odd[2].into(); 4]),
        _ => {}
    });
    block.phase(|thread| {
        let sum = first.read(thread, 2) + rest.read(thread, 0)[0] + rest.read(thread, 4094)[3];
        output.write(thread, thread.index(), sum);
    });
}

/// A record with every kind of field.
#[derive(Record)]
pub struct Sample<'k> {
    pub tag: u8,
    pub grid: Input<'k, i16, 2>,
    pub gains: [f32; 3],
    pub parts: List<'k, f32, 1>,
}

/// `tag + grid[1, 2] + gains[2] * (the sum of all parts)` for each sample.
#[kernel]
pub fn summarise(block: &mut Block<THREADS>, samples: Records<Sample>, output: Output<f32, 1>) {
    block.phase(|thread| {
        if thread.global_index() < samples.len() {
            let Sample { tag, grid, gains, parts } = samples.at(thread.global_index());
            let sum: f32 =
                parts.iter().flat_map(|part| (0..part.len()).map(move |i| part.read(i))).sum();
            let summary = f32::from(tag) + f32::from(grid.read([1, 2])) + gains[2] * sum;
            output.write(thread, thread.global_index(), summary);
        }
    });
}
