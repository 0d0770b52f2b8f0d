//! Arrays that cross streams and threads.

use anyhow::Result;
use inbounds::{Array, Mode, Stream};
use rayon::prelude::*;
use std::thread;
use test_kernels::sound::slow_copy;

register!(CpuAndGpu: a_read_waits_for_a_write_on_another_stream, a_write_waits_for_reads_on_other_streams);
register!(CpuAndGpu: an_array_may_be_dropped_while_in_use, threads_share_arrays_and_streams);

/// A copy that reads its input some milliseconds after it is launched.
fn copy_late(stream: &Stream, input: &Array<f32, 1>) -> Result<Array<f32, 1>> {
    let mut output = stream.zeros(input.shape())?;
    stream.launch(slow_copy, 1, (1_000_000, input, &mut output))?;
    Ok(output)
}

fn a_read_waits_for_a_write_on_another_stream(stream: &Stream) -> Result<()> {
    let other = stream.device().stream()?;
    let written = copy_late(&other, &stream.upload([4], &[3.0; 4])?)?;
    assert_eq!(stream.download(&written)?, [3.0; 4]);
    Ok(())
}

fn a_write_waits_for_reads_on_other_streams(stream: &Stream) -> Result<()> {
    let readers = [stream.device().stream()?, stream.device().stream()?];
    let mut input = stream.upload([4], &[3.0; 4])?;
    let copies = [copy_late(&readers[0], &input)?, copy_late(&readers[1], &input)?];
    stream.set_zero(&mut input)?;
    for copy in copies {
        assert_eq!(stream.download(&copy)?, [3.0; 4]);
    }
    Ok(())
}

fn an_array_may_be_dropped_while_in_use(stream: &Stream) -> Result<()> {
    let other = stream.device().stream()?;
    for reader in [stream, &other] {
        let input = stream.upload([4], &[3.0; 4])?;
        let copy = copy_late(reader, &input)?;
        drop(input);
        let _reusing: Vec<_> = (0..8).map(|_| stream.zeros::<f32, 1>([4])).collect();
        assert_eq!(reader.download(&copy)?, [3.0; 4]);
    }
    Ok(())
}

fn threads_share_arrays_and_streams(stream: &Stream) -> Result<()> {
    let device = stream.device();
    // The thread and the stream that made the filter are gone before it is used.
    let filter =
        thread::spawn(move || device.stream()?.upload([2], &[1.0, 2.0])).join().unwrap()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build()?;
    pool.install(|| {
        (0..200).into_par_iter().try_for_each(|job: u16| {
            let own = device.stream()?;
            let signal = own.upload([2000], &[f32::from(job); 2000])?;
            let runner = if job.is_multiple_of(2) { stream } else { &own };
            let output = runner.convolve(&signal, &filter, Mode::Valid)?;
            assert_eq!(stream.download(&output)?, [3.0 * f32::from(job); 1999]);
            Ok(())
        })
    })
}
