//! Choosing where to run.

use super::queue::Queue;
use super::stream::Stream;
use super::{cpu_memory, cpu_threads};
use crate::common::{Device, Error, Kind, Result};
use crate::driver::{Gpu, GpuStream};
use std::str::FromStr;
use std::sync::Arc;

const VARIABLE: &str = "INBOUNDS_DEVICE";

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

    /// A GPU, or the reason why it cannot be used.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Gpu::open(ordinal).map(Gpu::device)
    }

    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(self) -> String {
        match self.0 {
            Kind::Cpu => format!("CPU, {} threads", cpu_threads::thread_count()),
            Kind::CheckingCpu => "CPU, checking for races".to_owned(),
            Kind::Cuda(_) => self.gpu().map(|gpu| gpu.name.clone()).unwrap_or_default(),
        }
    }

    /// The bytes that this library's arrays hold on the device.
    pub fn memory_in_use(self) -> Result<usize> {
        self.gpu().map_or_else(|| Ok(cpu_memory::memory_in_use()), Gpu::memory_in_use)
    }

    /// A new queue of work.
    pub fn stream(self) -> Result<Stream> {
        let gpu = self.gpu().map(GpuStream::new).transpose()?;
        Ok(Stream { queue: Arc::new(Queue::new(self, gpu)) })
    }

    pub(crate) fn gpu(self) -> Option<&'static Gpu> {
        Gpu::opened().find(|gpu| gpu.device() == self)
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
