//! How the tiled kernels, which serve kernel size 1 and stride 1, share out their work.
//!
//! Pixels that lie a step apart meet only each other's partners. So a tile holds pixels at some
//! spacing, and within it the window's step is 1 down, and 1 or 2 across.

use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// What one block of a kernel covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Rows and columns of pixels.
    pub tile: [usize; 2],
    /// Columns of the tile between two displacements.
    pub step: usize,
    /// Rows of the window, in the forward pass. A backward block covers them all.
    pub window_rows: usize,
    /// Rows before the window's first that the blocks must cover as well, because a thread's lower
    /// pixels meet a row of `b` earlier in the window than its upper ones.
    pub lagging_rows: usize,
    /// From one group of the window's columns to the next. A group holds one more, which only the
    /// first group uses: so 9 and 21 columns fit exactly, and every group starts on a quad.
    pub window_pitch: usize,
    /// Channels, in the backward pass. A forward block covers them all.
    pub channels: usize,
    /// Whether a backward block's pipelines run across the groups, as suits a window of few rows, and
    /// not down the halo.
    pub sweeps_groups: bool,
}

impl Footprint {
    /// That of a forward block, which takes `window_rows` and a group of the window's columns.
    pub(super) const fn of_volume(
        tile: [usize; 2],
        step: usize,
        [window_rows, window_pitch]: [usize; 2],
        lagging_rows: usize,
    ) -> Self {
        Self {
            tile,
            step,
            window_rows,
            lagging_rows,
            window_pitch,
            channels: 0,
            sweeps_groups: false,
        }
    }

    /// That of a backward block, which takes `channels` of a tile.
    pub(super) const fn of_gradient(
        tile: [usize; 2],
        step: usize,
        window_pitch: usize,
        channels: usize,
    ) -> Self {
        let sweeps_groups = tile[0] == 1;
        Self { tile, step, window_rows: 0, lagging_rows: 0, window_pitch, channels, sweeps_groups }
    }

    /// The axes on which a backward block shifts its partners.
    pub(super) const fn live_axes(&self) -> [bool; 3] {
        [false, !self.sweeps_groups, self.sweeps_groups]
    }

    pub(super) const fn window_columns(&self) -> usize {
        self.window_pitch + 1
    }

    /// The tile's columns, and those that a group of the window adds.
    pub(super) const fn halo_columns(&self) -> usize {
        self.tile[1] + self.step * self.window_pitch
    }
}

/// How a launch's blocks map to footprints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    /// Tiles down and across one image.
    pub tiles: [Divisor; 2],
    /// Pixels between the rows of a tile, and between its columns.
    pub spacing: [Divisor; 2],
    /// Groups down and across the window.
    pub groups: [Divisor; 2],
    /// Blocks that share out the channels of a gradient.
    pub channel_groups: Divisor,
    /// Unused columns before the window, which align the halo to a quad: as `a` sees the window, and
    /// as `b` sees it in the backward pass.
    pub leads: [i32; 2],
}

#[inline_all]
impl Tiling {
    /// Takes the tile off a block's `index`, and returns the tile's first pixel.
    pub(super) fn take_origin(&self, index: &mut u32, tile: [usize; 2]) -> [i32; 2] {
        let mut along = |axis: usize| {
            let mut group = self.tiles[axis].take_digit(index) as u32;
            let residue = self.spacing[axis].take_digit(&mut group);
            (group * tile[axis] as u32 * self.spacing[axis].get()) as i32 + residue
        };
        let left = along(1);
        [along(0), left]
    }

    /// The pixel at `row` and `column` of a tile that starts at `origin`.
    pub(super) fn pixel(&self, origin: [i32; 2], row: usize, column: usize) -> [i32; 2] {
        let [down, across] = self.spacing.map(|spacing| spacing.get() as i32);
        [origin[0] + row as i32 * down, origin[1] + column as i32 * across]
    }
}
