//! Overlap-save: a segment is transformed, multiplied by the filter's spectrum and transformed back.
//!
//! The forward transform leaves its points in the order from which the inverse starts, so nothing is
//! ever sorted. Two segments of a real signal are the two parts of one complex transform. In a folded one
//! they are the halves of one segment, so that they share their overlap: see [`butterfly::twist`].

pub mod block;
pub mod butterfly;
pub mod fused;
pub mod passes;
pub mod repair;
pub mod segments;
pub mod signs;
