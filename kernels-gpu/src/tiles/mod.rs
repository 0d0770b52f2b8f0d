//! Checked building blocks of tiled kernels. Only what the crate's root exports is a stable interface.

mod cursor;
mod grid;
mod shared_records;
mod span;
mod sums;
mod tile;
mod warp;

pub use crate::hardware::WARP;
pub use cursor::{Cursor, Pattern, Place};
pub use grid::{Grid, Grids, InputGrids, OutputGrids, RawGrids};
pub use shared_records::SharedRecords;
pub use span::Span;
pub use sums::Sums;
pub(crate) use tile::Line;
pub use tile::{Loader, SharedTile};
pub use warp::{Half, Left, Operand, PerWarp, Right, SumBlock, Warp};
