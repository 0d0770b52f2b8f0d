//! The library's own kernels. The `inbounds` crate plans and launches them.
//!
//! Each module has a PTX file of its own, and uses nothing from another.

pub mod convolve;
pub mod cost_volume;
pub mod depth_mask;
pub mod lookup;
pub mod rasterize;
pub mod read_at;
