//! Filtering along several axes: the sum of one dimension, with an index for each axis.
//!
//! A kernel takes one or two axes as those of its arrays, and the others as [`window::Outer`]. An array's first
//! axis then has an item at every element, from the lowest start of a real one to the highest.

pub mod flat;
pub mod ordered;
pub mod pixel;
mod staging;
pub mod tiled;
pub mod tiling;
pub mod window;
