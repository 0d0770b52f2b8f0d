//! Sums over boxes of pixels, in each map of a volume.
//!
//! They turn the volume of kernel size 1 into that of a larger kernel, and take its gradient back. A box of one
//! pixel changes only the type.

use super::whole_quotient;
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

/// Also the pixels of a block.
pub const THREADS: usize = 256;
/// Along the third axis, that a thread takes. Five fits the usual odd windows closely.
pub const MAPS: usize = 5;

/// Along one axis, pixel `i` of the target is the sum of the source's pixels at
/// `(i * stride + offset + tap * dilation) / spread`, where that is whole.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Taps {
    pub count: i32,
    pub stride: i32,
    pub offset: i32,
    pub dilation: i32,
    pub spread: Divisor,
}

/// What a launch sums.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Boxes {
    /// Down and across.
    pub taps: [Taps; 2],
    /// That of the target.
    pub width: Divisor,
    /// Of one map, and then along the third and the second axis.
    pub blocks: [Divisor; 3],
    /// Multiplies every sum.
    pub scale: f64,
}

#[inline_all]
impl Taps {
    /// The source's pixel, or -1.
    fn pixel(self, own: i32, tap: i32) -> i32 {
        whole_quotient(own * self.stride + self.offset + tap * self.dilation, self.spread)
    }
}

/// Into the type of the sums.
#[kernel(for T in [f32, f64, f16, bf16])]
pub fn widened_boxes<T: Float>(
    block: &mut Block<THREADS>,
    source: Input<T, 5>,
    target: Output<T::Wide, 5>,
    boxes: Boxes,
) {
    sum_boxes(block, (source, target), boxes, T::widen, |sum| sum);
}

/// Out of the type of the sums.
#[kernel(for T in [f32, f64, f16, bf16])]
pub fn narrowed_boxes<T: Float>(
    block: &mut Block<THREADS>,
    source: Input<T::Wide, 5>,
    target: Output<T, 5>,
    boxes: Boxes,
) {
    sum_boxes(block, (source, target), boxes, |value| value, T::narrow);
}

#[inline_all]
fn sum_boxes<S: Element, W: Real, T: Element>(
    block: &mut Block<THREADS>,
    (source, target): (Input<S, 5>, Output<T, 5>),
    Boxes { taps: [down, across], width, blocks, scale }: Boxes,
    widen: impl Fn(S) -> W + Sync,
    narrow: impl Fn(W) -> T + Sync,
) {
    let mut item = block.index() as u32;
    let [strip, group, row] = from_fn(|axis| blocks[axis].take_digit(&mut item) as usize);
    let (source, target) = (source.at(item).at(row), target.at(item).at(row));
    block.phase(|thread| {
        let mut y = (strip * THREADS + thread.index()) as u32;
        let (x, y) = (width.take_digit(&mut y), y as i32);
        let (own, mut sums) = (target.line_or_empty([y, x]), [W::zeroed(); MAPS]);
        if own.is_empty() {
            return;
        }
        for j in 0..down.count {
            let row = down.pixel(y, j);
            for i in 0..if row < 0 { 0 } else { across.count } {
                let line = source.line_or_empty([row, across.pixel(x, i)]);
                sums = from_fn(|k| sums[k] + widen(line.read_or_zero(group * MAPS + k)));
            }
        }
        (0..MAPS).for_each(|k| {
            own.write_clipped(thread, group * MAPS + k, narrow(sums[k] * W::nearest(scale)))
        });
    });
}
