//! The only code that has two implementations: threads, barriers, loads, stores and stopping.

#[cfg(not(target_os = "cuda"))]
mod cpu;
#[cfg(not(target_os = "cuda"))]
mod cpu_arithmetic;
#[cfg(target_os = "cuda")]
mod gpu;
#[cfg(target_os = "cuda")]
mod gpu_arithmetic;
#[cfg(target_os = "cuda")]
mod gpu_memory;
#[cfg(not(target_os = "cuda"))]
mod shadow;

#[cfg(not(target_os = "cuda"))]
pub use {cpu::*, cpu_arithmetic::*};
#[cfg(target_os = "cuda")]
pub use {gpu::*, gpu_arithmetic::*, gpu_memory::*};

pub mod exports {
    pub use super::{BlockContext, with_fma};
    #[cfg(not(target_os = "cuda"))]
    pub use super::{
        Stop,
        shadow::{Hazard, Toucher},
    };
    #[cfg(target_os = "cuda")]
    pub use {super::enter, cuda_std, inbounds_macros::nvvm_internal};
}
