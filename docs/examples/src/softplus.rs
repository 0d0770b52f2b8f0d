//! An element-wise kernel. Any number of blocks is right.

use inbounds_kernels::prelude::*;

#[kernel(for T in [f16, bf16, f32, f64])]
pub fn softplus<T: Float>(block: &mut Block<128>, x: Input<T, 1>, y: Output<T, 1>) {
    let formula = |x: T::Wide| x.max(0.0.into()) + (-x.abs()).exp().ln_1p();
    block.map(x, y, |x| T::narrow(formula(x.widen())));
}
