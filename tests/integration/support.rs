//! Random data, comparisons, and arrays in awkward places.

use anyhow::Result;
use fastrand::Rng;
use inbounds::{Array, Complex, Element, Float, Stream, View, ViewMut, bf16, f16};
use std::fmt::Debug;

/// Fills outputs and the gaps around views. No test's right answer comes near it.
pub const POISON: f32 = -3.0e30;

pub trait Number: Float + Into<f64> + PartialEq + Debug {
    /// The relative error of one rounding to this type.
    const ROUNDING: f64;

    fn nearest(value: f32) -> Self;
}

macro_rules! numbers {
    ($($number:ty: $bits:literal, $nearest:path;)*) => {$(
        impl Number for $number {
            const ROUNDING: f64 = 1.0 / (1u64 << $bits) as f64;

            fn nearest(value: f32) -> Self {
                $nearest(value)
            }
        }
    )*};
}

numbers! {
    f32: 24, f32::from;
    f64: 53, f64::from;
    f16: 11, f16::from_f32;
    bf16: 8, bf16::from_f32;
}

/// A type whose arrays can be filled with [`POISON`].
pub trait Poisoned: Element + PartialEq + Debug {
    fn poison() -> Self;
}

impl<T: Number> Poisoned for T {
    fn poison() -> Self {
        T::nearest(POISON)
    }
}

impl Poisoned for Complex<f32> {
    fn poison() -> Self {
        Self::new(POISON, POISON)
    }
}

impl Poisoned for Complex<f64> {
    fn poison() -> Self {
        Self::new(POISON.into(), POISON.into())
    }
}

/// The checking device is slow, and needs to see each path only once or twice.
pub fn seeds(stream: &Stream, count: u64) -> std::ops::Range<u64> {
    0..if stream.device() == inbounds::Device::checking_cpu() { count.div_ceil(10) } else { count }
}

pub fn random(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

/// Replaces a few values with NaN and infinities.
pub fn spoil(rng: &mut Rng, values: &mut [f32]) {
    if !values.is_empty() {
        for _ in 0..rng.usize(0..3) {
            values[rng.usize(..values.len())] =
                [f32::NAN, f32::INFINITY, f32::NEG_INFINITY][rng.usize(..3)];
        }
    }
}

/// Each result is a sum of up to `terms` products of values in [-1, 1].
#[track_caller]
pub fn assert_close(got: &[f32], want: &[f64], terms: usize, case: impl Debug) {
    assert_close_as(got, want, terms, case);
}

/// The halves are summed in `f32`, and rounded once.
#[track_caller]
pub fn assert_close_as<T: Number>(got: &[T], want: &[f64], terms: usize, case: impl Debug) {
    assert_eq!(got.len(), want.len(), "lengths differ for {case:?}");
    let of_sum = 4.0 * T::ROUNDING.min(f32::ROUNDING) * terms.max(1) as f64;
    let last_rounding = if size_of::<T>() == 2 { T::ROUNDING } else { 0.0 };
    for (i, (&got, &want)) in got.iter().zip(want).enumerate() {
        let (got, tolerance): (f64, _) = (got.into(), of_sum + last_rounding * want.abs());
        let is_near = want.is_finite() && (got - want).abs() <= tolerance;
        let agrees = is_near || got == want || (got.is_nan() && want.is_nan());
        assert!(agrees, "at {i}: {got}, expected {want}, for {case:?}");
    }
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: inbounds::Result<T>, message: &str) {
    assert_eq!(result.expect_err(message).to_string(), message);
}

/// Where the elements of a view lie in a larger array.
#[derive(Clone, Copy, Debug)]
pub struct Placement<const N: usize> {
    offset: usize,
    shape: [usize; N],
    strides: [isize; N],
    capacity: usize,
}

impl<const N: usize> Placement<N> {
    /// Row-major, `offset` elements into the array, with room after it.
    pub fn dense(shape: [usize; N], offset: usize) -> Self {
        let strides =
            std::array::from_fn(|axis| shape[axis + 1..].iter().product::<usize>() as isize);
        Self { offset, shape, strides, capacity: offset + shape.iter().product::<usize>() + 8 }
    }

    /// Like [`dense`](Self::dense), with the last two axes right after the first in memory.
    pub fn channels_last(shape: [usize; N], offset: usize) -> Self {
        let span = |axes: &[usize]| axes.iter().product::<usize>() as isize;
        let strides = std::array::from_fn(|axis| match axis {
            0 => span(&shape[1..]),
            _ if axis < N - 2 => span(&shape[axis + 1..N - 2]),
            _ => span(&shape[axis + 1..]) * span(&shape[1..N - 2]),
        });
        Self { strides, ..Self::dense(shape, offset) }
    }

    /// Dense half of the time. Otherwise axes may be permuted, reversed and spaced out.
    pub fn random(rng: &mut Rng, shape: [usize; N]) -> Self {
        if rng.bool() {
            return Self::dense(shape, if rng.bool() { 4 } else { rng.usize(..4) });
        }
        let mut order: [usize; N] = std::array::from_fn(|axis| N - 1 - axis);
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut offset, mut strides, mut span) = (rng.usize(..4), [0; N], rng.usize(1..3));
        let start = offset;
        for axis in order {
            strides[axis] = span as isize;
            if rng.usize(..4) == 0 {
                strides[axis] *= -1;
                offset += span * shape[axis].saturating_sub(1);
            }
            span = span * shape[axis].max(1) + rng.usize(..2);
        }
        Self { offset, shape, strides, capacity: start + span + 8 }
    }

    fn positions(self) -> impl Iterator<Item = usize> {
        (0..self.shape.iter().product()).map(move |mut rest: usize| {
            (0..N).rev().fold(self.offset, |position, axis| {
                let index = rest % self.shape[axis];
                rest /= self.shape[axis];
                position.wrapping_add_signed(index as isize * self.strides[axis])
            })
        })
    }

    /// Row-major `values` in this place, and poison everywhere else. An output needs no values.
    pub fn upload(self, stream: &Stream, values: &[f32]) -> Result<Placed<N>> {
        self.upload_as(stream, values)
    }

    pub fn upload_as<T: Poisoned>(self, stream: &Stream, values: &[T]) -> Result<Placed<N, T>> {
        let mut all = vec![T::poison(); self.capacity];
        self.positions().zip(values).for_each(|(position, &value)| all[position] = value);
        Ok(Placed { place: self, array: stream.upload([self.capacity], &all)? })
    }
}

pub struct Placed<const N: usize, T = f32> {
    place: Placement<N>,
    array: Array<T, 1>,
}

impl<const N: usize, T: Poisoned> Placed<N, T> {
    pub fn view(&self) -> View<'_, T, N> {
        self.array.strided(self.place.offset, self.place.shape, self.place.strides).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        self.array.strided_mut(self.place.offset, self.place.shape, self.place.strides).unwrap()
    }

    /// The view's elements, after checking that nothing around them was written.
    pub fn download(&self, stream: &Stream) -> Result<Vec<T>> {
        let mut all = stream.download(&self.array)?;
        let values = self
            .place
            .positions()
            .map(|position| std::mem::replace(&mut all[position], T::poison()))
            .collect();
        assert!(all.iter().all(|&value| value == T::poison()), "wrote outside {:?}", self.place);
        Ok(values)
    }
}

impl<const N: usize> Placed<N> {
    /// Makes an array that a fault has spoiled readable, by a launch that "replaces" it with itself.
    pub fn accept_contents(&mut self, stream: &Stream) -> Result<()> {
        Ok(stream.launch(test_kernels::sound::leave, 1, (&mut self.array,))?)
    }
}
