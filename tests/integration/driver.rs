//! The choice of device, and failures that only the fake driver produces on demand.

use crate::child::{FakeDriver, printed};
use anyhow::{Result, ensure};
use inbounds::{Device, Error, Stream};

register!(Cpu: the_variable_chooses_the_device, an_unusable_gpu_says_why, fault_1_every_status_is_checked);
register!(Cpu: an_error_keeps_its_code_and_log, late_copies_stay_in_order);
register!(Cpu: only_a_new_gpu_and_driver_chain_launches, a_gpu_without_memory_pools_works);
scenarios!(name_the_device, use_every_call, order_copies);

const NO_POOLS: &str = "cuMemPoolCreate=801,cuMemAllocFromPoolAsync=801,cuMemFreeAsync=801";

fn name_the_device() -> Result<()> {
    match Device::from_env() {
        Ok(device) => println!("{device}"),
        Err(error) => println!("{error}"),
    }
    Ok(())
}

fn the_variable_chooses_the_device(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    for (variable, settings, want) in [
        ("", "", "cuda:0"),
        ("", "gpus=0", "cpu"),
        ("", "cuInit=100", "cpu"),
        ("cpu", "", "cpu"),
        ("cpu:check", "", "cpu:check"),
        ("cuda", "", "cuda:0"),
        (" CUDA:1\n", "", "cuda:1"),
        ("gpu", "", "`INBOUNDS_DEVICE` is \"gpu\", but must be cpu, cpu:check, cuda or cuda:N"),
        (
            "cuda:-1",
            "",
            "`INBOUNDS_DEVICE` is \"cuda:-1\", but must be cpu, cpu:check, cuda or cuda:N",
        ),
    ] {
        assert_eq!(printed(&mut driver.scenario("name_the_device", variable, settings))?, want);
    }
    Ok(())
}

fn an_unusable_gpu_says_why(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    for (settings, reason) in [
        ("gpus=1", "the number of GPUs is 1"),
        ("version=11020", "the driver supports CUDA 11.2, and 11.3 is needed"),
        ("capability=70", "its compute capability is 7.0, and 7.5 is needed"),
        ("cuInit=803", "cuInit failed with code 803 (CUDA_ERROR_FAKE: planted)"),
    ] {
        let message = printed(&mut driver.scenario("name_the_device", "cuda:1", settings))?;
        assert_eq!(message, format!("cuda:1 cannot be used: {reason}"));
    }
    Ok(())
}

fn use_every_call() -> Result<()> {
    let work = || -> inbounds::Result<()> {
        let device = Device::from_env()?;
        let (stream, other) = (device.stream()?, device.stream()?);
        let (input, mut output) = (stream.upload([4], &[1.0; 4])?, stream.zeros([4])?);
        stream.time(|| stream.depth_mask_into(&input, &mut output))?;
        other.copy(&input, &mut output)?;
        other.download(&output)?;
        stream.rasterize(
            &stream.zeros([1, 3, 3])?,
            &stream.zeros::<i32, 2>([1, 3])?,
            None,
            [1, 1],
        )?;
        // SAFETY: the null stream is the context's own, and nothing is done with it.
        drop(unsafe { inbounds::foreign::lent_stream(0, 0, 0..0, true) }?);
        drop(input);
        device.memory_in_use()?;
        stream.wait()
    };
    match work() {
        Ok(()) => println!("ok"),
        Err(error @ Error::Driver { code, .. }) => {
            println!("{code} fatal={} {error}", error.is_fatal())
        }
        Err(error) => println!("{error}"),
    }
    Ok(())
}

fn fault_1_every_status_is_checked(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    let run = |settings: &str| printed(&mut driver.scenario("use_every_call", "cuda", settings));
    assert_eq!(run("")?, "ok");
    let forwarded = include_str!("../../host/src/driver/symbols.rs").lines().map(str::trim);
    let calls: Vec<&str> = forwarded
        .filter(|line| line.starts_with("cu"))
        .filter_map(|line| line.split('(').next())
        .collect();
    assert!(calls.len() > 30);
    for call in calls {
        let trigger = match call {
            // Only destructors call these, on handles that nothing uses again.
            "cuEventDestroy_v2" | "cuModuleUnload" => continue,
            // This code says that there are no pools, which is no error.
            "cuMemPoolCreate" => {
                assert!(run("cuMemPoolCreate=1")?.contains("cuMemPoolCreate failed with code 1"));
                continue;
            }
            "cuMemAlloc_v2" | "cuMemFree_v2" => NO_POOLS,
            "cuCtxSynchronize" | "cuMemPoolTrimTo" => "cuMemAllocFromPoolAsync=2",
            _ => "",
        };
        let message = run(&format!("{call}=801,{trigger}"))?;
        assert!(message.contains(&format!("{call} failed with code 801")), "{call}: {message}");
    }
    Ok(())
}

fn only_a_new_gpu_and_driver_chain_launches(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    for (settings, is_chained) in
        [("capability=89", false), ("version=12020", false), ("version=12030", true)]
    {
        let settings = format!("cuLaunchKernelEx=801,{settings}");
        let message = printed(&mut driver.scenario("use_every_call", "cuda", &settings))?;
        assert_eq!(message != "ok", is_chained, "{settings}: {message}");
    }
    Ok(())
}

fn an_error_keeps_its_code_and_log(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    let lost = "(CUDA_ERROR_FAKE: planted); this process can no longer use the GPU";
    for (settings, want) in [
        (
            "cuLaunchKernel=12345",
            "12345 fatal=false cuLaunchKernel failed with code 12345 (unknown to this driver)"
                .into(),
        ),
        (
            "cuLaunchKernel=914",
            "914 fatal=false cuLaunchKernel failed with code 914 (CUDA_ERROR_FAKE: planted)".into(),
        ),
        (
            "cuStreamSynchronize=700",
            format!("700 fatal=true cuStreamSynchronize failed with code 700 {lost}"),
        ),
        ("cuMemFreeAsync=4", format!("4 fatal=true cuMemFreeAsync failed with code 4 {lost}")),
        ("cuMemAllocFromPoolAsync=2", "cannot allocate 16 bytes on cuda:0".into()),
        (
            "cuModuleLoadDataEx=222",
            "222 fatal=false cuModuleLoadDataEx failed with code 222 (CUDA_ERROR_FAKE: planted)\n\
             ptxas fatal: Unsupported .version"
                .to_owned(),
        ),
    ] {
        assert_eq!(printed(&mut driver.scenario("use_every_call", "cuda", settings))?, want);
    }
    Ok(())
}

fn order_copies() -> Result<()> {
    let device = Device::from_env()?;
    let (first, second) = (device.stream()?, device.stream()?);
    crate::arrays::fault_1_a_host_buffer_may_be_freed_during_its_copy(&first)?;

    // The first stream overwrites or frees the source, and is run to its end, before the second is.
    for is_freed in [false, true] {
        let (mut source, mut target) = (first.upload([2], &[7, 8])?, second.zeros([2])?);
        second.copy(&source, &mut target)?;
        if is_freed {
            drop(source);
        } else {
            first.set_zero(&mut source)?;
        }
        first.wait()?;
        ensure!(second.download(&target)? == [7, 8]);
    }

    // The fake driver has pinned memory for 32 streams, so arrays must not keep their stream's.
    let _kept =
        (0..100).map(|_| device.stream()?.upload([1], &[1u8])).collect::<Result<Vec<_>, _>>()?;

    let elsewhere = Device::cuda(1)?.stream()?.zeros::<u8, 1>([1])?;
    ensure!(matches!(first.download(&elsewhere), Err(Error::WrongDevice { .. })));
    Ok(())
}

fn late_copies_stay_in_order(_: &Stream) -> Result<()> {
    printed(&mut FakeDriver::new()?.scenario("order_copies", "cuda", "")).map(drop)
}

fn a_gpu_without_memory_pools_works(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    let run = |name, settings: &str| printed(&mut driver.scenario(name, "cuda", settings));
    assert_eq!(run("use_every_call", NO_POOLS)?, "ok");
    run("order_copies", NO_POOLS)?;
    let message = run("use_every_call", &format!("{NO_POOLS},cuMemAlloc_v2=2"))?;
    assert_eq!(message, "cannot allocate 16 bytes on cuda:0");
    Ok(())
}
