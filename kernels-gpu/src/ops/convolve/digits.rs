//! Takes integers to a type that has an FFT, and back.
//!
//! Each is cut into digits in `f64`, so small that the convolution of two rounds to its exact value.

use super::number::Stored;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn};

const THREADS: usize = 256;
const ROUNDS: usize = 4;
/// Elements of a block.
pub const TILE: usize = ROUNDS * THREADS;

/// A type that is transformed as its digits.
pub trait Digits: Stored {
    /// The `bits` bits from `shift`.
    fn digit(self, shift: u32, bits: u32) -> f64;

    /// Adds the nearest integer at `shift`.
    fn plus_digit(self, digit: f64, shift: u32) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Digits for $integer {
            #[inline(always)]
            fn digit(self, shift: u32, bits: u32) -> f64 {
                f64::from((u64::from(self) >> shift) as u32 & ((1 << bits) - 1))
            }

            #[inline(always)]
            fn plus_digit(self, digit: f64, shift: u32) -> Self {
                self.wrapping_add((((digit + 0.5) as u64) << shift) as Self)
            }
        }
    )*};
}

integers!(u8, u16, u32, u64);

/// The block's group, its row, and its first position.
#[inline(always)]
fn place(block: &Block<THREADS>, [tiles, rows]: [Divisor; 2]) -> (u32, i32, usize) {
    let mut group = block.index() as u32;
    let first = tiles.take_digit(&mut group) as usize * TILE;
    let row = rows.take_digit(&mut group);
    (group, row, first)
}

/// Writes one digit of each value.
#[kernel(for T in [u8, u16, u32, u64])]
pub fn take_digit<T: Digits>(
    block: &mut Block<THREADS>,
    values: Input<T, 3>,
    digits: Output<f64, 3>,
    shift: u32,
    bits: u32,
    counts: [Divisor; 2],
) {
    let (group, row, first) = place(block, counts);
    let (values, digits) = (values.at(group).at(row), digits.at(group).at(row));
    block.phase(|thread| {
        let index = |round: usize| first + round * THREADS + thread.index();
        let own: [_; ROUNDS] = from_fn(|round| values.read_or_zero(index(round)));
        for round in 0..ROUNDS {
            digits.write_clipped(thread, index(round), own[round].digit(shift, bits));
        }
    });
}

/// Adds one digit to each value. The lowest digit replaces it.
#[kernel(for T in [u8, u16, u32, u64])]
pub fn add_digit<T: Digits>(
    block: &mut Block<THREADS>,
    digits: Input<f64, 3>,
    values: InOut<T, 3>,
    shift: u32,
    counts: [Divisor; 2],
) {
    let (group, row, first) = place(block, counts);
    let (values, digits) = (values.at(group).at(row), digits.at(group).at(row));
    block.phase(|thread| {
        let index = |round: usize| first + round * THREADS + thread.index();
        let own: [_; ROUNDS] = from_fn(|round| {
            let is_read = (shift > 0) & values.contains(index(round));
            let value = if is_read { values.read(thread, index(round)) } else { T::zeroed() };
            value.plus_digit(digits.read_or_zero(index(round)), shift)
        });
        (0..ROUNDS).for_each(|round| values.write_clipped(thread, index(round), own[round]));
    });
}
