//! The library's operations as another crate, which compiles only if they use nothing private.

#![forbid(unsafe_code)]
#![allow(dead_code, unused_imports, clippy::needless_range_loop)]

#[path = "../src/ops/mod.rs"]
mod ops;

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;
