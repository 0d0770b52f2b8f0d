//! The operations. A call validates its arguments into a plan, which is plain data, and launches it.

mod convolve;
mod cost_volume;
mod depth_mask;
mod lookup;
mod rasterize;
#[cfg(feature = "foreign")]
mod read_at;
mod shared;

pub use convolve::public::*;
pub use cost_volume::public::*;
pub use depth_mask::depth_mask;
pub use lookup::public::*;
pub use rasterize::public::*;

/// Each operation as its plain formula, in f64 on one core. They are slow, and share no index
/// arithmetic with the kernels: use them to check results.
pub mod reference {
    pub use super::convolve::reference::*;
    pub use super::cost_volume::reference::*;
    pub use super::depth_mask::reference::*;
    pub use super::lookup::reference::*;
    pub use super::rasterize::reference::*;
}

/// Every operation that another framework can call.
#[cfg(feature = "foreign")]
#[doc(hidden)]
pub const DECLARATIONS: &[&[crate::foreign::Declaration]] = &[
    convolve::declaration::ALL,
    convolve::nd::declaration::ALL,
    convolve::resampling::declaration::ALL,
    cost_volume::declaration::ALL,
    depth_mask::declaration::ALL,
    lookup::declaration::ALL,
    rasterize::declaration::ALL,
    rasterize::steps::declaration::ALL,
    read_at::ALL,
];
