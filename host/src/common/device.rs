//! The name of a device. `runtime` opens it.

use std::fmt;

/// A GPU, or the CPU. It prints and parses as `cpu`, `cpu:check` or `cuda:N`; `cuda` is `cuda:0`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(pub(crate) Kind);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Cpu,
    CheckingCpu,
    /// The ordinal of a GPU that is open.
    Cuda(usize),
}

impl Device {
    /// All cores of the CPU. It runs every kernel that a GPU does.
    pub fn cpu() -> Self {
        Self(Kind::Cpu)
    }

    /// One core of the CPU, which also reports data races and reads of unwritten shared memory.
    pub fn checking_cpu() -> Self {
        Self(Kind::CheckingCpu)
    }

    /// Whether this is a GPU.
    pub fn is_gpu(self) -> bool {
        matches!(self.0, Kind::Cuda(_))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Cpu => f.pad("cpu"),
            Kind::CheckingCpu => f.pad("cpu:check"),
            Kind::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
