//! Kernels for rows of up to 4,096 values, which they read once and keep in registers. Launch a block for each.

use inbounds_kernels::prelude::*;

const THREADS: usize = 256;
const OWN: usize = 16;

#[inline_all]
fn places(thread: usize) -> [usize; OWN] {
    core::array::from_fn(|i| thread + i * THREADS)
}

#[kernel]
pub fn short_softmax(block: &mut Block<THREADS>, x: Input<f32, 2>, y: Output<f32, 2>) {
    let (x, y) = (x.at(block.index()), y.at(block.index()));
    assert!(x.len() <= OWN * THREADS, "the rows are too long");
    let value = |i| if i < x.len() { x.read(i) } else { f32::NEG_INFINITY };
    let mut row = block.per_thread_from(|thread| places(thread).map(value));
    let most = block.max(|thread| row.own(thread).iter().fold(f32::MIN, |most, &x| most.max(x)));
    block.phase_with(&mut row, |_, own| *own = own.map(|x| (x - most).fast_exp()));
    let scale = block.sum(|thread| row.own(thread).iter().sum::<f32>()).recip();
    block.phase(|thread| {
        for (i, power) in places(thread.index()).into_iter().zip(row.own(thread)) {
            y.write_clipped(thread, i, power * scale);
        }
    });
}

#[kernel]
pub fn short_layer_norm(
    block: &mut Block<THREADS>,
    x: Input<f32, 2>,
    weight: Input<f32, 1>,
    bias: Input<f32, 1>,
    epsilon: f32,
    y: Output<f32, 2>,
) {
    let (x, y, count) = (x.at(block.index()), y.at(block.index()), x.shape()[1] as f32);
    assert!(x.len() <= OWN * THREADS, "the rows are too long");
    let row = block.per_thread_from(|thread| places(thread).map(|i| x.read_or_zero(i)));
    let mean = block.sum(|thread| row.own(thread).iter().sum::<f32>()) / count;
    let centred =
        |thread: Thread| places(thread.index()).into_iter().zip(row.own(thread).map(|x| x - mean));
    let squares = block.sum(|thread| {
        centred(thread).fold(0.0, |sum, (i, d)| if i < x.len() { fma(d, d, sum) } else { sum })
    });
    let scale = (squares / count + epsilon).sqrt().recip();
    block.phase(|thread| {
        for (i, d) in centred(thread) {
            y.write_clipped(
                thread,
                i,
                fma(d * scale, weight.read_or_zero(i), bias.read_or_zero(i)),
            );
        }
    });
}
