//! A tiled matrix product. Launch a block for each 128 x 128 of the result.

use core::array::from_fn;
use inbounds_kernels::prelude::*;

#[kernel(min_blocks = 2)]
pub fn matmul(
    block: &mut Block<256>,
    a: Input<f32, 2>,
    b: Input<f32, 2>,
    c: Output<f32, 2>,
    left: SharedTile<f32, 128, 16, 2>,
    right: SharedTile<f32, 16, 128, 2>,
) {
    let across = c.shape()[1].div_ceil(128);
    let (top, side) = (block.index() / across * 128, block.index() % across * 128);
    // A thread takes every 16th row and every 16th quad of columns: 8 x 8 sums.
    let row = |thread: Thread, i: usize| thread.index() / 16 + 16 * i;
    let quad = |thread: Thread, j: usize| thread.index() % 16 + 16 * (j / 4);
    let mut sums = block.per_thread([[0.0; 8]; 8]);
    block.pipeline(
        a.shape()[1].div_ceil(16),
        |loader| {
            left.load(loader, a, [top, 16 * loader.step()]);
            right.load(loader, b, [16 * loader.step(), side]);
        },
        |block, step| {
            block.phase_with(&mut sums, |thread, sums| {
                let (left, right) = (left.at(step), right.at(step));
                for terms in 0..4 {
                    let x: [_; 8] = from_fn(|i| left.read_quad(thread, [row(thread, i), terms]));
                    for (k, term) in (4 * terms..4 * terms + 4).enumerate() {
                        let y = [0, 4].map(|j| right.read_quad(thread, [term, quad(thread, j)]));
                        *sums = from_fn(|i| from_fn(|j| fma(x[i][k], y[j / 4][j % 4], sums[i][j])));
                    }
                }
            });
        },
    );
    block.phase(|thread| {
        for (i, sums) in sums.own(thread).iter().enumerate() {
            for (j, &sum) in sums.iter().enumerate() {
                c.write_clipped(
                    thread,
                    [top + row(thread, i), side + 4 * quad(thread, j) + j % 4],
                    sum,
                );
            }
        }
    });
}
