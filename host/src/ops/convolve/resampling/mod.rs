//! Resampling by a ratio of whole numbers, with a polyphase filter.

mod arrays;
#[cfg(feature = "foreign")]
pub mod declaration;
mod phases;
mod plan;

pub use arrays::Resampling;
