//! Shared tiles and records, the loop that stages them, and the warps that multiply them.

mod shared_records;
mod sums;
mod tile;
mod warp;

pub use shared_records::SharedRecords;
pub use sums::Sums;
pub(crate) use tile::Line;
pub use tile::{Loader, SharedTile};
pub use warp::{Half, PerWarp, Warp};
