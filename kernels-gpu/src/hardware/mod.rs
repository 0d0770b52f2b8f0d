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

/// Threads of a warp.
pub const WARP: usize = 32;
/// The most that a thread gives to a collective.
pub const VALUE_BYTES: usize = 32;

/// What `f32` and `f64` do exactly in one instruction. Each function takes no `self`, so that it is no
/// method of a user's generic value.
pub trait Instructions: Sized {
    fn fused(a: Self, b: Self, c: Self) -> Self;
    fn square_root(x: Self) -> Self;
    fn round_down(x: Self) -> Self;
    fn round_up(x: Self) -> Self;
    fn round_towards_zero(x: Self) -> Self;
    fn round_to_even(x: Self) -> Self;
}

/// What the GPU approximates for an `f32` in one instruction. It takes a subnormal number for zero.
#[derive(Clone, Copy)]
pub enum Approximation {
    Exp2,
    Log2,
    Sin,
    Cos,
    Recip,
    Sqrt,
}

/// `a * b + c`, rounded once. Rust never fuses these by itself.
#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    Instructions::fused(a, b, c)
}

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
    pub use super::{BlockContext, print_line};
    #[cfg(not(target_os = "cuda"))]
    pub use super::{
        CpuLaunch, Stop, Stopped,
        shadow::{Hazard, Toucher},
    };
    #[cfg(target_os = "cuda")]
    pub use {super::enter, cuda_std::kernel as entry, inbounds_macros::nvvm_internal};
}
