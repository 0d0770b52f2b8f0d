//! The whole formula, with one thread for each result. Terms outside the image are left out.

use super::{Axis, Layer};
use crate::{Block, Input, Output, Thread, fma, kernel};

/// Results of one block.
pub const THREADS: usize = 128;

/// The thread's element of an array of `shape`, in row-major order.
#[inline(always)]
fn own_element<const N: usize>(thread: Thread, shape: [usize; N]) -> Option<[i32; N]> {
    let (mut rest, mut index) = (thread.global_index(), [0; N]);
    for axis in (0..N).rev() {
        index[axis] = (rest % shape[axis]) as i32;
        rest /= shape[axis];
    }
    (rest == 0).then_some(index)
}

impl Axis {
    /// The pixel of `a` that tap `tap` of `output` reads.
    #[inline(always)]
    fn pixel(self, output: i32, tap: i32) -> i32 {
        output * self.stride - self.padding + tap * self.dilation
    }

    /// The output whose tap `tap` reads `pixel` of `a`, or -1.
    #[inline(always)]
    fn output(self, pixel: i32, tap: i32) -> i32 {
        let strided = pixel + self.padding - tap * self.dilation;
        match self.stride {
            1 => strided,
            stride if strided % stride == 0 => strided / stride,
            _ => -1,
        }
    }

    #[inline(always)]
    pub(super) fn displacement(self, index: i32) -> i32 {
        self.first + index * self.step
    }
}

/// The forward pass.
#[kernel]
pub fn cost_volume_general(
    block: &mut Block<THREADS>,
    a: Input<f32, 4>,
    b: Input<f32, 4>,
    volume: Output<f32, 5>,
    layer: Layer,
) {
    block.phase(
        #[inline(always)]
        |thread| {
            let Some(index @ [n, u, v, y, x]) = own_element(thread, volume.shape()) else { return };
            let mut sum = 0.0;
            for j in 0..layer.y.kernel_size {
                for i in 0..layer.x.kernel_size {
                    let (row, column) = (layer.y.pixel(y, j), layer.x.pixel(x, i));
                    let partner = [row + layer.y.displacement(u), column + layer.x.displacement(v)];
                    let from_a = a.at(n).line_or_empty([row, column]);
                    let from_b = b.at(n).line_or_empty(partner);
                    sum = dot(from_a, from_b, sum);
                }
            }
            volume.write(thread, index, sum * layer.scale);
        },
    );
}

/// Adds the products of two lines, of which one may be empty.
#[inline(always)]
fn dot(first: Input<f32, 1>, second: Input<f32, 1>, mut sum: f32) -> f32 {
    /// Loads in flight for each line.
    const BATCH: usize = 4;
    if first.is_empty() || second.is_empty() {
        return sum;
    }
    let mut start = 0;
    while start < first.len() {
        for c in start..start + BATCH {
            sum = fma(first.read_or_zero(c), second.read_or_zero(c), sum);
        }
        start += BATCH;
    }
    sum
}

/// The gradient at one pixel of one plane of `b` if `OF_B`, else of `a`. `partner` is that plane of
/// the other input.
#[inline(always)]
pub(super) fn gradient_at<const OF_B: bool>(
    upstream: Input<f32, 4>,
    partner: Input<f32, 2>,
    layer: Layer,
    [y, x]: [i32; 2],
) -> f32 {
    let [rows, columns, ..] = upstream.shape();
    let mut sum = 0.0;
    for u in 0..rows as i32 {
        for v in 0..columns as i32 {
            let (down, across) = (layer.y.displacement(u), layer.x.displacement(v));
            let other = if OF_B { [y - down, x - across] } else { [y + down, x + across] };
            if !partner.contains(other) {
                continue;
            }
            let ([row, column], factor) = (if OF_B { other } else { [y, x] }, partner.read(other));
            for j in 0..layer.y.kernel_size {
                for i in 0..layer.x.kernel_size {
                    let index = [u, v, layer.y.output(row, j), layer.x.output(column, i)];
                    if upstream.contains(index) {
                        sum = fma(upstream.read(index), factor, sum);
                    }
                }
            }
        }
    }
    sum * layer.scale
}

macro_rules! gradient_kernel {
    ($(#[$attribute:meta])* $name:ident, $of_b:literal) => {
        $(#[$attribute])*
        #[kernel]
        pub fn $name(
            block: &mut Block<THREADS>,
            upstream: Input<f32, 5>,
            partner: Input<f32, 4>,
            gradient: Output<f32, 4>,
            layer: Layer,
        ) {
            block.phase(
                #[inline(always)]
                |thread| {
                    if let Some(index @ [n, c, y, x]) = own_element(thread, gradient.shape()) {
                        let (upstream, plane) = (upstream.at(n), partner.at(n).at(c));
                        let value = gradient_at::<$of_b>(upstream, plane, layer, [y, x]);
                        gradient.write(thread, index, value);
                    }
                },
            );
        }
    };
}

gradient_kernel! {
    /// The gradient of `a`. The partner is `b`.
    cost_volume_gradient_a_general, false
}
gradient_kernel! {
    /// The gradient of `b`. The partner is `a`.
    cost_volume_gradient_b_general, true
}
