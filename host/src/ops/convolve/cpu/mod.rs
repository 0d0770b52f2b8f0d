//! Kernels for the CPU alone, where a GPU's way of sharing out the work is several times slower.
//!
//! Each has one thread to a block, which copies its samples into a plain buffer and works there.

#![allow(clippy::needless_range_loop, reason = "one index lets the compiler drop two checks")]

mod direct;
mod fft;
mod lines;
pub(super) mod ordered;
pub(super) mod patches;
pub(super) mod polyphase;
pub(super) mod sheets;

pub(super) use direct::{computed_outputs, filter_directly};
pub(super) use fft::{MAX_TRANSFORM, filter_segments, transform_filters};

use crate::common::LaunchOptions;
use std::ops::Range;

/// For a launch that takes about as long as so many products.
fn options_for(products: f64) -> LaunchOptions {
    LaunchOptions { is_brief: products < 3e6, has_brief_blocks: true, ..Default::default() }
}

/// The `size` indices from `first`, as far as they lie below `len`.
#[inline(always)]
fn piece(first: usize, size: usize, len: usize) -> Range<usize> {
    first.min(len)..(first + size).min(len)
}

/// Takes off a block's `index` which [`piece`] of an axis is its own.
#[inline(always)]
fn take_piece(index: &mut usize, size: usize, len: usize) -> Range<usize> {
    let count = len.div_ceil(size);
    let own = piece(*index % count * size, size, len);
    *index /= count;
    own
}
