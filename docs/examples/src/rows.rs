//! Kernels with collectives. Launch a block for each row.

use inbounds_kernels::prelude::*;

#[kernel]
pub fn softmax(block: &mut Block<256>, x: Input<f32, 2>, y: Output<f32, 2>) {
    let (x, y) = (x.at(block.index()), y.at(block.index()));
    let most = block.max(|thread| thread.fold(x, f32::NEG_INFINITY, f32::max));
    let sum = block.sum(|thread| thread.fold(x, 0.0, |sum, x| sum + (x - most).exp()));
    let scale = sum.recip();
    block.phase(|thread| thread.map(x, y, |x| (x - most).exp() * scale));
}

#[kernel]
pub fn layer_norm(
    block: &mut Block<256>,
    x: Input<f32, 2>,
    weight: Input<f32, 1>,
    bias: Input<f32, 1>,
    epsilon: f32,
    y: Output<f32, 2>,
) {
    let (x, y) = (x.at(block.index()), y.at(block.index()));
    let count = x.len() as f32;
    let mean = block.sum(|thread| thread.fold(x, 0.0, |sum, x| sum + x)) / count;
    let squares = block.sum(|thread| thread.fold(x, 0.0, |sum, x| fma(x - mean, x - mean, sum)));
    let scale = (squares / count + epsilon).sqrt().recip();
    block.phase(|thread| {
        thread.map((x, weight, bias), y, |(x, weight, bias)| fma((x - mean) * scale, weight, bias));
    });
}

#[kernel]
pub fn prefix_sum(block: &mut Block<256>, x: Input<f32, 2>, y: Output<f32, 2>) {
    let (x, y, mut carry) = (x.at(block.index()), y.at(block.index()), 0.0);
    for start in (0..x.len()).step_by(4 * 256) {
        let own = |thread: Thread| [0, 1, 2, 3].map(|i| start + 4 * thread.index() + i);
        let (before, total) =
            block.prefix_sums(|thread| own(thread).iter().map(|&i| x.read_or_zero(i)).sum::<f32>());
        block.phase(|thread| {
            let mut sum = carry + before.own(thread);
            for i in own(thread) {
                sum += x.read_or_zero(i);
                y.write_clipped(thread, i, sum);
            }
        });
        carry += total;
    }
}
