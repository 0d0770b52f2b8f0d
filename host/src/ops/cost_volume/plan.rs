//! The kernel and the tiles for a pass of the correlation layer.
//!
//! The choice, and so the order of each sum, depends on the shapes, the parameters and the type. It
//! does not depend on the size of the device, or on strides that the tiled kernels can take.

use super::lattice::{Lattice, unstrided};
use crate::array::Layout;
use crate::common::{Result, block_count};
use crate::ops::shared::divisor;
use inbounds_kernels::ops::cost_volume::columns::{self, Columns};
use inbounds_kernels::ops::cost_volume::general::{self, Split};
use inbounds_kernels::ops::cost_volume::tiling::{Footprint, Tiling};
use inbounds_kernels::ops::cost_volume::{
    DENSE, Family, Layer, NARROW, ROW, SMALL, SPARSE, forward_small, thin,
};
use inbounds_kernels::tuning::Divisor;

/// Multiprocessors of a large GPU, and the threads that keep them busy.
const MULTIPROCESSORS: usize = 128;
const FULL_CHIP: usize = 1024 * MULTIPROCESSORS;
/// The tiled kernels do about this many products in the time of one of the general kernel, so they
/// lose where they pad the work by more.
const TILED_ADVANTAGE: f64 = 16.0;
/// With this, each step of the tiled kernels' cursors fits an `i16`.
const MAX_TILED_STEP: i32 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    General(Split),
    Tiled(Family, Tiling),
    /// With the blocks of one item, and the width.
    Thin([Divisor; 2]),
    Columns(Columns),
}

#[derive(Debug)]
pub struct Plan {
    pub layer: Layer,
    /// The pixels of `a` and of `b` that the kernel is given.
    pub lattices: [Lattice; 2],
    pub variant: Variant,
    pub blocks: usize,
}

/// A call whose arguments have been checked.
pub struct Problem {
    pub image: Layout<4>,
    pub volume: [usize; 5],
    pub layer: Layer,
    /// That of each tiled kernel that can be used.
    pub footprint: fn(Pass, Family) -> Option<Footprint>,
    /// Whether the kernels of [`columns`] can.
    pub has_columns: bool,
}

/// Whether the small blocks of a dense window finish sooner than the large ones.
fn prefers_small(pass: Pass, channels: usize, large_blocks: usize, small_blocks: usize) -> bool {
    if pass == Pass::Backward {
        return large_blocks < MULTIPROCESSORS;
    }
    // A round of small blocks, two on each multiprocessor, takes as long as 64 channels of a large one.
    let rounds =
        small_blocks.div_ceil(2 * MULTIPROCESSORS) * channels.div_ceil(forward_small::CHANNELS);
    64 * rounds <= (channels + 32) * large_blocks.div_ceil(MULTIPROCESSORS).min(2)
}

impl Problem {
    /// `sides` counts the gradients, and is 1 for the volume.
    pub fn plan(&self, pass: Pass, sides: usize) -> Result<Plan> {
        if let Some(plan) = self.fast(pass, sides) {
            return Ok(plan);
        }
        let ((split, blocks), lattices) = (self.split(pass, sides, 32)?, [Lattice::WHOLE; 2]);
        Ok(Plan { layer: self.layer, lattices, variant: Variant::General(split), blocks })
    }

    /// For the general kernels, with the blocks. Up to `limit` threads share a result.
    pub fn split(&self, pass: Pass, sides: usize, limit: usize) -> Result<(Split, usize)> {
        let ([batch, channels, height, width], [_, rows, columns, ..]) =
            (self.image.shape, self.volume);
        let (owners, least_slices, most_slices) = match pass {
            Pass::Forward => {
                let maps = batch * rows * columns.div_ceil(general::OWN_COLUMNS);
                // Long sums are always sliced, so that a warp reads side by side in either layout.
                (maps * self.volume[3] * self.volume[4], (channels / 16).min(8), channels / 4)
            }
            Pass::Backward => (
                batch * channels.div_ceil(general::OWN_CHANNELS) * height * width,
                1,
                rows * columns,
            ),
        };
        let slices = (FULL_CHIP / owners.max(1)).min(most_slices).max(least_slices).clamp(1, limit);
        let is_channels_last = self.image.strides[1].abs() < self.image.strides[3].abs();
        let [down, across] = [self.layer.y, self.layer.x].map(|axis| divisor(axis.stride as usize));
        let split = Split {
            slice_bits: slices.ilog2(),
            is_slice_fastest: (pass == Pass::Forward && is_channels_last).into(),
            strides: [down?, across?],
            columns: divisor(columns)?,
        };
        let blocks = block_count(&[owners.div_ceil(general::THREADS >> split.slice_bits), sides])?;
        Ok((split, blocks))
    }

    fn fast(&self, pass: Pass, sides: usize) -> Option<Plan> {
        let ([_, channels, height, width], [_, rows, columns, ..]) =
            (self.image.shape, self.volume);
        let (layer, lattices) = unstrided(self.layer, [rows, columns], [height, width])?;
        if channels == 0
            || self.volume.contains(&0)
            || layer.y.step.max(layer.x.step) > MAX_TILED_STEP
        {
            return None;
        }
        let cover = |family| {
            let (tiling, blocks) = self.cover(pass, layer, (self.footprint)(pass, family)?)?;
            Some((Variant::Tiled(family, tiling), blocks))
        };
        let (variant, blocks) = match (rows, columns) {
            _ if self.has_columns => self.columns(pass, layer)?,
            (1, _) if let Some(thin) = self.thin(pass) => thin,
            (..=2, 10..) => cover(ROW)?,
            (_, 10..) if layer.x.step % 2 == 0 => cover(SPARSE)?,
            _ if pass == Pass::Backward && channels <= 16 => cover(NARROW)?,
            _ => match (cover(DENSE), cover(SMALL)) {
                (Some(dense), Some(small)) if prefers_small(pass, channels, dense.1, small.1) => {
                    small
                }
                (dense, small) => dense.or(small)?,
            },
        };
        Some(Plan { layer, lattices, variant, blocks: block_count(&[blocks, sides]).ok()? })
    }

    /// For a few channels, where each displacement stays in its row and the next is a pixel further.
    fn thin(&self, pass: Pass) -> Option<(Variant, usize)> {
        let ([batch, channels, height, width], Layer { y, x, .. }) = (self.image.shape, self.layer);
        let is_plain = [y, x].iter().all(|axis| (axis.stride, axis.padding) == (1, 0))
            && self.volume[3..] == [height, width];
        let is_thin = channels <= thin::MOST_CHANNELS && (y.first, x.step) == (0, 1);
        (self.footprint)(pass, ROW).filter(|_| is_plain && is_thin && height * width <= 1 << 30)?;
        let strips = (height * width).div_ceil(thin::PIXELS);
        let sizes = [divisor(strips).ok()?, divisor(width).ok()?];
        Some((Variant::Thin(sizes), block_count(&[batch, strips]).ok()?))
    }

    /// Where enough threads have pixels to take, since none shares its sums with another.
    fn columns(&self, pass: Pass, layer: Layer) -> Option<(Variant, usize)> {
        let ([batch, channels, ..], [_, rows, across, ..]) = (self.image.shape, self.volume);
        let ([height, width], step) = (self.pixels(pass), layer.y.step as usize);
        let [first, second] = match pass {
            Pass::Forward => [across, rows.div_ceil(columns::ROWS)],
            Pass::Backward => [1, channels.div_ceil(columns::CHANNELS)],
        };
        let counts = [
            first,
            second,
            width.div_ceil(columns::LANES),
            step,
            height.div_ceil(step * columns::PIXELS),
        ];
        let warps = block_count(&[batch, block_count(&counts).ok()?]).ok()?;
        let counts = counts.map(|count| divisor(count).expect("it is a factor"));
        let is_busy = warps >= MULTIPROCESSORS / 2 && rows >= 3 && width >= 8 && height >= 2 * step;
        let blocks = warps.div_ceil(columns::THREADS / columns::LANES);
        is_busy.then_some((Variant::Columns(Columns { counts }), blocks))
    }

    /// The height and the width of what a fast kernel writes.
    fn pixels(&self, pass: Pass) -> [usize; 2] {
        let ([.., height, width], Layer { y, x, .. }) = (self.image.shape, self.layer);
        match pass {
            Pass::Forward => [self.volume[3], self.volume[4]],
            Pass::Backward => {
                [height.div_ceil(y.stride as usize), width.div_ceil(x.stride as usize)]
            }
        }
    }

    /// The tiling and its blocks, unless it wastes too much or has too many.
    fn cover(&self, pass: Pass, layer: Layer, footprint: Footprint) -> Option<(Tiling, usize)> {
        let ([batch, channels, ..], [_, rows, columns, ..]) = (self.image.shape, self.volume);
        let pixels = self.pixels(pass);
        let spacing = [layer.y.step as usize, layer.x.step as usize / footprint.step];
        let tiles = [0, 1].map(|i| spacing[i] * pixels[i].div_ceil(spacing[i] * footprint.tile[i]));
        let groups_for = |columns: usize| (columns - 1).div_ceil(footprint.window_pitch).max(1);
        let padded = [
            tiles[0] * footprint.tile[0],
            tiles[1] * footprint.tile[1],
            groups_for(columns) * (footprint.window_pitch + 1),
        ];
        let product =
            |factors: [usize; 3]| factors.map(|factor| factor as f64).iter().product::<f64>();
        if product(padded) > TILED_ADVANTAGE * product([pixels[0], pixels[1], columns]) {
            return None;
        }

        // A lead is not worth another group.
        let lead = |first: i32| {
            let is_free = |lead: i32| groups_for(columns + lead as usize) == groups_for(columns);
            (0..4)
                .find(|&lead| (first - lead * layer.x.step) % 4 == 0 && is_free(lead))
                .unwrap_or(0)
        };
        let last = layer.x.first + (columns as i32 - 1) * layer.x.step;
        let (row_groups, channel_groups, leads, per_tile) = match pass {
            Pass::Forward => {
                let groups = (rows + footprint.lagging_rows).div_ceil(footprint.window_rows);
                (
                    groups,
                    1,
                    [lead(layer.x.first - layer.x.padding), 0],
                    groups * groups_for(columns),
                )
            }
            Pass::Backward => {
                let groups = channels.div_ceil(footprint.channels);
                (1, groups, [lead(layer.x.first), lead(-last)], groups)
            }
        };
        let divisors =
            |[down, across]: [usize; 2]| Some([divisor(down).ok()?, divisor(across).ok()?]);
        let tiling = Tiling {
            tiles: divisors(tiles)?,
            spacing: divisors(spacing)?,
            groups: divisors([row_groups, groups_for(columns)])?,
            channel_groups: divisor(channel_groups).ok()?,
            leads,
        };
        Some((tiling, block_count(&[batch, tiles[0], tiles[1], per_tile]).ok()?))
    }
}
