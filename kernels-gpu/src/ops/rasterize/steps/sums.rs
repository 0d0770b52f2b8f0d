//! Adds terms to the gradient of a mesh.
//!
//! Float atomics give a result that depends on their order. For one that repeats, a kernel runs twice: it first
//! finds each element's largest term, and then adds the terms as integers on a scale that this sets.

use super::sample::Number;
use super::tile::{Shown, Tile};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::from_fn;

/// Of a block of [`convert_sums`].
pub const THREADS: usize = 256;

/// What a launch does with its terms.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Pass {
    /// Adds them to the gradient.
    Add,
    /// Keeps the high word of the largest.
    Measure,
    /// Adds them as integers.
    AddExactly,
}

/// How a launch adds.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Adding {
    /// A [`Pass`].
    pub pass: u32,
    /// Of the largest term as an integer. The other bits leave room for the sum.
    pub bits: i32,
    /// The vertices from one view's gradient to the next, or zero where the views share one.
    pub view_step: u32,
}

const EXPONENT_SHIFT: u32 = 20;
const BIAS: i32 = 1023;

impl Adding {
    /// `value` times the power of two that takes a term of this `size` to its integer, or divided by it.
    #[inline(always)]
    fn scaled(self, value: f64, size: u32, direction: i32) -> f64 {
        let power = |exponent: i32| f64::from_bits(((exponent + BIAS) as u64) << 52);
        let shift = direction * (self.bits - 1 + BIAS - (size >> EXPONENT_SHIFT) as i32);
        // One factor could overflow.
        value * power(shift / 2) * power(shift - shift / 2)
    }
}

/// The gradient, the sizes and the integers: by view, then by vertex, then by channel. One that the pass does
/// not use is empty.
type Arrays<'k, T> = (InOut<'k, T, 1>, InOut<'k, u32, 1>, InOut<'k, i64, 1>);

/// Those of one view.
#[derive(Clone, Copy)]
pub(super) struct Sums<'k, T> {
    adding: Adding,
    channels: u32,
    first: usize,
    arrays: Arrays<'k, T>,
}

#[inline_all]
impl<'k, T: Number> Sums<'k, T> {
    pub fn new(tile: Tile, adding: Adding, (gradient, sizes, integers): Arrays<'k, T>) -> Self {
        let channels = tile.frame.channels.get();
        let first = tile.view as usize * adding.view_step as usize * channels as usize;
        let arrays = gradient.contiguous().zip(sizes.contiguous()).zip(integers.contiguous());
        let ((gradient, sizes), integers) = arrays.expect("the sums have no gaps");
        Self { adding, channels, first, arrays: (gradient, sizes, integers) }
    }

    /// Adds a term to one channel of each vertex.
    pub fn add(self, thread: Thread, shown: Shown, channel: i32, terms: [T; 3]) {
        let (first, (gradient, sizes, integers)) =
            (self.first + channel as u32 as usize, self.arrays);
        let places: [usize; 3] =
            from_fn(|i| first + shown[i] as u32 as usize * self.channels as usize);
        if self.adding.pass == Pass::Add as u32 {
            (0..3).for_each(|i| _ = gradient.atomic_add(thread, places[i], terms[i]));
        } else if self.adding.pass == Pass::Measure as u32 {
            (0..3).for_each(|i| {
                let size = (Into::<f64>::into(terms[i]).to_bits() >> 32) as u32;
                sizes.atomic_max(thread, places[i], size & i32::MAX as u32);
            });
        } else {
            let own: [u32; 3] = from_fn(|i| sizes.read(thread, places[i]));
            (0..3).for_each(|i| {
                let scaled = self.adding.scaled(terms[i].into(), own[i], 1);
                integers.atomic_add(thread, places[i], Real::round_ties_even(scaled) as i64);
            });
        }
    }
}

/// An element with a term that is not finite becomes NaN.
#[kernel(for T in [f32, f64])]
pub fn convert_sums<T: Number>(
    block: &mut Block<THREADS>,
    adding: Adding,
    sizes: Input<u32, 1>,
    integers: Input<i64, 1>,
    gradient: Output<T, 1>,
) {
    block.map((sizes, integers), gradient, |(size, integer)| {
        let is_finite = size >> EXPONENT_SHIFT <= 2 * BIAS as u32;
        T::nearest(if is_finite { adding.scaled(integer as f64, size, -1) } else { f64::NAN })
    });
}
