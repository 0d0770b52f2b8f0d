//! The checking device finds planted bugs. The operations' tests show that it passes the library.

use crate::support::assert_fails;
use anyhow::Result;
use inbounds::Stream;
use test_kernels::{THREADS, racy};

register!(CheckingCpu: a_missing_barrier, a_read_of_unwritten_shared_memory, a_race_between_blocks);
register!(CheckingCpu: an_atomic_races_with_a_plain_access);
register!(All: atomics_do_not_race_and_are_checked);
register!(Cpu: a_race_is_only_a_wrong_value);

fn a_missing_barrier(stream: &Stream) -> Result<()> {
    let mut output = stream.zeros([THREADS])?;
    // The read comes after the write on the CPU, and then before it.
    for (offset, later, earlier) in [(-1, 1, 0), (3, 3, 0)] {
        stream.launch(racy::missing_barrier, 1, (offset, &mut output))?;
        assert_fails(
            stream.wait(),
            &format!(
                "kernel `missing_barrier`: thread {later} of block 0 races with thread {earlier} of block 0 on `tile`"
            ),
        );
    }
    stream.launch(racy::missing_barrier, 1, (0, &mut output))?;
    assert_eq!(stream.download(&output)?, [2.0; THREADS]);
    Ok(())
}

fn a_read_of_unwritten_shared_memory(stream: &Stream) -> Result<()> {
    stream.launch(racy::short_fill, 2, (&mut stream.zeros([2 * THREADS])?,))?;
    assert_fails(
        stream.wait(),
        "kernel `short_fill`: thread 63 of block 1 reads a cell of `tile` that no thread has written",
    );
    Ok(())
}

fn a_race_between_blocks(stream: &Stream) -> Result<()> {
    stream.launch(racy::shared_counter, 2, (&mut stream.zeros([1])?,))?;
    assert_fails(
        stream.wait(),
        "kernel `shared_counter`: thread 5 of block 1 races with thread 5 of block 0 on `counter`",
    );
    Ok(())
}

fn an_atomic_races_with_a_plain_access(stream: &Stream) -> Result<()> {
    for (reader, later) in [(0, 1), (9, 9)] {
        stream.launch(racy::raise, 1, (reader, &mut stream.zeros([1])?))?;
        let race = format!("thread {later} of block 0 races with thread 0 of block 0 on `largest`");
        assert_fails(stream.wait(), &format!("kernel `raise`: {race}"));
        stream.launch(racy::early_count, 1, (reader, &mut stream.zeros([1])?))?;
        assert_fails(
            stream.wait(),
            &format!("kernel `early_count`: {}", race.replace("largest", "count")),
        );
    }
    Ok(())
}

fn atomics_do_not_race_and_are_checked(stream: &Stream) -> Result<()> {
    let mut largest = stream.zeros([1])?;
    stream.launch(racy::raise, 100, (u64::MAX, &mut largest))?;
    assert_eq!(stream.download(&largest)?, [100 * THREADS as u64 - 1]);
    stream.launch(racy::raise, 1, (u64::MAX, &mut stream.zeros([0])?))?;
    assert!(matches!(stream.wait(), Err(inbounds::Error::OutOfBounds { index: 0, len: 0, .. })));
    Ok(())
}

fn a_race_is_only_a_wrong_value(stream: &Stream) -> Result<()> {
    let mut counter = stream.zeros([1])?;
    stream.launch(racy::shared_counter, 10_000, (&mut counter,))?;
    assert!((1..=10_000).contains(&stream.download(&counter)?[0]));
    Ok(())
}
