#![no_std]
use inbounds_kernels::{Block, Input, Output, Shared, kernel};

inbounds_kernels::embed_ptx!();

#[kernel]
pub fn blur(block: &mut Block<128>, x: Input<f32, 1>, y: Output<f32, 1>, tile: Shared<f32, 128>) {
    // A block stages 128 samples, for 126 outputs.
    let first = 126 * block.index() as isize - 1;
    block.phase(|thread| {
        tile.write(thread, thread.index(), x.read_or_zero(first + thread.index() as isize));
    });
    block.phase(|thread| {
        if thread.index() < 126 {
            let near = tile.window::<3>(thread.index());
            let sum = near.read(thread, 0) + near.read(thread, 1) + near.read(thread, 2);
            y.write_clipped(thread, first + 1 + thread.index() as isize, sum / 3.0);
        }
    });
}
