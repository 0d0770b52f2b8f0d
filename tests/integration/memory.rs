//! Running out of memory, and not leaking it. Each runs in a child, whose use is its own.

use crate::child::{printed, scenario};
use anyhow::{Result, ensure};
use inbounds::{Device, Error, Mode, Stream};

register!(Alone: running_out_is_an_error);
register!(CpuAndGpu: use_is_flat_after_100000_calls);
scenarios!(run_out, call_100000_times);

fn running_out_is_an_error(stream: &Stream) -> Result<()> {
    printed(&mut scenario("run_out", stream.device())).map(drop)
}

fn run_out() -> Result<()> {
    let device = Device::from_env()?;
    let stream = device.stream()?;
    let kept = stream.upload([3], &[1.0, 2.0, 3.0])?;
    let before = device.memory_in_use()?;

    let error = stream.zeros::<f32, 2>([1 << 25, 1 << 25]).unwrap_err();
    ensure!(
        error.to_string() == format!("cannot allocate 4503599627370496 bytes on {device}")
            && !error.is_fatal()
    );
    let endless = kept.strided(0, [1 << 20, 1 << 20], [0, 0])?;
    ensure!(matches!(stream.depth_mask(endless), Err(Error::OutOfMemory { .. })));

    // The CPU's pages are never touched, so this takes address space alone.
    const BLOCK: usize = 4 << 30;
    let mut hoard = Vec::new();
    let error = loop {
        match stream.zeros::<u8, 1>([BLOCK]) {
            Ok(array) => hoard.push(array),
            Err(error) => break error,
        }
    };
    ensure!(matches!(error, Error::OutOfMemory { bytes: BLOCK, .. }), "{error}");
    drop(hoard);

    ensure!(stream.download(&stream.convolve(&kept, &kept, Mode::Valid)?)? == [10.0]);
    stream.wait()?;
    ensure!(device.memory_in_use()? == before);
    Ok(())
}

fn use_is_flat_after_100000_calls(stream: &Stream) -> Result<()> {
    printed(&mut scenario("call_100000_times", stream.device())).map(drop)
}

fn resident_kib() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default();
    Ok(line.trim().trim_end_matches(" kB").parse()?)
}

fn call_100000_times() -> Result<()> {
    let device = Device::from_env()?;
    let stream = device.stream()?;
    let filter = stream.upload([3], &[0.0, 1.0, 0.0])?;
    let mut signal = stream.upload([64], &[5.0; 64])?;
    // Each result feeds the next call with no wait, and some calls are on streams that come and go.
    let mut use_after = |calls: usize| -> Result<(usize, usize)> {
        for call in 0..calls {
            let passing =
                (call % 20 == 0 && call < calls / 2).then(|| device.stream()).transpose()?;
            signal = passing.as_ref().unwrap_or(&stream).convolve(&signal, &filter, Mode::Same)?;
        }
        ensure!(stream.download(&signal)? == [5.0; 64]);
        Ok((device.memory_in_use()?, resident_kib()?))
    };
    let (early, late) = (use_after(10_000)?, use_after(100_000)?);
    // A leak of 24 bytes a call would pass 2 MiB.
    ensure!(late.0 == early.0 && late.1 < early.1 + 2048, "use grew from {early:?} to {late:?}");
    Ok(())
}
