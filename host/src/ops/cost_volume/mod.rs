//! The correlation layer of optical-flow and stereo networks.

mod arrays;
mod boxed;
#[cfg(feature = "foreign")]
pub mod declaration;
mod float;
mod kernels;
mod lattice;
mod layer;
mod passes;
mod plan;
pub mod reference;
mod slices;

pub mod public {
    pub use super::float::Float;
    pub use super::layer::CostVolume;
    pub use super::slices::{cost_volume, cost_volume_backward};
}
