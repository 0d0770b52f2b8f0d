//! The differentiable steps, which start from a finished triangle map.
//!
//! A block takes a tile of one view. Every gradient of a mesh is a value at each pixel, which goes to the
//! pixel's three vertices by their weights: `spread` shares it out, and [`sums`] adds it up.

pub mod attributes;
pub mod edges;
mod sample;
mod spread;
pub mod sums;
mod tile;
pub mod weights;

pub use sample::Number;
pub use tile::{Frame, HEIGHT, NO_SUCH_TRIANGLE, WIDTH};
