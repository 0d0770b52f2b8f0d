//! Indices out of range, and panics.

use crate::support::{Placement, assert_fails};
use anyhow::Result;
use inbounds::{Array, Error, Mode, Stream};
use test_kernels::faulty::{self, Access, BLOCKS, CULPRIT, TILE_LEN};
use test_kernels::{THREADS, sound};

register!(CpuAndGpu: fault_4_an_index_out_of_range_is_an_error, a_wrapped_index_shows_as_minus_one, a_panic_is_an_error);
register!(CpuAndGpu: a_fault_reaches_only_its_own_stream, a_spoiled_result_is_never_read_as_good, a_fault_in_every_thread);

const SHAPE: [usize; 3] = [2, 3, 8];

/// Runs one access. Returns the value that it read, after checking that nothing stray was written.
fn stray(stream: &Stream, access: Access, index: [i64; 3]) -> Result<inbounds::Result<f32>> {
    let place = Placement::dense(SHAPE, 64);
    let source = place.upload(stream, &(0..48).map(|i| i as f32).collect::<Vec<_>>())?;
    let (mut target, mut cells) =
        (place.upload(stream, &[5.0; 48])?, place.upload(stream, &[5.0; 48])?);
    stream.launch(
        faulty::stray,
        BLOCKS,
        (access as u32, index, source.view(), target.view_mut(), cells.view_mut()),
    )?;
    let outcome = stream.wait();
    if outcome.is_err() {
        for placed in [&mut target, &mut cells] {
            placed.accept_contents(stream)?;
            assert_eq!(placed.download(stream)?, [5.0; 48]);
        }
    }
    let value = cells.download(stream)?[0];
    Ok(outcome.map(|()| value))
}

fn fault_4_an_index_out_of_range_is_an_error(stream: &Stream) -> Result<()> {
    // The access, its array, the lengths it is checked against, and what the last valid index reads.
    let cases = [
        (Access::Read, "source", SHAPE, 47.0),
        (Access::Write, "target", SHAPE, 7.0),
        (Access::UpdateRead, "cells", SHAPE, 5.0),
        (Access::Descend, "source", SHAPE, 47.0),
        (Access::Window, "source", SHAPE, 47.0),
        (Access::QuadRead, "source", [2, 3, 2], 47.0),
        (Access::SharedRead, "tile", [1, 1, TILE_LEN], 7.0),
        (Access::SharedWrite, "tile", [1, 1, TILE_LEN], 7.0),
        (Access::SharedWindow, "tile", [1, 1, TILE_LEN], 7.0),
    ];
    for (access, name, lens, last_value) in cases {
        let width = if matches!(access, Access::Window | Access::SharedWindow) { 2 } else { 1 };
        let last = lens.map(|len| len as i64 - width);
        for place in if name == "tile" { 2..3 } else { 0..3 } {
            let (len, axis) = (lens[place], if name == "tile" { 0 } else { place });
            // 2^32 would pass a check that was made in 32 bits.
            for (bad, shown) in
                [(-1, -1), (last[place] + 1, len as i64), (1 << 32, 1 << 32), (i64::MIN, i64::MIN)]
            {
                let mut index = [0; 3];
                index[place] = bad;
                let (block, thread) = CULPRIT;
                assert_fails(
                    stray(stream, access, index)?,
                    &format!(
                        "kernel `stray`: index {shown} is outside axis {axis} of `{name}`, of length {len} \
                         (block {block}, thread {thread})"
                    ),
                );
            }
        }
        assert_eq!(stray(stream, access, last)?, Ok(last_value), "{access:?}");
    }
    Ok(())
}

/// Launches a kernel whose first thread reads index -1, and returns its output.
fn spoiled(stream: &Stream) -> Result<Array<f32, 1>> {
    let mut output = stream.zeros([100])?;
    stream.launch(faulty::delay, 2, (&stream.upload([100], &[1.0; 100])?, &mut output))?;
    Ok(output)
}

const MINUS_ONE: &str =
    "kernel `delay`: index -1 is outside axis 0 of `input`, of length 100 (block 0, thread 0)";

fn a_wrapped_index_shows_as_minus_one(stream: &Stream) -> Result<()> {
    let error = stream.download(&spoiled(stream)?).unwrap_err();
    assert!(
        matches!(&error, Error::OutOfBounds { kernel: "delay", index: -1, len: 100, .. })
            && !error.is_fatal()
    );
    assert_eq!(error.to_string(), MINUS_ONE);
    Ok(())
}

fn a_panic_is_an_error(stream: &Stream) -> Result<()> {
    let mut output = stream.zeros([BLOCKS * THREADS])?;
    for (operands, text) in
        [([0, 1, 0], "not positive"), ([1, 0, 0], "divide by zero"), ([1, 1, 2], "out of bounds")]
    {
        stream.launch(faulty::panics, BLOCKS, (operands, &mut output))?;
        let Err(Error::KernelPanic { kernel, message, block, thread, .. }) = stream.wait() else {
            panic!("no panic was reported for {operands:?}");
        };
        assert_eq!((kernel, (block, thread)), ("panics", CULPRIT));
        assert_eq!(
            message.map(|message| message.contains(text)),
            (!stream.device().is_gpu()).then_some(true)
        );
    }
    stream.launch(faulty::panics, BLOCKS, ([10, 2, 1], &mut output))?;
    assert_eq!(
        stream.download(&output)?,
        [[1; THREADS], [1; THREADS], [15; THREADS], [1; THREADS]].concat()
    );
    Ok(())
}

fn a_fault_reaches_only_its_own_stream(stream: &Stream) -> Result<()> {
    let other = stream.device().stream()?;
    let earlier = stream.depth_mask(&stream.upload([1], &[2.0])?)?;
    spoiled(stream)?;
    assert_eq!(other.download(&earlier)?, [1.0]);
    other.wait()?;
    assert_fails(stream.download(&earlier), MINUS_ONE);
    assert_eq!(stream.download(&earlier)?, [1.0]);

    // A stream that ends with a fault unread does not leave it to the next one.
    spoiled(&other)?;
    drop(other);
    Ok(stream.device().stream()?.wait()?)
}

fn a_spoiled_result_is_never_read_as_good(stream: &Stream) -> Result<()> {
    let other = stream.device().stream()?;
    let (mut output, one) = (spoiled(stream)?, other.upload([1], &[1.0])?);
    let uploaded_later = stream.upload([1], &[4.0])?;
    let mut barely_written = other.depth_mask(&output)?;
    other.launch(sound::leave, 1, (&mut barely_written,))?;
    let (derived, mut copied) = (other.convolve(&output, &one, Mode::Same)?, other.zeros([100])?);
    other.copy(&derived, &mut copied)?;
    other.depth_mask_in_place(&mut copied)?;
    assert_fails(other.download(&copied), MINUS_ONE);
    assert_fails(other.download(&barely_written), MINUS_ONE);
    other.wait()?;
    assert_fails(stream.wait(), MINUS_ONE);
    assert_eq!(stream.download(&uploaded_later)?, [4.0]);

    assert_fails(stream.download(&output), MINUS_ONE);
    assert_fails(stream.depth_mask(&output), MINUS_ONE);
    stream.depth_mask_into(&one, output.view_mut().slice(0, 0..1)?)?;
    assert_fails(stream.download(&output), MINUS_ONE);
    stream.launch(sound::slow_copy, 2, (0, &stream.upload([100], &[3.0; 100])?, &mut output))?;
    assert_eq!(stream.download(&output)?, [3.0; 100]);
    Ok(())
}

fn a_fault_in_every_thread(stream: &Stream) -> Result<()> {
    let mut output = stream.zeros([500 * THREADS])?;
    stream.launch(faulty::delay, 500, (&stream.zeros([0])?, &mut output))?;
    let Err(Error::OutOfBounds { index, block, thread, .. }) = stream.wait() else {
        panic!("no fault")
    };
    assert_eq!(
        index + 1,
        i64::from(block) * THREADS as i64 + i64::from(thread),
        "the record mixes two threads"
    );
    Ok(())
}
