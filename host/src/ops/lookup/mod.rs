//! The lookups of today's optical-flow and stereo networks.

mod arrays;
#[cfg(feature = "foreign")]
pub mod declaration;
mod launches;
pub mod reference;
mod settings;
mod volume;

pub mod public {
    pub use super::arrays::{FeaturePyramid, LookupGradients};
    pub use super::settings::Lookup;
}
