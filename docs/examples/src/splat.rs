//! A scatter with float atomics. Launch a thread for each pixel.

use inbounds_kernels::prelude::*;

/// Adds each pixel of `image` to the four pixels of `to` around where `flow` moves it.
#[kernel]
pub fn splat(block: &mut Block<256>, image: Input<f32, 3>, flow: Input<f32, 3>, to: InOut<f32, 3>) {
    let [channels, height, width] = image.shape();
    block.phase(|thread| {
        if thread.global_index() >= height * width {
            return;
        }
        let (row, column) = (thread.global_index() / width, thread.global_index() % width);
        let x = column as f32 + flow.read([0, row, column]);
        let y = row as f32 + flow.read([1, row, column]);
        let corners = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]].map(|[down, across]| {
            let (v, u) = (y.floor() + down, x.floor() + across);
            let weight = (1.0 - (y - v).abs()) * (1.0 - (x - u).abs());
            (to.line_or_empty([v as i64, u as i64]), weight)
        });
        for channel in 0..channels {
            let value = image.read([channel, row, column]);
            for (pixel, weight) in corners {
                if !pixel.is_empty() && weight.is_finite() {
                    pixel.atomic_add(thread, channel, weight * value);
                }
            }
        }
    });
}
