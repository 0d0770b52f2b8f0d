//! Arrays: their shapes and views, their transfers, and their use as a kernel's arguments.

mod arguments;
mod batches;
mod layout;
mod length;
#[cfg(feature = "ndarray")]
mod ndarray;
mod ragged;
mod records;
mod transfer;
mod view;

#[cfg(feature = "foreign")]
pub(crate) use arguments::as_grids;
pub use arguments::{Argument, Arguments};
pub(crate) use arguments::{OrEmpty, Replaced};
pub(crate) use batches::{Batch, Batches};
pub(crate) use layout::{Layout, Strided, element_count};
pub use length::Length;
#[cfg(feature = "foreign")]
pub use length::{Arithmetic, Symbol};
pub use ragged::RaggedArray;
pub use records::{FieldValue, FieldValues, RecordArray};
pub(crate) use transfer::upload_named;
pub(crate) use view::ensure_fills;
pub use view::{Array, View, ViewMut};
