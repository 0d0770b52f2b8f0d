//! Choosing where to run.

use crate::driver::Gpu;
use crate::queue::Queue;
use crate::{Error, Result, Stream, cpu};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

const VARIABLE: &str = "INBOUNDS_DEVICE";

/// A GPU, or the CPU. It prints and parses as `cpu`, `cpu:check` or `cuda:N`; `cuda` is `cuda:0`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(Kind);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Cpu,
    CheckingCpu,
    Cuda(&'static Gpu),
}

impl Device {
    /// The device that `INBOUNDS_DEVICE` names. Where that is unset or empty: the first GPU if it can
    /// be used, else the CPU.
    pub fn from_env() -> Result<Self> {
        match std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => Self::parse(VARIABLE, &name.to_string_lossy()),
            None => match Self::cuda(0) {
                Err(Error::DeviceUnavailable { .. }) => Ok(Self::cpu()),
                found => found,
            },
        }
    }

    /// All cores of the CPU, running the same kernels as a GPU.
    pub fn cpu() -> Self {
        Self(Kind::Cpu)
    }

    /// One core of the CPU, which also reports data races and reads of unwritten shared memory.
    pub fn checking_cpu() -> Self {
        Self(Kind::CheckingCpu)
    }

    /// A GPU, or the reason why it cannot be used.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Gpu::open(ordinal).map(Self::of_gpu)
    }

    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(self) -> String {
        match self.0 {
            Kind::Cpu => format!("CPU, {} threads", cpu::thread_count()),
            Kind::CheckingCpu => "CPU, checking for races".to_owned(),
            Kind::Cuda(gpu) => gpu.name.clone(),
        }
    }

    /// Whether this is a GPU.
    pub fn is_gpu(self) -> bool {
        self.gpu().is_some()
    }

    /// The bytes that this library's arrays hold on the device.
    pub fn memory_in_use(self) -> Result<usize> {
        self.gpu().map_or_else(|| Ok(cpu::memory_in_use()), Gpu::memory_in_use)
    }

    /// A new queue of work.
    pub fn stream(self) -> Result<Stream> {
        Ok(Stream { queue: Arc::new(Queue::new(self)?) })
    }

    pub(crate) fn of_gpu(gpu: &'static Gpu) -> Self {
        Self(Kind::Cuda(gpu))
    }

    pub(crate) fn gpu(self) -> Option<&'static Gpu> {
        if let Kind::Cuda(gpu) = self.0 { Some(gpu) } else { None }
    }

    fn parse(argument: &'static str, name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::cpu()),
            "cpu:check" => Ok(Self::checking_cpu()),
            "cuda" => Self::cuda(0),
            other => match other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::cuda(ordinal),
                None => {
                    let problem =
                        format!("is {name:?}, but must be cpu, cpu:check, cuda or cuda:N");
                    Err(Error::invalid(argument, problem))
                }
            },
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::parse("device", name)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Cpu => f.pad("cpu"),
            Kind::CheckingCpu => f.pad("cpu:check"),
            Kind::Cuda(gpu) => f.pad(&format!("cuda:{}", gpu.ordinal)),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
