//! A matrix product on tensor cores. Launch a block for each 128 x 128 of the result.

use inbounds_kernels::prelude::*;

#[kernel(for T in [f16, bf16], min_blocks = 2)]
pub fn matmul_half<T: Half>(
    block: &mut Block<256>,
    a: Input<T, 2>,
    b: Input<T, 2>,
    c: Output<T, 2>,
    left: SharedTile<T, 128, 32, 3>,
    right: SharedTile<T, 32, 128, 3>,
) {
    let across = c.shape()[1].div_ceil(128);
    let (top, side) = (block.index() / across * 128, block.index() % across * 128);
    let corner = |warp: Warp| [warp.index() / 4 * 64, warp.index() % 4 * 32];
    let mut sums = block.per_warp(Sums::<64, 32>::ZERO);
    block.pipeline(
        a.shape()[1].div_ceil(32),
        |loader| {
            left.load(loader, a, [top, 32 * loader.step()]);
            right.load(loader, b, [32 * loader.step(), side]);
        },
        |block, step| {
            block.warp_phase(&mut sums, |warp, sums| {
                sums.add_product(warp, left.at(step), right.at(step), corner(warp));
            });
        },
    );
    block.warp_phase(&mut sums, |warp, sums| {
        let [down, along] = corner(warp);
        warp.each_thread(|thread| {
            sums.each(thread, |[row, column], sum| {
                c.write_clipped(thread, [top + down + row, side + along + column], T::narrow(sum));
            });
        });
    });
}
