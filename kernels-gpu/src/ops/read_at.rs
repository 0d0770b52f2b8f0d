//! The smallest kernel that can go out of range, with which the tour and the self-check show a fault.

use inbounds_kernels::prelude::*;

/// `output[0] = values[index]`.
#[kernel]
pub fn read_at(block: &mut Block<1>, values: Input<f32, 1>, index: i64, output: Output<f32, 1>) {
    block.phase(|thread| output.write(thread, 0, values.read(index)));
}
