//! The library's own kernels. The `inbounds` crate plans and launches them.

#![allow(clippy::needless_range_loop, reason = "a constant index keeps an array in registers")]

pub mod convolve;
pub mod cost_volume;
pub mod depth_mask;
pub mod divisor;
pub mod rasterize;
pub mod read_at;
