//! Indexing by the caller's data: the smallest kernel that can go out of range.

use crate::{Block, Input, Output, kernel};

/// Threads in a block of [`gather`].
pub const THREADS: usize = 256;

/// `output[i] = values[indices[i]]`.
#[kernel]
pub fn gather(
    block: &mut Block<THREADS>,
    values: Input<f32, 1>,
    indices: Input<i64, 1>,
    output: Output<f32, 1>,
) {
    block.phase(|thread| {
        let i = thread.global_index();
        if i < output.len() {
            output.write(thread, i, values.read(indices.read(i)));
        }
    });
}
