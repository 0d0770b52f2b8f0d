//! Filtering. In one dimension it is `y[i] = sum over j of filter[j] * signal[i + j - pad]`.
//!
//! Arrays of rank 3 are (groups, rows, positions). Convolution passes a reversed view of the filter.

pub mod contiguous;
pub mod digits;
pub mod fft;
pub mod general;
pub mod lags;
pub mod lanes;
pub mod nd;
pub mod number;
pub mod parts;
pub mod polyphase;
pub mod quads;
pub mod rearrange;
pub mod scattered;
pub mod short;
pub mod signal;

/// A block prefetches for the one so many later: about as many as start in one wait for memory.
pub const BLOCKS_AHEAD: usize = 300;
