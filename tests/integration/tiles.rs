//! The `tuning` module: grids, cursors, slices, asynchronous copies and matrix products.

use crate::support::{Placement, assert_fails};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Error, Stream};
use test_kernels::THREADS;
use test_kernels::tiled::{self, Access, CULPRIT, LINES, MOVES};

register!(CpuAndGpu: a_cursor_finds_its_places_and_no_others, a_stray_access_stops_its_warp_and_is_an_error);
register!(All: grids_take_arrays_and_bad_data_is_rejected, an_array_too_large_for_grids_is_refused);
register!(All: the_corner_of_a_factor_does_not_wrap, an_empty_axis_has_no_quads);
register!(CheckingCpu: a_copy_read_too_early_is_a_race);

fn a_cursor_finds_its_places_and_no_others(stream: &Stream) -> Result<()> {
    const SHAPE: [usize; 3] = [4, 5, 6];
    let values: Vec<f32> = (1..=120).map(|value| value as f32).collect();
    let (mut found, mut hits) = (stream.zeros([2, 3, 4])?, 0);
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let source = Placement::random(rng, [1, 4, 5, 6]).upload(stream, &values)?;
        // Positions that wrap in 32 bits must not come back inside.
        let mut rarely = |usual: std::ops::Range<i32>, extremes: [i32; 2]| {
            if rng.usize(..12) == 0 { extremes[rng.usize(..2)] } else { rng.i32(usual) }
        };
        let start = [0; 3].map(|_| rarely(-1..5, [i32::MIN, i32::MAX]));
        let steps = [[0; 3]; 3].map(|step| step.map(|_| rarely(-1..3, [-32768, 32767]) as i16));
        let shift = rarely(-2..3, [-1 << 30, 1 << 30]);
        stream.launch(tiled::gather, 1, (source.view(), start, steps, shift, &mut found))?;

        for (number, got) in stream.download(&found)?.into_iter().enumerate() {
            let index = [number / 12, number / 4 % 3, number % 4];
            let position = |axis: usize| {
                let moves = (0..3).filter(|&m| MOVES[m][axis]);
                let moved: i64 = moves.map(|m| index[m] as i64 * i64::from(steps[m][axis])).sum();
                let position =
                    i64::from(start[axis]) + moved + i64::from(if axis == 0 { shift } else { 0 });
                usize::try_from(position).ok().filter(|&position| position < SHAPE[axis])
            };
            let want = (|| Some(values[position(0)? * 30 + position(1)? * 6 + position(2)?]))();
            assert_eq!(got, want.unwrap_or(0.0), "seed {seed}, place {index:?}");
            hits += usize::from(want.is_some());
        }
    }
    assert!(hits > 400, "only {hits} places were inside");
    Ok(())
}

fn a_stray_access_stops_its_warp_and_is_an_error(stream: &Stream) -> Result<()> {
    let source = stream.upload([2, 1, 1, 1], &[f32::from_bits(0x3c00_3c00); 2])?;
    let words = [Access::Read, Access::Write, Access::WriteIf, Access::Copy];
    let cases = (words.map(|access| (access, "cells", 4 * LINES, 1)).into_iter())
        .chain([(Access::Slide, "cells", 4 * LINES, 7)])
        .chain([(Access::Item, "source", 2, 1), (Access::Matrix, "cells", LINES, 9)]);
    for (access, name, len, width) in cases {
        let mut sums = stream.zeros([THREADS])?;
        let last = (len - width) as i64;
        for (bad, shown) in [(-1, -1), (last + 1, len as i64), (1 << 32, 1 << 32)] {
            stream.launch(
                tiled::stray_then_multiply,
                1,
                (access as u32, bad, source.view(), &mut sums),
            )?;
            let Err(Error::OutOfBounds { array, index, thread, .. }) = stream.wait() else {
                panic!("{access:?} at {bad} was not reported");
            };
            assert_eq!((&*array, index, thread as usize / 32), (name, shown, CULPRIT / 32));
        }
        stream.launch(
            tiled::stray_then_multiply,
            1,
            (access as u32, last, source.view(), &mut sums),
        )?;
        assert_eq!(stream.download(&sums)?, [16.0; THREADS], "{access:?}");
    }
    Ok(())
}

fn a_copy_read_too_early_is_a_race(stream: &Stream) -> Result<()> {
    let (source, mut output) = (stream.upload([1; 4], &[3.0])?, stream.zeros([THREADS])?);
    stream.launch(tiled::early_read, 1, (true, source.view(), &mut output))?;
    assert_fails(
        stream.wait(),
        "kernel `early_read`: thread 0 of block 0 races with thread 63 of block 0 on `tile`",
    );
    stream.launch(tiled::early_read, 1, (false, source.view(), &mut output))?;
    assert_eq!(stream.download(&output)?, [3.0; THREADS]);
    Ok(())
}

fn grids_take_arrays_and_bad_data_is_rejected(stream: &Stream) -> Result<()> {
    let (good, mut doubled) = (stream.upload([2, 3], &[1, 2, 3, 4, 5, 6])?, stream.zeros([2, 3])?);
    stream.launch(
        tiled::double_rows,
        2,
        (&stream.upload([2, 3], &[1, 2, 3, 4, 5, -6])?, &mut doubled),
    )?;
    let Err(Error::Rejected { kernel, code, details, block, thread, .. }) = stream.wait() else {
        panic!("the negative value was not reported");
    };
    assert_eq!((kernel, code, details, block, thread), ("double_rows", 7, [1, u64::MAX - 2], 1, 2));
    stream.launch(tiled::double_rows, 2, (&good, &mut doubled))?;
    assert_eq!(stream.download(&doubled)?, [2, 4, 6, 8, 10, 12]);
    Ok(())
}

fn an_array_too_large_for_grids_is_refused(stream: &Stream) -> Result<()> {
    let (source, mut target) = (stream.zeros([0, (1 << 30) + 1])?, stream.zeros([1, 1])?);
    let error = stream.launch(tiled::double_rows, 1, (&source, &mut target)).unwrap_err();
    assert!(matches!(error, Error::InvalidArgument { argument: "source", .. }), "{error}");
    Ok(())
}

fn the_corner_of_a_factor_does_not_wrap(stream: &Stream) -> Result<()> {
    stream.launch(tiled::far_factor, 1, (0,))?;
    stream.wait()?;
    stream.launch(tiled::far_factor, 1, (1 << 63,))?;
    assert!(matches!(stream.wait(), Err(Error::OutOfBounds { .. })));
    Ok(())
}

fn an_empty_axis_has_no_quads(stream: &Stream) -> Result<()> {
    let mut count = stream.upload([1], &[-1])?;
    stream.launch(tiled::count_quads, 1, (&stream.zeros([1, 0])?, &mut count))?;
    assert_eq!(stream.download(&count)?, [0]);
    Ok(())
}
