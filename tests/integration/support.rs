//! Random data, comparisons, and arrays in awkward places.

use anyhow::Result;
use fastrand::Rng;
use inbounds::{Array, Stream, View, ViewMut};
use std::fmt::Debug;

/// Fills outputs and the gaps around views. No test's right answer comes near it.
pub const POISON: f32 = -3.0e30;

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
    assert_eq!(got.len(), want.len(), "lengths differ for {case:?}");
    let tolerance = 2.0 * f64::from(f32::EPSILON) * terms.max(1) as f64;
    for (i, (&got, &want)) in got.iter().zip(want).enumerate() {
        let got = f64::from(got);
        let agrees =
            (got - want).abs() <= tolerance || got == want || (got.is_nan() && want.is_nan());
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
        let mut all = vec![POISON; self.capacity];
        self.positions().zip(values).for_each(|(position, &value)| all[position] = value);
        Ok(Placed { place: self, array: stream.upload([self.capacity], &all)? })
    }
}

pub struct Placed<const N: usize> {
    place: Placement<N>,
    array: Array<f32, 1>,
}

impl<const N: usize> Placed<N> {
    pub fn view(&self) -> View<'_, f32, N> {
        self.array.strided(self.place.offset, self.place.shape, self.place.strides).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, f32, N> {
        self.array.strided_mut(self.place.offset, self.place.shape, self.place.strides).unwrap()
    }

    /// The view's elements, after checking that nothing around them was written.
    pub fn download(&self, stream: &Stream) -> Result<Vec<f32>> {
        let mut all = stream.download(&self.array)?;
        let values = self
            .place
            .positions()
            .map(|position| std::mem::replace(&mut all[position], POISON))
            .collect();
        assert!(all.iter().all(|&value| value == POISON), "wrote outside {:?}", self.place);
        Ok(values)
    }

    /// Makes an array that a fault has spoiled readable, by a launch that "replaces" it with itself.
    pub fn accept_contents(&mut self, stream: &Stream) -> Result<()> {
        Ok(stream.launch(test_kernels::sound::leave, 1, (&mut self.array,))?)
    }
}
