//! The kernel and the tiles of the direct method.

use super::rows::Sizes;
use super::types::Filtered;
use crate::common::{Result, block_count};
use crate::ops::shared::bytes_of;
use inbounds_kernels::ops::convolve::contiguous::{
    LARGE, LONG, MAX_LEAD, MAX_SHORT_TAPS, MEDIUM, SMALL, tile_len,
};
use inbounds_kernels::ops::convolve::lanes::{MAX_LANES, THREADS};
use inbounds_kernels::ops::convolve::{general, lags, quads, short};
use std::any::TypeId;

/// About two blocks for each multiprocessor of a large GPU. Fewer leave some of them idle.
const BLOCKS_TO_FILL_A_CHIP: usize = 256;
/// The outputs that such a GPU works on at once.
const OUTPUTS_TO_FILL_A_CHIP: usize = 1 << 20;
/// A shorter part would not repay the second launch.
const MIN_PART_TAPS: usize = 512;
/// From here on arithmetic matters more than memory, and the larger tile wastes less of it.
const LARGE_FROM_TAPS: usize = 24;
/// Up to so many outputs of at least so many taps, threads share out the taps.
pub(super) const FEW_LAGS: [usize; 2] = [16, 128];
/// Of a block of the kernel on quads. They spread the cost of its start.
const MAX_STEPS: usize = 4;
/// About three times what a large GPU runs at once. With fewer, the last ones leave it half idle for too long.
const BLOCKS_OF_QUADS: usize = 6000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    /// With one of that kernel's sizes.
    Contiguous(usize),
    Quads,
    Lags,
    Short {
        lanes: usize,
    },
    General {
        lanes: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct DirectPlan {
    pub variant: Variant,
    /// The outputs of one row in a block.
    pub span: usize,
    /// Of the filter, each of which is summed by itself.
    pub parts: usize,
    pub part_len: usize,
    pub blocks: usize,
}

impl DirectPlan {
    pub fn new<T: Filtered>(sizes: &Sizes, has_boundary: bool) -> Result<Self> {
        let Sizes { groups, rows, outputs, taps, .. } = *sizes;
        // The parts set the order of the sums, so they follow from the shapes alone.
        let all_outputs = (sizes.repeats * groups * rows).saturating_mul(outputs.max(64));
        let most_parts = (OUTPUTS_TO_FILL_A_CHIP / all_outputs).min(taps / MIN_PART_TAPS).max(1);
        let part_len = taps.div_ceil(most_parts);
        let parts = taps.div_ceil(part_len);

        let is_plain = TypeId::of::<T>() == TypeId::of::<f32>() && !has_boundary && parts == 1;
        let fills_a_tile = outputs > tile_len(SMALL) / 2 || rows < BLOCKS_TO_FILL_A_CHIP;
        let is_contiguous = groups == 1 && sizes.filter_count() == 1 && sizes.steps == [1; 2];
        let has_quads = TypeId::of::<T::Sum>() == TypeId::of::<f32>() && sizes.is_adjacent;
        let step = quads::step_len::<T>();
        let suits_quads = taps <= quads::MAX_TAPS && outputs >= step / 2;
        let (variant, span) = if outputs <= FEW_LAGS[0] && taps >= FEW_LAGS[1] && !has_boundary {
            (Variant::Lags, lags::LAGS)
        } else if is_plain && is_contiguous && fills_a_tile {
            let size = contiguous_size(rows, outputs, taps);
            (Variant::Contiguous(size), tile_len(size))
        } else if has_quads && suits_quads && !has_boundary {
            let of_a_row = outputs.div_ceil(step);
            let most = (groups * rows * of_a_row).div_ceil(BLOCKS_OF_QUADS).clamp(1, MAX_STEPS);
            (Variant::Quads, step * of_a_row.div_ceil(of_a_row.div_ceil(most)))
        } else {
            strided_variant::<T>(sizes, parts)
        };
        let plan = Self { variant, span, parts, part_len, blocks: 0 };
        let lane_groups = (rows * parts).div_ceil(plan.lanes());
        Ok(Self { blocks: block_count(&[groups, lane_groups, plan.spans(sizes)])?, ..plan })
    }

    /// The outputs that a block computes, wanted or not.
    pub fn tile(&self) -> usize {
        self.span * self.lanes()
    }

    /// Whether each sum has its taps in order, as in the other direct kernels.
    pub fn is_in_order(&self) -> bool {
        self.parts == 1 && self.variant != Variant::Lags
    }

    /// Whether few of the outputs that a launch computes are wanted.
    pub fn is_mostly_idle(&self, sizes: &Sizes) -> bool {
        4 * sizes.groups * sizes.rows * sizes.outputs <= self.blocks * self.tile()
    }

    /// That of the sums of the parts, where there are several.
    pub fn partial_shape(&self, sizes: &Sizes) -> Option<[usize; 4]> {
        (self.parts > 1).then_some([sizes.groups, sizes.rows, self.parts, sizes.outputs])
    }

    pub fn partial_bytes<T: Filtered>(&self, sizes: &Sizes) -> Option<usize> {
        self.partial_shape(sizes).map(|shape| bytes_of::<T::Sum>(&shape))
    }

    pub fn is_general(&self) -> bool {
        matches!(self.variant, Variant::Short { .. } | Variant::General { .. } | Variant::Lags)
    }

    pub fn lanes(&self) -> usize {
        match self.variant {
            Variant::Short { lanes } | Variant::General { lanes } => lanes,
            Variant::Lags => lags::LANES,
            Variant::Contiguous(_) | Variant::Quads => 1,
        }
    }

    pub fn spans(&self, sizes: &Sizes) -> usize {
        let lead = if let Variant::Contiguous(_) = self.variant { MAX_LEAD } else { 0 };
        (sizes.outputs + lead).div_ceil(self.span)
    }
}

fn contiguous_size(rows: usize, outputs: usize, taps: usize) -> usize {
    // A tile suits rows whose last tile adds less than a quarter to the work.
    let suits = |size: usize, least_tiles: usize| {
        let tile = tile_len(size);
        outputs.next_multiple_of(tile) - outputs < outputs / 4
            && rows.saturating_mul(outputs.div_ceil(tile)) >= least_tiles
    };
    if taps > MAX_SHORT_TAPS {
        LONG
    } else if taps >= LARGE_FROM_TAPS && suits(LARGE, 4 * BLOCKS_TO_FILL_A_CHIP) {
        LARGE
    } else if suits(MEDIUM, BLOCKS_TO_FILL_A_CHIP) {
        MEDIUM
    } else {
        SMALL
    }
}

fn strided_variant<T: Filtered>(sizes: &Sizes, parts: usize) -> (Variant, usize) {
    let Sizes { rows, outputs, taps, .. } = *sizes;
    let lanes =
        |tile| lane_count(rows * parts, outputs, tile, sizes.is_interleaved.then_some(rows));
    let [of_short, of_general] =
        [short::outputs_per_thread::<T::Sum>(), general::outputs_per_thread::<T::Sum>()]
            .map(|each| each * THREADS);
    // Past these, staging repays its cost. The short kernel is slow at the ends of a row, so they must
    // be a small share of it.
    let most_taps = if T::PRODUCT_COST < 4.0 { 4 } else { 8 };
    if taps <= most_taps && outputs >= 16 * of_short / lanes(of_short) {
        (Variant::Short { lanes: lanes(of_short) }, of_short / lanes(of_short))
    } else {
        (Variant::General { lanes: lanes(of_general) }, of_general / lanes(of_general))
    }
}

/// A lane for each of the `interleaved` rows. Otherwise the fewest that waste little of a tile.
fn lane_count(lines: usize, outputs: usize, tile: usize, interleaved: Option<usize>) -> usize {
    let fewest = interleaved.map_or(1, |rows| rows.min(MAX_LANES).next_power_of_two());
    let choices = (fewest.ilog2()..=MAX_LANES.ilog2()).map(|log2| 1 << log2);
    let blocks =
        |lanes: usize| lines.div_ceil(lanes).saturating_mul(outputs.div_ceil(tile / lanes));
    let least = choices.clone().map(blocks).min().unwrap_or(0);
    choices.into_iter().find(|&lanes| blocks(lanes) - least <= least / 8).unwrap_or(fewest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::Error;

    fn plan(rows: usize, outputs: usize, taps: usize) -> DirectPlan {
        DirectPlan::new::<f32>(&Sizes { rows, ..Sizes::line(outputs, taps) }, false).unwrap()
    }

    #[test]
    fn the_tile_follows_the_work() {
        assert_eq!(plan(1, 1 << 18, 100).variant, Variant::Contiguous(SMALL));
        assert_eq!(plan(1, 1 << 26, 16).variant, Variant::Contiguous(MEDIUM));
        assert_eq!(plan(1, 1 << 26, 100).variant, Variant::Contiguous(LARGE));
        assert_eq!(plan(1, 100, MAX_SHORT_TAPS + 1).variant, Variant::Contiguous(LONG));
        assert_eq!(plan(1 << 20, 100, 100).variant, Variant::General { lanes: MAX_LANES });
    }

    #[test]
    fn a_few_lags_of_a_long_filter_still_fill_the_chip() {
        assert!(plan(1, 21, 1 << 24).blocks >= BLOCKS_TO_FILL_A_CHIP);
    }

    #[test]
    fn too_many_blocks_are_refused() {
        let sizes = Sizes { rows: 1 << 31, ..Sizes::line(1000, 3) };
        assert!(matches!(DirectPlan::new::<f32>(&sizes, false), Err(Error::TooLarge { .. })));
    }
}
