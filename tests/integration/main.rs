//! The integration tests. Each runs once for every device that it is registered for.

#[macro_use]
mod harness;
mod filtering;
mod scenes;
mod support;
mod tiles;

mod arithmetic;
mod arrays;
mod atomics;
mod cameras;
mod checking;
mod child;
mod collectives;
mod convolve;
mod convolve_host;
mod convolve_nd;
mod convolve_nd_integers;
mod convolve_orders;
mod convolve_outliers;
mod convolve_sweeps;
mod cost_volume;
mod cost_volume_sweeps;
mod declarations;
mod depth_mask;
mod driver;
mod examples;
mod faults;
mod kernels;
mod large;
mod lookup;
mod maths;
mod memory;
mod nested;
mod process;
mod rasterize;
mod rasterize_sweeps;
mod rendering;
mod resampling;
mod staged;
mod streams;

// For the kernels in `kernels.rs`.
static PTX: inbounds_kernels::abi::Ptx =
    unsafe { inbounds_kernels::abi::Ptx::new(&[include_str!("../kernels/ptx/sm_75.ptx")]) };

fn main() -> std::process::ExitCode {
    child::run_if_asked().unwrap_or_else(harness::run)
}
