//! The depth mask.

use crate::error::ensure_shape;
use crate::layout::as_matrices;
use crate::{Array, Result, Stream, View, ViewMut};
use inbounds_kernels::ops::depth_mask::{TILE, depth_mask, depth_mask_in_place};

impl Stream {
    /// 0 where `depth` is minus infinity, and 1 everywhere else, NaN included.
    pub fn depth_mask<'a, const N: usize>(
        &self,
        depth: impl Into<View<'a, f32, N>>,
    ) -> Result<Array<f32, N>> {
        let depth = depth.into();
        let mut mask = self.unwritten(depth.shape())?;
        self.depth_mask_into(depth, &mut mask)?;
        Ok(mask)
    }

    /// [`depth_mask`](Self::depth_mask) into a given array.
    pub fn depth_mask_into<'a, const N: usize>(
        &self,
        depth: impl Into<View<'a, f32, N>>,
        mask: impl Into<ViewMut<'a, f32, N>>,
    ) -> Result<()> {
        let (depth, mut mask) = (depth.into(), mask.into());
        ensure_shape(("mask", mask.shape()), ("`depth`", depth.shape()))?;
        as_matrices([depth.layout, mask.view.layout]).try_for_each(|[from, to]| {
            self.launch(
                depth_mask,
                to.len().div_ceil(TILE),
                (depth.with_layout(from), mask.piece(to)),
            )
        })
    }

    /// Replaces `depth` with its [`depth_mask`](Self::depth_mask).
    pub fn depth_mask_in_place<'a, const N: usize>(
        &self,
        depth: impl Into<ViewMut<'a, f32, N>>,
    ) -> Result<()> {
        let mut depth = depth.into();
        as_matrices([depth.view.layout; 2]).try_for_each(|[piece, _]| {
            self.launch(depth_mask_in_place, piece.len().div_ceil(TILE), (depth.piece(piece),))
        })
    }
}
