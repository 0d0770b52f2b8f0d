//! Between the rows of an array and the points of a transform.
//!
//! One NaN or infinity would spoil a whole transform. So it is read as zero, and leaves a mark that
//! calls for [`repair`](super::repair).

use super::super::number::{RealSum, Stored, Sum};
use super::super::signal::Signal;
use super::butterfly::{Points, RADIX};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Divisor, from_fn, opaque};

/// The mark of an input with a value that is not finite.
pub const OUTLIER: u64 = 1;
/// The mark of a transform that overflowed.
pub const OVERFLOW: u64 = 2;

/// A type that has an FFT.
pub trait Transformed: Sum + Stored<Sum = Self> {
    /// The type of a part of a point.
    type Real: RealSum;
    /// In one transform.
    const SEGMENTS: usize;

    /// One point from a value of each segment.
    fn pack(first: Self, second: Self) -> Complex<Self::Real>;

    /// The value of one segment.
    fn unpack(point: Complex<Self::Real>, segment: usize) -> Self;
}

/// `T::Real`, as a constant expression of a kernel can name it.
pub(super) type RealOf<T> = <T as Transformed>::Real;
/// A point of the transform of `T`s.
pub type Point<T> = Complex<RealOf<T>>;

macro_rules! transformed {
    ($($real:ty),*) => {$(
        impl Transformed for $real {
            type Real = $real;
            const SEGMENTS: usize = 2;

            #[inline(always)]
            fn pack(first: Self, second: Self) -> Complex<$real> {
                Complex::new(first, second)
            }

            #[inline(always)]
            fn unpack(point: Complex<$real>, segment: usize) -> Self {
                if segment == 0 { point.re } else { point.im }
            }
        }

        impl Transformed for Complex<$real> {
            type Real = $real;
            const SEGMENTS: usize = 1;

            #[inline(always)]
            fn pack(first: Self, _: Self) -> Self {
                first
            }

            #[inline(always)]
            fn unpack(point: Self, _: usize) -> Self {
                point
            }
        }
    )*};
}

transformed!(f32, f64);

/// How the rows are cut up, and the order of their transforms.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Segments {
    /// Outputs of a segment.
    pub hop: u32,
    /// Points of a transform before its first output.
    pub skip: u32,
    /// Points of a transform before its first output's window.
    pub lead: u32,
    /// The number of a launch's first transform.
    pub first: u32,
    /// The transforms of a row and the rows of a group, with the one that counts faster first.
    pub counts: [Divisor; 2],
    /// Whether that is the rows. Zero or one.
    pub is_interleaved: u32,
    /// Zero or one.
    pub is_correlation: u32,
}

/// What one transform works on.
#[derive(Clone, Copy)]
pub struct Place {
    /// Of rows.
    pub group: u32,
    /// Within the group.
    pub row: i32,
    /// Of its first segment.
    pub first_output: i64,
}

#[inline_all]
impl Segments {
    /// That of one of a launch's transforms, each of which has so many `segments`.
    pub fn place(&self, transform: u32, segments: usize) -> Place {
        let mut group = self.first + transform;
        let (fast, slow) =
            (self.counts[0].take_digit(&mut group), self.counts[1].take_digit(&mut group));
        let (row, along) = if self.is_interleaved != 0 { (fast, slow) } else { (slow, fast) };
        Place { group, row, first_output: i64::from(along) * segments as i64 * i64::from(self.hop) }
    }

    /// The points `pitch` apart from `column`.
    pub(super) fn load<T: Transformed>(
        &self,
        thread: Thread,
        (signal, place): (Signal<T>, Place),
        [column, pitch]: [usize; 2],
        mark: InOut<u64, 1>,
    ) -> Points<T::Real> {
        let first = place.first_output - i64::from(self.lead) + column as i64;
        let mut values = [load_line(signal, first, pitch), [T::zeroed(); RADIX]];
        if T::SEGMENTS == 2 {
            values[1] = load_line(signal, first + i64::from(self.hop), pitch);
        }
        pack(thread, values, mark)
    }

    /// Stores those of the points `pitch` apart from `column` that are outputs.
    pub(super) fn store<T: Transformed>(
        &self,
        thread: Thread,
        (output, place): (Output<T, 3>, Place),
        [column, pitch]: [usize; 2],
        points: Points<T::Real>,
        mark: InOut<u64, 1>,
    ) {
        if !total(&points).is_all_finite() {
            mark.atomic_max(thread, 0, OVERFLOW);
        }
        let line = output.at(place.group).at(place.row);
        let (len, first) = (line.len() as i64, column as i64 - i64::from(self.skip));
        for segment in 0..T::SEGMENTS {
            let start = len.min(place.first_output + segment as i64 * i64::from(self.hop));
            let kept = line.window(start, [(len - start).min(self.hop.into()) as usize]);
            let put = |kept: Output<T, 1>| {
                for i in 0..RADIX {
                    kept.write_clipped(
                        thread,
                        first + (i * pitch) as i64,
                        T::unpack(points[i], segment),
                    );
                }
            };
            match kept.contiguous() {
                Some(adjacent) => put(adjacent),
                None => put(kept),
            }
        }
    }
}

/// It is finite only if every value is.
#[inline(always)]
fn total<S: Sum>(values: &[S; RADIX]) -> S {
    (1..RADIX).fold(values[0], |sum, i| sum.plus(values[i]))
}

#[inline(always)]
pub(super) fn pack<T: Transformed>(
    thread: Thread,
    mut values: [[T; RADIX]; 2],
    mark: InOut<u64, 1>,
) -> Points<T::Real> {
    if !T::pack(total(&values[0]), total(&values[1])).is_all_finite() {
        mark.atomic_max(thread, 0, OUTLIER);
        for value in values.as_flattened_mut() {
            *value = if value.is_all_finite() { *value } else { T::zeroed() };
        }
    }
    from_fn(|i| T::pack(values[0][i], values[1][i]))
}

#[inline(always)]
fn load_line<T: Transformed>(signal: Signal<T>, first: i64, pitch: usize) -> [T; RADIX] {
    let reach = (RADIX - 1) * pitch;
    let within = signal.line.try_window(first - signal.extension.pad, [reach + 1]);
    if let Some(adjacent) = within.and_then(|line| line.contiguous()) {
        return from_fn(|i| signal.value(adjacent.read(i * pitch)));
    }
    if !signal.is_extended(first, first + reach as i64) {
        return from_fn(|i| signal.inside(first + (i * pitch) as i64));
    }
    // Values that shift along need only one copy of the boundary's code, and no indexed registers.
    let mut values = [T::zeroed(); RADIX];
    for i in 0..opaque(RADIX as u32) as usize {
        let next = signal.get(first + (i * pitch) as i64);
        values = from_fn(|i| if i + 1 < RADIX { values[i + 1] } else { next });
    }
    values
}
