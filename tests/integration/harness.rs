//! Runs each test on its devices. A GPU test that cannot run is reported as ignored, with the reason.

use inbounds::{Device, Error, Stream};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::process::ExitCode;
use std::sync::{PoisonError, RwLock};

#[derive(Clone, Copy, PartialEq)]
pub enum On {
    /// The CPU, the checking CPU and the GPU.
    All,
    CpuAndGpu,
    Cpu,
    CheckingCpu,
    /// The CPU and the GPU, with no other test running.
    Alone,
    /// The GPU alone, if it has the memory.
    LargeGpu,
    /// The checking CPU, after a run of all the others.
    Afterwards,
}

pub struct Test {
    pub module: &'static str,
    pub name: &'static str,
    pub on: On,
    pub run: fn(&Stream) -> anyhow::Result<()>,
}

inventory::collect!(Test);

/// Registers functions as tests. One that is left out is dead code, which the lint refuses.
macro_rules! register {
    ($on:ident: $($name:ident),* $(,)?) => {$(
        inventory::submit!(crate::harness::Test {
            module: module_path!(),
            name: stringify!($name),
            on: crate::harness::On::$on,
            run: $name,
        });
    )*};
}

/// Registers functions as scenarios for child processes.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {
        $(inventory::submit!(crate::child::Scenario(stringify!($name), $name));)*
    };
}

fn trial(test: &'static Test, label: &str, device: inbounds::Result<Device>) -> Trial {
    static MACHINE: RwLock<()> = RwLock::new(());
    let module = test.module.rsplit("::").next().unwrap_or_default();
    Trial::ignorable_test(format!("{module}::{}::{label}", test.name), move || {
        let is_required =
            std::env::var_os("INBOUNDS_REQUIRE_GPU").is_some_and(|value| value == "1");
        let skip = |reason: String| {
            if is_required {
                Err(Failed::from(reason))
            } else {
                Ok(Completion::ignored_with(format!("skipped: {reason}")))
            }
        };
        let device = match device {
            Ok(device) => device,
            Err(error) => return skip(error.to_string()),
        };
        let is_alone = matches!(test.on, On::Alone | On::LargeGpu);
        let _shared = (!is_alone).then(|| MACHINE.read().unwrap_or_else(PoisonError::into_inner));
        let _sole = is_alone.then(|| MACHINE.write().unwrap_or_else(PoisonError::into_inner));
        let stream = device.stream()?;
        match (test.run)(&stream).and_then(|()| Ok(stream.wait()?)) {
            Ok(()) => Ok(Completion::Completed),
            Err(error)
                if test.on == On::LargeGpu
                    && matches!(error.downcast_ref(), Some(Error::OutOfMemory { .. })) =>
            {
                skip(error.to_string())
            }
            Err(error) => Err(format!("{error:#}").into()),
        }
    })
}

pub fn run() -> ExitCode {
    let gpu = match Device::from_env() {
        Ok(device) if !device.is_gpu() => Device::cuda(0),
        chosen => chosen,
    };
    let mut tests: Vec<&Test> = inventory::iter::<Test>.into_iter().collect();
    tests.sort_by_key(|test| (matches!(test.on, On::Alone | On::LargeGpu), test.module, test.name));
    let (mut trials, mut afterwards) = (Vec::new(), Vec::new());
    for test in tests {
        if test.on == On::Afterwards {
            afterwards.push(trial(test, "checking", Ok(Device::checking_cpu())));
            continue;
        }
        if matches!(test.on, On::All | On::CpuAndGpu | On::Cpu | On::Alone) {
            trials.push(trial(test, "cpu", Ok(Device::cpu())));
        }
        if matches!(test.on, On::All | On::CheckingCpu) {
            trials.push(trial(test, "checking", Ok(Device::checking_cpu())));
        }
        if !matches!(test.on, On::Cpu | On::CheckingCpu) {
            trials.push(trial(test, "gpu", gpu.clone()));
        }
    }
    let arguments = Arguments::from_args();
    let outcome = libtest_mimic::run(&arguments, trials);
    if outcome.has_failed() || outcome.num_filtered_out > 0 || arguments.list {
        return outcome.exit_code();
    }
    libtest_mimic::run(&arguments, afterwards).exit_code()
}
