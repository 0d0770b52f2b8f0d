//! Kernels that take the GPU's approximate exponential, as Triton's do.

use inbounds_kernels::prelude::*;

#[kernel]
pub fn fast_softplus(block: &mut Block<128>, x: Input<f32, 1>, y: Output<f32, 1>) {
    block.map(x, y, |x| x.max(0.0) + (-x.abs()).fast_exp().ln_1p());
}

/// Launch a block for each row.
#[kernel]
pub fn fast_softmax(block: &mut Block<256>, x: Input<f32, 2>, y: Output<f32, 2>) {
    let (x, y) = (x.at(block.index()), y.at(block.index()));
    let most = block.max(|thread| thread.fold(x, f32::NEG_INFINITY, f32::max));
    let sum = block.sum(|thread| thread.fold(x, 0.0, |sum, x| sum + (x - most).fast_exp()));
    let scale = sum.recip();
    block.phase(|thread| thread.map(x, y, |x| (x - most).fast_exp() * scale));
}
