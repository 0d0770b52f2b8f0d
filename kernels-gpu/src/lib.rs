//! GPU kernels in safe Rust.
//!
//! A kernel is a function marked [`#[kernel]`](kernel). It reaches memory only through views that
//! know their shape: [`Input`], [`Output`], [`InOut`] and [`Shared`]. An access out of range touches
//! nothing, stops the thread, and comes back to the host as an error. The same source runs on the
//! GPU and on the CPU.
//!
//! ```
//! use inbounds_kernels::prelude::*;
//! # static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;
//!
//! #[kernel]
//! pub fn double(block: &mut Block<256>, input: Input<f32, 1>, output: Output<f32, 1>) {
//!     block.map(input, output, |value| 2.0 * value);
//! }
//! # fn main() {}
//! ```

#![no_std]
#![cfg_attr(target_os = "cuda", feature(core_intrinsics, stdarch_nvptx))]
#![cfg_attr(target_os = "cuda", feature(asm_experimental_arch, link_llvm_intrinsics))]
#![cfg_attr(all(target_os = "cuda", feature = "ops"), feature(abi_ptx, linkage))]
#![cfg_attr(target_os = "cuda", allow(internal_features))]

#[cfg(not(target_os = "cuda"))]
extern crate std;
// Lets the macros name this crate in the same way from inside and outside.
extern crate self as inbounds_kernels;

mod access;
mod atomic;
mod block;
mod body;
mod collective;
mod declaration;
mod element;
mod elementwise;
mod fault;
mod float;
mod hardware;
mod index;
mod maths;
#[cfg(any(feature = "ops", all(feature = "ops-by-default", not(feature = "runtime-only"))))]
#[doc(hidden)]
#[forbid(unsafe_code)]
#[allow(clippy::needless_range_loop, reason = "a constant index keeps an array in registers")]
pub mod ops;
mod param;
mod ragged;
mod records;
mod shared;
mod signature;
mod span;
mod tiles;
pub mod tuning;
mod value;
mod view;

pub use atomic::{Atomic, AtomicNumber};
pub use block::{Block, PerThread, Thread};
pub use bytemuck;
pub use element::{Element, Quad, Storable};
pub use elementwise::Elements;
pub use fault::reject;
pub use float::Float;
pub use half::{bf16, f16};
pub use hardware::fma;
pub use inbounds_macros::{Record, inline_all, kernel};
pub use index::{Coordinate, Index};
pub use maths::Real;
pub use num_complex::Complex;
pub use param::Kernel;
pub use ragged::{RaggedInput, RaggedOutput};
pub use records::{List, Record, Records};
pub use shared::Shared;
pub use tiles::{Half, Loader, PerWarp, SharedRecords, SharedTile, Sums, Warp};
pub use value::Value;
pub use view::{InOut, Input, Output, View};

/// The whole kernel language: `use inbounds_kernels::prelude::*;`
pub mod prelude {
    pub use crate::{
        Atomic, AtomicNumber, Block, Complex, Coordinate, Element, Elements, Float, Half, InOut,
        Index, Input, List, Loader, Output, PerThread, PerWarp, Quad, RaggedInput, RaggedOutput,
        Real, Record, Records, Shared, SharedRecords, SharedTile, Storable, Sums, Thread, Value,
        Warp, bf16, cpu_println, embed_ptx, f16, fma, inline_all, kernel, reject, tuning,
    };
}

/// Like `println!` where the kernel runs on the CPU. On the GPU it prints nothing.
#[macro_export]
macro_rules! cpu_println {
    ($($arguments:tt)+) => {
        $crate::abi::print_line(::core::format_args!($($arguments)+))
    };
}

/// What the macros and the `inbounds` crate need. Not a stable interface.
#[doc(hidden)]
pub mod abi {
    pub use crate::body::{Body, ParamAt, Passed, Ptx, SharedArrays, SlotAt, Source};
    pub use crate::declaration::{ABI_VERSION, Declaration, Exported, Generic, Parameter};
    pub use crate::fault::{FaultKind, FaultRecord, LaunchRecord, Site};
    pub use crate::hardware::exports::*;
    pub use crate::param::{ArrayForm, Flag, Form, Param, Params, Slot, Slots};
    pub use crate::ragged::RawRagged;
    pub use crate::records::{Field, Fields, RawTable};
    pub use crate::signature::{Tag, Untagged, hash_of};
    pub use crate::span::{Span, Text};
    pub use crate::tuning::grid::RawGrids;
    pub use crate::view::RawView;
    pub use inbounds_macros::ptx_text;

    /// What a lone file of kernels sees with no `use`.
    pub mod file_prelude {
        pub use crate::prelude::*;
        pub use core::prelude::rust_2024::*;
    }
}

/// Embeds the crate's PTX. A kernel crate calls this once, at its root.
///
/// The PTX is what `inbounds_build::compile_kernels` made in the crate's build script. Without one, it is
/// the file `ptx/sm_75.ptx`, which `cargo xtask build-ptx --crate` writes.
#[macro_export]
macro_rules! embed_ptx {
    () => {
        $crate::embed_ptx_files!([$crate::abi::ptx_text!()]);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! embed_ptx_files {
    ($files:expr) => {
        #[cfg(target_os = "cuda")]
        static PTX: $crate::abi::Ptx = $crate::abi::Ptx::NONE;
        #[cfg(not(target_os = "cuda"))]
        // SAFETY: the files are the build's output for this crate. The host compares each entry's
        // signature with its declaration before the first launch.
        static PTX: $crate::abi::Ptx = unsafe { $crate::abi::Ptx::new(&$files) };
    };
}

#[cfg(any(feature = "ops", all(feature = "ops-by-default", not(feature = "runtime-only"))))]
embed_ptx_files!(include!("../ptx/files.rs"));
