//! Filtering along several axes.

mod arrays;
mod axes;
#[cfg(feature = "foreign")]
pub mod declaration;
mod direct;
mod fft;
mod outer;
mod paired;
mod patches;
mod plan;
mod problem;
mod tiles;

pub use arrays::ConvolutionNd;
pub(super) use direct::Direct;
pub(super) use problem::Problem;
