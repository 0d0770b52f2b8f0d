//! Example kernels, which use only the prelude. The benchmark times each against its peer.

#![no_std]
#![forbid(unsafe_code)]

pub mod fast;
pub mod matmul;
pub mod matmul_half;
#[cfg(not(target_os = "cuda"))]
pub mod reference;
pub mod rows;
pub mod softplus;
pub mod splat;

inbounds_kernels::embed_ptx!();
