//! Collectives, and the loops over all of an array's elements.

use crate::support::{Number, Placement, random};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Error, Stream};
use inbounds_kernels::{Float, bf16, f16};
use test_kernels::THREADS;
use test_kernels::collectives::{self, compose};

register!(All:
    every_thread_gets_each_collective,
    a_kernel_loops_on_a_collective,
    a_fault_within_a_collective_is_an_error,
    a_fault_ends_a_loop_that_waits_for_a_vote,
    map_reaches_each_element_in_any_layout,
    map_refuses_different_shapes,
    fold_visits_each_element_once,
);

fn every_thread_gets_each_collective(stream: &Stream) -> Result<()> {
    fn check<const SIZE: usize>(stream: &Stream) -> Result<()> {
        let rng = &mut Rng::with_seed(1);
        let mut values: Vec<_> = (0..3 * SIZE).map(|_| rng.i32(..)).collect();
        values[2 * SIZE - 1] = 0;
        let (given, mut results) =
            (stream.upload([3, SIZE], &values)?, stream.zeros([3, SIZE, 8])?);
        stream.launch(collectives::every_collective::<SIZE>, 3, (&given, &mut results))?;
        for (row, results) in values.chunks(SIZE).zip(stream.download(&results)?.chunks(SIZE * 8)) {
            let row: Vec<i64> = row.iter().map(|&value| value.into()).collect();
            let (sum, least, most) =
                (row.iter().sum(), row.iter().min().unwrap(), row.iter().max().unwrap());
            let composed =
                row.iter().map(|&value| [value as u64 | 1, 7]).reduce(compose).unwrap()[1];
            for (thread, got) in results.chunks(8).enumerate() {
                let before = row[..thread].iter().sum();
                let want =
                    [sum, *least, *most, row.contains(&0).into(), composed as i64, sum, before, 3];
                assert_eq!(got, want, "thread {thread} of {SIZE}");
            }
        }
        Ok(())
    }
    [check::<1>, check::<33>, check::<64>, check::<1024>].iter().try_for_each(|check| check(stream))
}

fn a_kernel_loops_on_a_collective(stream: &Stream) -> Result<()> {
    let mut values: Vec<_> = (1..=THREADS).map(|value| value as f32).collect();
    for sum in [2080.0 / 128.0, f32::NAN] {
        let (mut given, mut results) = (stream.upload([THREADS], &values)?, stream.zeros([3])?);
        stream.launch(collectives::halve, 1, (&mut given, &mut results))?;
        let least = if sum.is_nan() { 2.0 } else { 1.0 } / 128.0;
        assert_eq!(format!("{:?}", stream.download(&results)?), format!("{:?}", [7.0, least, sum]));
        values[0] = f32::NAN;
    }
    Ok(())
}

fn a_fault_within_a_collective_is_an_error(stream: &Stream) -> Result<()> {
    let (mut values, mut results) =
        (stream.upload([THREADS - 1], &[9.0; THREADS - 1])?, stream.zeros([3])?);
    stream.launch(collectives::halve, 1, (&mut values, &mut results))?;
    let error = stream.wait().unwrap_err();
    assert!(
        matches!(&error, Error::OutOfBounds { array, index: 63, .. } if array == "values"),
        "{error}"
    );
    Ok(())
}

fn a_fault_ends_a_loop_that_waits_for_a_vote(stream: &Stream) -> Result<()> {
    let (values, mut found) = (stream.upload([3], &[7, 7, 0])?, stream.zeros([1])?);
    stream.launch(collectives::find_zero, 1, (&values, &mut found))?;
    assert_eq!(stream.download(&found)?, [2]);
    let values = stream.upload([3], &[7; 3])?;
    stream.launch(collectives::find_zero, 1, (&values, &mut found))?;
    let error = stream.wait().unwrap_err();
    assert!(matches!(error, Error::OutOfBounds { index: 3, .. }), "{error}");
    Ok(())
}

fn map_reaches_each_element_in_any_layout(stream: &Stream) -> Result<()> {
    fn check<T: Float + Number>(stream: &Stream) -> Result<()> {
        let rng = &mut Rng::with_seed(1);
        for _ in 0..40 {
            let (shape, choice) = ([rng.usize(..6), rng.usize(..300)], rng.bool());
            let is_chosen: Vec<_> = (0..shape[0] * shape[1]).map(|_| rng.bool()).collect();
            let [x, y]: [Vec<_>; 2] = [(); 2].map(|()| {
                random(rng, is_chosen.len())
                    .into_iter()
                    .map(|value| T::narrow(value.into()))
                    .collect()
            });
            let placed_x = Placement::random(rng, shape).upload_as(stream, &x)?;
            let mut placed_y = Placement::random(rng, shape).upload_as(stream, &y)?;
            let mask = stream.upload(shape, &is_chosen)?;
            let arguments = (choice, &mask, placed_x.view(), placed_y.view_mut());
            stream.launch(collectives::choose::<T>, rng.usize(1..5), arguments)?;
            for (i, got) in placed_y.download(stream)?.into_iter().enumerate() {
                let want = if is_chosen[i] == choice { x[i] } else { y[i] };
                assert_eq!(got.widen(), want.widen(), "element {i} of {shape:?}");
            }
        }
        Ok(())
    }
    [check::<f16>, check::<bf16>, check::<f32>, check::<f64>]
        .iter()
        .try_for_each(|check| check(stream))
}

fn map_refuses_different_shapes(stream: &Stream) -> Result<()> {
    let (mask, x, mut y) = (stream.zeros([4, 8])?, stream.zeros([8, 4])?, stream.zeros([4, 8])?);
    stream.launch(collectives::choose::<f32>, 1, (true, &mask, &x, &mut y))?;
    let error = stream.wait().unwrap_err();
    assert!(matches!(&error, Error::OutOfBounds { array, .. } if array == "x"), "{error}");
    Ok(())
}

fn fold_visits_each_element_once(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..40 {
        let shape = [rng.usize(1..4), rng.usize(1..900)];
        // Small integers, whose sums are exact.
        let rows: Vec<_> = (0..shape[0] * shape[1]).map(|_| f32::from(rng.i8(..))).collect();
        let (placed, mut marks) =
            (Placement::random(rng, shape).upload(stream, &rows)?, stream.zeros(shape)?);
        stream.launch(collectives::above_mean, shape[0], (placed.view(), &mut marks))?;
        let want = rows.chunks(shape[1]).flat_map(|row| {
            let sum: f32 = row.iter().sum();
            row.iter().map(move |x| x * row.len() as f32 > sum)
        });
        assert_eq!(stream.download(&marks)?, want.collect::<Vec<_>>(), "{shape:?}");
    }
    Ok(())
}
