//! The only code that has two implementations: threads, barriers, memory, arithmetic and stopping.
//!
//! GPU code is written for sm_75. Where a line ends in `// sm_80: ...`, the host gives newer GPUs the
//! rest of the line instead.

#[cfg(not(target_os = "cuda"))]
mod cpu;
#[cfg(not(target_os = "cuda"))]
mod cpu_arithmetic;
#[cfg(not(target_os = "cuda"))]
mod cpu_runner;
#[cfg(not(target_os = "cuda"))]
mod cpu_warp;
#[cfg(target_os = "cuda")]
mod gpu;
#[cfg(target_os = "cuda")]
mod gpu_arithmetic;
#[cfg(target_os = "cuda")]
mod gpu_memory;
#[cfg(target_os = "cuda")]
mod gpu_warp;
#[cfg(not(target_os = "cuda"))]
mod shadow;

#[cfg(not(target_os = "cuda"))]
pub use {cpu::*, cpu_arithmetic::*, cpu_runner::*, cpu_warp::*};
#[cfg(target_os = "cuda")]
pub use {gpu::*, gpu_arithmetic::*, gpu_memory::*, gpu_warp::*};

/// The 16-byte lines of up to four blocks of a matrix in shared memory.
#[derive(Clone, Copy)]
pub struct Lines {
    pub offset: SharedOffset,
    /// In lines: to the next of a block's eight, to the second block, and to the third.
    pub pitches: [usize; 3],
    pub is_transposed: bool,
}

impl Lines {
    #[inline(always)]
    fn offset_of(self, line: usize) -> SharedOffset {
        let [next, second, third] = self.pitches;
        let distance = line % 8 * next + line / 8 % 2 * second + line / 16 % 2 * third;
        self.offset + 16 * distance as SharedOffset
    }
}

pub mod exports {
    pub use super::BlockContext;
    #[cfg(not(target_os = "cuda"))]
    pub use super::{
        Stop,
        shadow::{Hazard, Toucher},
    };
    #[cfg(target_os = "cuda")]
    pub use {super::enter, cuda_std::kernel as entry, inbounds_macros::nvvm_internal};
}
