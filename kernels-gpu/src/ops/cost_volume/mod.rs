//! The correlation layer, forward and backward.
//!
//! `a` and `b` have shape (N, C, H, W), and the volume (N, window rows, window columns, Ho, Wo).
//! The host keeps every position that these kernels compute well within an `i32`.

pub mod backward;
pub mod forward;
pub mod general;
mod pixels;

use super::divisor::Divisor;
use bytemuck::{Pod, Zeroable};

/// The layer's parameters along one axis of the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// Pixels summed for each output.
    pub kernel_size: i32,
    /// Pixels between outputs.
    pub stride: i32,
    /// Zeros before the image. Negative crops it.
    pub padding: i32,
    /// Pixels between those that are summed.
    pub dilation: i32,
    /// The first displacement.
    pub first: i32,
    /// Pixels between displacements.
    pub step: i32,
}

/// The layer's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Layer {
    /// Down the image.
    pub y: Axis,
    /// Across the image.
    pub x: Axis,
    /// Multiplies every sum.
    pub scale: f32,
}

/// The tiled kernels take the window in patches of this many displacements a side.
pub const PATCH: usize = 9;
/// Columns of a tile: one 128-byte line.
pub const TILE_COLUMNS: usize = 32;
const TILE_QUADS: usize = TILE_COLUMNS / 4;
/// Quads in a row of a tile and the halo that a patch adds to it.
const HALO_QUADS: usize = (TILE_COLUMNS + PATCH - 1) / 4;

/// How blocks map to the work of a tiled kernel.
///
/// Pixels that lie `step` apart meet only each other's partners, so a tile holds every `step`-th
/// pixel, and within it the window is dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    /// Tiles down and across one image.
    pub tiles: [Divisor; 2],
    /// The window's step down and across.
    pub steps: [Divisor; 2],
    /// Patches down and across the window.
    pub patches: [Divisor; 2],
    /// Blocks that share out the channels of a gradient.
    pub channel_groups: Divisor,
    /// Unused columns at the start of the patch, which align it for 16-byte accesses.
    pub lead: i32,
}

impl Tiling {
    /// Takes the tile off a block's `index`, and returns the tile's first pixel.
    #[inline(always)]
    fn take_origin(&self, index: &mut u32, tile_rows: usize) -> [i32; 2] {
        let mut along = |axis: usize, len: usize| {
            let mut group = self.tiles[axis].take_digit(index) as u32;
            let residue = self.steps[axis].take_digit(&mut group);
            (group * len as u32 * self.steps[axis].get()) as i32 + residue
        };
        let left = along(1, TILE_COLUMNS);
        [along(0, tile_rows), left]
    }

    /// Takes the patch off `index`, and returns the patch's first row and column in the window.
    #[inline(always)]
    fn take_patch(&self, index: &mut u32) -> [i32; 2] {
        let first_v = self.patches[1].take_digit(index) * PATCH as i32 - self.lead;
        [self.patches[0].take_digit(index) * PATCH as i32, first_v]
    }
}
