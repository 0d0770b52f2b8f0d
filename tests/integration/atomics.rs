//! The values, the results and the checks of the atomic updates.

use anyhow::Result;
use fastrand::Rng;
use inbounds::{Error, Stream};
use inbounds_kernels::{AtomicNumber, Float, bf16, f16};
use std::{fmt::Debug, ops::Mul};
use test_kernels::{THREADS, atomics};

register!(All:
    every_update_of_every_type,
    no_float_addition_is_lost,
    compare_and_swap_builds_any_update,
    an_index_out_of_range_is_an_error,
);

/// Whether the threads took turns in some order: each saw what another left, or the `start`.
fn is_a_series<T: Copy + Ord>(
    [start, end]: [T; 2],
    before: &[T],
    values: &[T],
    update: fn(T, T) -> T,
) -> bool {
    let mut seen = [before, &[end]].concat();
    let mut left: Vec<T> =
        before.iter().zip(values).map(|(&old, &value)| update(old, value)).chain([start]).collect();
    seen.sort();
    left.sort();
    seen == left
}

fn every_update_of_every_type(stream: &Stream) -> Result<()> {
    macro_rules! check {
        ($($kernel:ident: $integer:ident),*) => {$(
            let rng = &mut Rng::with_seed(1);
            let values: Vec<$integer> = (0..THREADS).map(|_| rng.$integer(..)).collect();
            let start: Vec<$integer> = (0..8).map(|_| rng.$integer(..)).collect();
            let (mut cells, mut before) = (stream.upload([8], &start)?, stream.zeros([8, THREADS])?);
            stream.launch(atomics::$kernel, 1, ([0, 0], &stream.upload([THREADS], &values)?, &mut cells, &mut before))?;
            let (end, updates) = (stream.download(&cells)?, [$integer::wrapping_add, Ord::min, Ord::max, |_, new| new]);
            for (cell, before) in stream.download(&before)?.chunks(THREADS).enumerate() {
                let is_right = is_a_series([start[cell], end[cell]], before, &values, updates[cell % 4]);
                assert!(is_right, "cell {cell} of {}", stringify!($integer));
            }
        )*};
    }
    check!(update_u32: u32, update_i32: i32, update_u64: u64, update_i64: i64);
    Ok(())
}

fn no_float_addition_is_lost(stream: &Stream) -> Result<()> {
    fn check<T: Float + PartialEq + Debug>(stream: &Stream) -> Result<()> {
        // Their sum is exact in any order, even in `bf16`.
        let number = |value: usize| T::narrow((value as f32 / 4.0).into());
        let values: Vec<T> = (0..4 * THREADS).map(|i| number(i % 2)).collect();
        let (given, mut cells) = (stream.upload([values.len()], &values)?, stream.zeros([2])?);
        stream.launch(atomics::add_floats::<T>, 4, (&given, &mut cells))?;
        assert_eq!(stream.download(&cells)?, [number(2 * THREADS); 2]);
        Ok(())
    }
    [check::<f16>, check::<bf16>, check::<f32>, check::<f64>]
        .iter()
        .try_for_each(|check| check(stream))
}

fn compare_and_swap_builds_any_update(stream: &Stream) -> Result<()> {
    fn check<T: AtomicNumber + PartialEq + Mul<Output = T> + From<u16> + Debug>(
        stream: &Stream,
    ) -> Result<()> {
        let values: Vec<T> =
            (0..4 * THREADS).map(|i| if i % 20 == 0 { 2 } else { 1 }.into()).collect();
        let (given, mut cell) =
            (stream.upload([values.len()], &values)?, stream.upload([1], &[3.into()])?);
        stream.launch(atomics::multiply::<T>, 4, (&given, &mut cell))?;
        assert_eq!(stream.download(&cell)?, [(3 << 13).into()]);
        Ok(())
    }
    [check::<u32>, check::<i64>, check::<f32>, check::<f64>]
        .iter()
        .try_for_each(|check| check(stream))
}

fn an_index_out_of_range_is_an_error(stream: &Stream) -> Result<()> {
    for (first, name, want) in
        [([-1, 0], "cells", -1), ([0, 1], "shared", 4), ([0, -1], "shared", -1)]
    {
        let (values, mut cells, mut before) =
            (stream.zeros([THREADS])?, stream.zeros([8])?, stream.zeros([8, THREADS])?);
        stream.launch(atomics::update_u64, 1, (first, &values, &mut cells, &mut before))?;
        let error = stream.wait().unwrap_err();
        assert!(
            matches!(&error, Error::OutOfBounds { array, index, .. } if array == name && *index == want),
            "{error}"
        );
    }
    Ok(())
}
