//! Checked building blocks of tiled kernels: walks through global memory, asynchronous copies and
//! matrix products. Not a stable interface.

mod grid;
mod span;
mod warp;

pub use grid::{Grid, Place, Walk};
pub use span::Span;
pub use warp::{Half, Left, Operand, PerWarp, Right, Sums, WARP, Warp};
