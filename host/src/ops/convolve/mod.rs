//! Convolution, cross-correlation and resampling.

mod arrays;
mod choice;
mod copies;
mod cpu;
#[cfg(feature = "foreign")]
pub mod declaration;
mod digits;
mod direct;
mod direct_plan;
mod fft;
mod fft_plan;
pub mod nd;
mod options;
mod partitions;
mod pieces;
mod plan;
mod prepared;
mod ragged;
mod rearranged;
pub mod reference;
pub mod resampling;
mod rows;
mod sample;
mod scattered;
mod shape;
mod slices;
mod streaming;
mod task;
mod types;

pub mod public {
    pub use super::nd::ConvolutionNd;
    pub use super::options::{Convolution, Convolution1d, Mode};
    pub use super::prepared::{PreparedFilter, Taps};
    pub use super::resampling::Resampling;
    pub use super::sample::{FloatSample, Sample};
    pub use super::slices::{convolve, convolve1d, correlate, correlate1d};
    pub use super::streaming::StreamingFilter;
    pub use super::task::{Boundary, Method};

    /// For the tests and the Python package. Not a stable interface.
    #[doc(hidden)]
    pub mod filtering {
        #[cfg(feature = "foreign")]
        pub use super::super::declaration::lags;
        pub use super::super::pieces::{HostRows, filter_in_pieces};
        pub use super::super::task::Task;
    }
}
