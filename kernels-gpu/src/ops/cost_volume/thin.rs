//! One row of displacements and a few channels, as in a group-wise volume. Memory is the limit here.
//!
//! A thread takes one pixel. A block takes adjacent pixels in row-major order, so any width fills it.

use super::{Layer, take_side};
use core::hint::select_unpredictable;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, Grid, InputGrids, OutputGrids, Read, from_fn};

/// Of a block.
pub const PIXELS: usize = 128;
/// That these kernels take.
pub const MOST_CHANNELS: usize = 4 * QUADS;

const QUADS: usize = 4;
/// The displacements for which partners are staged at once.
const SHIFTS: usize = 64;
/// The displacements in flight.
const RUN: usize = 8;
/// After the partners of one quad of channels comes a zero, which stands for those outside the row.
const ZERO: usize = PIXELS + SHIFTS - 1;
/// A remainder by it shows the compiler that an index is in range.
const PITCH: usize = (ZERO + 1).next_power_of_two();

type Partners<'k> = Shared<'k, Quad, { QUADS * PITCH }>;

/// The pixels of one block.
#[derive(Clone, Copy)]
struct Strip {
    item: u32,
    first: i32,
    width: Divisor,
    channels: usize,
}

#[inline_all]
impl Strip {
    fn new(mut item: u32, [strips, width]: [Divisor; 2], channels: impl Fn(u32) -> i32) -> Self {
        let first = strips.take_digit(&mut item) * PIXELS as i32;
        Self { item, first, width, channels: channels(item) as usize }
    }

    /// The row and the column of a pixel, counted from the block's first one. They may lie outside.
    fn position(self, offset: i32) -> [i32; 2] {
        let pixel = self.first + offset;
        let mut y = pixel.max(0) as u32;
        let x = self.width.take_digit(&mut y);
        [if pixel < 0 { -1 } else { y as i32 }, x]
    }

    fn each_quad(self, mut visit: impl FnMut(usize)) {
        for quad in 0..QUADS {
            if 4 * quad < self.channels {
                visit(quad);
            }
        }
    }

    fn read<T: Float<Wide = f32>>(image: Grid<T, 3, Read>, quad: usize, [y, x]: [i32; 2]) -> Quad {
        let mut values = [0.0; 4];
        image.walk([4 * quad as i32, y, x], [Some(1), None, None], 4, |k, place| {
            values[k] = place.read_or_zero().widen()
        });
        values
    }

    /// The pixels of `image` from `start` on.
    fn stage<T: Float<Wide = f32>>(
        self,
        thread: Thread,
        image: Grid<T, 3, Read>,
        start: i32,
        to: Partners,
    ) {
        for index in [thread.index(), thread.index() + PIXELS] {
            if index <= ZERO {
                let position =
                    if index < ZERO { self.position(start + index as i32) } else { [-1; 2] };
                self.each_quad(|quad| {
                    to.write(thread, quad * PITCH + index, Self::read(image, quad, position))
                });
            }
        }
    }

    fn has_column(self, x: i32) -> bool {
        (x as u32) < self.width.get()
    }
}

/// `sizes` has the blocks of one item, and the width.
#[kernel(for T in [f32, f16, bf16])]
pub fn volume_thin<T: Float<Wide = f32>>(
    block: &mut Block<PIXELS>,
    a: InputGrids<T, 3>,
    b: InputGrids<T, 3>,
    volume: OutputGrids<T, 4>,
    layer: Layer,
    sizes: [Divisor; 2],
    partners: Shared<Quad, { QUADS * PITCH }>,
) {
    block.keep_loops_rolled();
    let strip = Strip::new(block.index() as u32, sizes, |item| a.at(item).shape()[0]);
    let (a, b, volume) = (a.at(strip.item), b.at(strip.item), volume.at(strip.item));
    let own = block.per_thread_from(|index| {
        let (position, mut quads) = (strip.position(index as i32), [[0.0; 4]; QUADS]);
        strip.each_quad(|quad| quads[quad] = Strip::read(a, quad, position));
        (position, quads)
    });
    let (columns, scale) = (volume.shape()[1], layer.scale as f32);
    for start in (0..columns).step_by(SHIFTS) {
        block.phase(|thread| strip.stage(thread, b, layer.x.first + start, partners));
        block.phase(|thread| {
            let ([y, x], own) = own.own(thread);
            for run in (0..(columns - start).min(SHIFTS as i32)).step_by(RUN) {
                let (mut sums, first) = ([0.0; RUN], start + run);
                strip.each_quad(|quad| {
                    let row = partners.window::<RUN>(
                        quad * PITCH + thread.index() + (run as usize & (SHIFTS - RUN)),
                    );
                    for k in 0..RUN {
                        let partner = row.read(thread, k);
                        (0..4).for_each(|c| sums[k] = fma(own[quad][c], partner[c], sums[k]));
                    }
                });
                volume.walk(
                    [0, first, *y, *x],
                    [None, Some(1), None, None],
                    RUN as u8,
                    |k, place| {
                        let counts = strip.has_column(x + layer.x.first + first + k as i32);
                        place.write_clipped(
                            thread,
                            T::narrow(if counts { scale * sums[k] } else { 0.0 }),
                        );
                    },
                );
            }
        });
    }
}

/// The gradients that have a batch.
#[kernel(for T in [f32, f16, bf16], min_blocks = 8)]
pub fn gradients_thin<T: Float<Wide = f32>>(
    block: &mut Block<PIXELS>,
    a: InputGrids<T, 3>,
    b: InputGrids<T, 3>,
    upstream: InputGrids<T, 4>,
    of_a: OutputGrids<T, 3>,
    of_b: OutputGrids<T, 3>,
    layer: Layer,
    sizes: [Divisor; 2],
    partners: Shared<Quad, { QUADS * PITCH }>,
) {
    block.keep_loops_rolled();
    let mut index = block.index() as u32;
    let is_of_b = take_side(&mut index, [of_a.count(), of_b.count()]);
    let strip = Strip::new(index, sizes, |item| a.at(item).shape()[0]);
    match is_of_b {
        false => gradient::<T, false>(block, strip, (b, upstream, of_a), layer, partners),
        true => gradient::<T, true>(block, strip, (a, upstream, of_b), layer, partners),
    }
}

#[inline_all]
fn gradient<T: Float<Wide = f32>, const IS_OF_B: bool>(
    block: &mut Block<PIXELS>,
    strip: Strip,
    (other, upstream, out): (InputGrids<T, 3>, InputGrids<T, 4>, OutputGrids<T, 3>),
    layer: Layer,
    partners: Partners,
) {
    let (other, upstream, out) =
        (other.at(strip.item), upstream.at(strip.item), out.at(strip.item));
    let (columns, sign) = (upstream.shape()[1], if IS_OF_B { -1 } else { 1 });
    let mut own = block.per_thread_from(|index| (strip.position(index as i32), [[0.0; 4]; QUADS]));
    for start in (0..columns).step_by(SHIFTS) {
        let lead = if IS_OF_B { SHIFTS - 1 } else { 0 };
        block.phase(|thread| {
            strip.stage(thread, other, sign * (layer.x.first + start) - lead as i32, partners)
        });
        block.phase_with(&mut own, |thread, ([y, x], sums)| {
            for run in (0..(columns - start).min(SHIFTS as i32)).step_by(RUN) {
                let column = *x + sign * (layer.x.first + start + run);
                let (from, step) = if IS_OF_B { (column, Some(-1)) } else { (*x, None) };
                let mut terms = [(0.0, ZERO); RUN];
                upstream.walk(
                    [0, start + run, *y, from],
                    [None, Some(1), None, step],
                    RUN as u8,
                    |k, place| {
                        let place = place.only_if(IS_OF_B || strip.has_column(column + k as i32));
                        let shift = (run as usize & (SHIFTS - RUN)) + k;
                        let index = thread.index() + if IS_OF_B { lead - shift } else { shift };
                        let index =
                            tuning::opaque(
                                select_unpredictable(place.is_inside(), index, ZERO) as u32
                            );
                        terms[k] = (place.read_or_zero().widen(), index as usize % PITCH);
                    },
                );
                strip.each_quad(|quad| {
                    for (weight, index) in terms {
                        let partner = partners.read(thread, quad * PITCH + index);
                        sums[quad] = from_fn(|c| fma(weight, partner[c], sums[quad][c]));
                    }
                });
            }
        });
    }
    block.phase_with(&mut own, |thread, ([y, x], sums)| {
        strip.each_quad(|quad| {
            out.walk([4 * quad as i32, *y, *x], [Some(1), None, None], 4, |c, place| {
                place.write_clipped(thread, T::narrow(layer.scale as f32 * sums[quad][c]))
            })
        })
    });
}
