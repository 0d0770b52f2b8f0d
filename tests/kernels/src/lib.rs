//! Kernels that exist for the tests.

#![no_std]
#![forbid(unsafe_code)]

pub mod atomics;
pub mod collectives;
pub mod faulty;
pub mod generic;
pub mod namesakes;
pub mod numbers;
pub mod racy;
pub mod sound;
pub mod staged;
pub mod tiled;

inbounds_kernels::embed_ptx!();

pub const THREADS: usize = 64;
