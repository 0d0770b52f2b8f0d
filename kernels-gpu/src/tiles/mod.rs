//! Checked building blocks of tiled kernels: cursors in global memory, asynchronous copies and
//! matrix products. Not a stable interface.

mod cursor;
mod grid;
mod span;
mod warp;

pub use cursor::{Cursor, Pattern, Place};
pub use grid::{Grid, Grids, InputGrids, OutputGrids, RawGrids};
pub use span::Span;
pub use warp::{Half, Left, Operand, PerWarp, Right, Sums, WARP, Warp};
