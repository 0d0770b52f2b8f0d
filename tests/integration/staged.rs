//! Tiles and records in shared memory.

use crate::support::{Number, Placement};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Error, Stream, f16};
use test_kernels::{THREADS, staged};

register!(All: a_pipeline_loads_each_step_with_zeros_outside, records_keep_their_fields, each_axis_is_checked);
register!(CheckingCpu: a_stage_that_is_still_loading_is_a_race);

fn a_pipeline_loads_each_step_with_zeros_outside(stream: &Stream) -> Result<()> {
    fn check<T: Number, const STAGES: usize>(stream: &Stream) -> Result<()> {
        let rng = &mut Rng::with_seed(1);
        for case in 0..40 {
            // Half of them move in lines of 16 bytes.
            let (unit, steps) = (if case % 2 == 0 { 8 } else { 1 }, rng.usize(..7));
            let shape = [rng.usize(1..30), unit * rng.usize(1..40 / unit)];
            let near = [rng.i64(-7..7), unit as i64 * rng.i64(-2..3)];
            let start = [[i64::MIN, 0], [0, i64::MAX], [0, i64::MIN], [1 << 61, 1 << 61]]
                .get(case)
                .copied()
                .unwrap_or(near);
            let values: Vec<_> =
                (0..shape[0] * shape[1]).map(|i| T::nearest(1.0 + i as f32)).collect();
            let place =
                if unit == 8 { Placement::dense(shape, 8) } else { Placement::random(rng, shape) };
            let (source, mut targets) =
                (place.upload_as(stream, &values)?, stream.zeros([steps, 24, 5])?);
            stream.launch(
                staged::transpose::<T, STAGES>,
                1,
                (start, source.view(), &mut targets),
            )?;
            for (i, got) in stream.download(&targets)?.into_iter().enumerate() {
                let [row, column] = [(0, i / 120 * 5 + i % 5), (1, i / 5 % 24)]
                    .map(|(axis, offset)| offset.wrapping_add(start[axis] as usize));
                let want = if row < shape[0] && column < shape[1] {
                    values[row * shape[1] + column]
                } else {
                    T::nearest(0.0)
                };
                assert_eq!(got, want, "element {i} of {shape:?} from {start:?}");
            }
        }
        Ok(())
    }
    [check::<f16, 1>, check::<f16, 4>, check::<f32, 2>, check::<f64, 1>, check::<f64, 4>]
        .iter()
        .try_for_each(|check| check(stream))
}

fn records_keep_their_fields(stream: &Stream) -> Result<()> {
    let mut fields = stream.zeros([THREADS, 3])?;
    stream.launch(staged::pass_records, 1, (&mut fields,))?;
    let want = (1..=THREADS).map(|i| (i % THREADS) as f64).flat_map(|i| [i / 3.0, 300.0 + i, i]);
    assert_eq!(stream.download(&fields)?, want.collect::<Vec<_>>());
    Ok(())
}

fn each_axis_is_checked(stream: &Stream) -> Result<()> {
    let cases = [
        (0, [0, 16], "tile", 16),
        (0, [-1, 0], "tile", 16),
        (1, [16, 0], "tile", 16),
        (2, [0, 4], "tile", 4),
        (3, [3, 0], "pairs", 3),
        (4, [-1, 0], "pairs", 3),
        (5, [0, 16], "tile", 16),
        (5, [0, -8], "tile", 16),
    ];
    for (how, index, name, want) in cases {
        stream.launch(staged::reach, 1, (how, index))?;
        let error = stream.wait().unwrap_err();
        assert!(
            matches!(&error, Error::OutOfBounds { array, len, .. } if array == name && *len == want),
            "{how}: {error}"
        );
    }
    stream.launch(staged::reach, 1, (5, [0, 4]))?;
    assert!(matches!(stream.wait(), Err(Error::KernelPanic { .. })));
    Ok(())
}

fn a_stage_that_is_still_loading_is_a_race(stream: &Stream) -> Result<()> {
    stream.launch(staged::read_early, 1, (&stream.zeros([1, 4])?,))?;
    assert!(matches!(stream.wait(), Err(Error::DataRace { .. })));
    Ok(())
}
