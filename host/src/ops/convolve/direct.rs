//! The direct method: its plan, and its launches.

use super::rows::{POSITIONS, Rows, Sizes};
use super::sample::Filtered;
use crate::launch::{OrEmpty, block_count};
use crate::layout::Layout;
use crate::ops::divisor;
use crate::{Element, Result, Stream, View, ViewMut};
use inbounds_kernels::ops::convolve::contiguous::{
    self, LARGE_TILE, MAX_LEAD, MAX_SHORT_TAPS, MEDIUM_TILE, SMALL_TILE,
};
use inbounds_kernels::ops::convolve::lanes::{MAX_LANES, THREADS, Tiling};
use inbounds_kernels::ops::convolve::{BLOCKS_AHEAD, general, ordered, parts, short};
use std::any::TypeId;

/// About two blocks for each multiprocessor of a large GPU. Fewer leave some of them idle.
const BLOCKS_TO_FILL_A_CHIP: usize = 256;
/// The outputs that such a GPU works on at once.
const OUTPUTS_TO_FILL_A_CHIP: usize = 1 << 20;
/// A shorter part would not repay the second launch.
const MIN_PART_TAPS: usize = 512;
/// From here on arithmetic matters more than memory, and the larger tile wastes less of it.
const LARGE_FROM_TAPS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    Small,
    Medium,
    Large,
    Long,
    Short { lanes: usize },
    General { lanes: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct DirectPlan {
    variant: Variant,
    /// The outputs of one row in a block.
    span: usize,
    /// Of the filter, each of which is summed by itself.
    pub parts: usize,
    pub part_len: usize,
}

impl DirectPlan {
    pub fn new<T: Filtered>(sizes: &Sizes, has_boundary: bool) -> Self {
        let Sizes { groups, rows, outputs, taps, .. } = *sizes;
        // The parts set the order of the sums, so they follow from the shapes alone.
        let all_outputs = (sizes.repeats * groups * rows).saturating_mul(outputs.max(64));
        let most_parts = (OUTPUTS_TO_FILL_A_CHIP / all_outputs).min(taps / MIN_PART_TAPS).max(1);
        let part_len = taps.div_ceil(most_parts);
        let parts = taps.div_ceil(part_len);

        let is_plain = TypeId::of::<T>() == TypeId::of::<f32>() && !has_boundary && parts == 1;
        let fills_a_tile = outputs > SMALL_TILE / 2 || rows < BLOCKS_TO_FILL_A_CHIP;
        let is_contiguous = groups == 1 && sizes.filters == 1 && sizes.steps == [1; 2];
        let (variant, span) = if is_plain && is_contiguous && fills_a_tile {
            contiguous_variant(rows, outputs, taps)
        } else {
            strided_variant::<T>(sizes, parts)
        };
        Self { variant, span, parts, part_len }
    }

    /// The outputs that a block computes, wanted or not.
    pub fn tile(&self) -> usize {
        self.span * self.lanes()
    }

    pub fn blocks(&self, sizes: &Sizes) -> Result<usize> {
        block_count(&[
            sizes.groups,
            (sizes.rows * self.parts).div_ceil(self.lanes()),
            self.spans(sizes),
        ])
    }

    pub fn is_general(&self) -> bool {
        matches!(self.variant, Variant::Short { .. } | Variant::General { .. })
    }

    fn lanes(&self) -> usize {
        if let Variant::Short { lanes } | Variant::General { lanes } = self.variant {
            lanes
        } else {
            1
        }
    }

    fn spans(&self, sizes: &Sizes) -> usize {
        (sizes.outputs + if self.is_general() { 0 } else { MAX_LEAD }).div_ceil(self.span)
    }
}

fn contiguous_variant(rows: usize, outputs: usize, taps: usize) -> (Variant, usize) {
    let tiles = |tile: usize| rows.saturating_mul(outputs.div_ceil(tile));
    // A tile suits rows whose last tile adds less than a quarter to the work.
    let suits = |tile: usize| outputs.next_multiple_of(tile) - outputs < outputs / 4;
    if taps > MAX_SHORT_TAPS {
        (Variant::Long, MEDIUM_TILE)
    } else if taps >= LARGE_FROM_TAPS
        && suits(LARGE_TILE)
        && tiles(LARGE_TILE) >= 4 * BLOCKS_TO_FILL_A_CHIP
    {
        (Variant::Large, LARGE_TILE)
    } else if suits(MEDIUM_TILE) && tiles(MEDIUM_TILE) >= BLOCKS_TO_FILL_A_CHIP {
        (Variant::Medium, MEDIUM_TILE)
    } else {
        (Variant::Small, SMALL_TILE)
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

/// Filters each of `launches`, which have the same sizes.
pub(super) fn filter_directly<T: Filtered>(
    stream: &Stream,
    launches: &[Rows<T>],
    plan: &DirectPlan,
) -> Result<()> {
    let sizes @ Sizes { groups, rows, outputs, .. } = launches[0].sizes(launches.len());
    let (blocks, spans) = (plan.blocks(&sizes)?, divisor(plan.spans(&sizes))?);
    if !plan.is_general() {
        return launches.iter().try_for_each(|job| {
            let [signal, output] = [job.signal, job.output].map(only_group);
            let Layout { offset, strides: [.., step], .. } = job.sliding_filter().layout;
            let filter = job.filter.cast::<f32>().with_layout(Layout {
                offset,
                shape: [sizes.taps],
                strides: [step],
            });
            let output = ViewMut { view: output, is_whole: job.is_whole };
            let arguments = (signal, filter, output, job.task.extension(sizes.taps).pad, spans);
            match plan.variant {
                Variant::Small => stream.launch(contiguous::convolve_small, blocks, arguments),
                Variant::Medium => stream.launch(contiguous::convolve_medium, blocks, arguments),
                Variant::Large => stream.launch(contiguous::convolve_large, blocks, arguments),
                _ => stream.launch(contiguous::convolve_long, blocks, arguments),
            }
        });
    }

    let lane_groups = (rows * plan.parts).div_ceil(plan.lanes());
    // Narrower types are bound by their instructions, to which it would only add.
    let ahead = if size_of::<T>() >= 8 { BLOCKS_AHEAD / lane_groups } else { 0 };
    let tiling = Tiling {
        part_len: plan.part_len as i64,
        rows: divisor(rows)?,
        lane_groups: divisor(lane_groups)?,
        spans,
        lane_count: block_count(&[rows, plan.parts])? as u32,
        log2_lanes: plan.lanes().ilog2(),
        is_interleaved: sizes.is_interleaved.into(),
        is_filter_conjugated: (!launches[0].task.is_convolution).into(),
        lookahead: (ahead * plan.span) as u32,
    };
    let shape = [groups, rows, plan.parts, outputs];
    let mut partials =
        (plan.parts > 1).then(|| stream.unwritten::<T::Sum, 4>(shape)).transpose()?;
    for job in launches {
        let (extension, fill) = (job.task.extension(sizes.taps), job.task.fill());
        if let Variant::Short { .. } = plan.variant {
            let arguments =
                (job.signal, job.sliding_filter(), job.output(), extension, fill, tiling);
            stream.launch_as::<T::Short>(blocks, arguments)?;
            continue;
        }
        let output = OrEmpty(partials.is_none().then(|| job.output()));
        let sums = OrEmpty(partials.as_mut().map(Into::into));
        let arguments = (job.signal, job.sliding_filter(), output, sums, extension, fill, tiling);
        stream.launch_as::<T::General>(blocks, arguments)?;
        if let Some(partials) = &partials {
            let sharers = (plan.parts / parts::IN_FLIGHT).next_power_of_two().min(parts::THREADS);
            let width = parts::THREADS / sharers;
            let tiles = outputs.div_ceil(width);
            let arguments = (partials, job.output(), width.ilog2(), divisor(tiles)?, tiling.rows);
            stream.launch_as::<T::AddParts>(block_count(&[groups, rows, tiles])?, arguments)?;
        }
    }
    Ok(())
}

fn only_group<T: Element>(view: View<'_, T, 3>) -> View<'_, f32, 2> {
    let Layout { offset, shape: [_, rows, len], strides: [_, pitch, step] } = view.layout;
    view.cast().with_layout(Layout { offset, shape: [rows, len], strides: [pitch, step] })
}

/// Sums `f64`s in SciPy's order.
pub(super) fn filter_in_order<T: Element>(stream: &Stream, job: &Rows<T>) -> Result<()> {
    // The kernel counts outputs in 31 bits.
    let shape = job.output.shape();
    let blocks = block_count(&shape)?.div_ceil(ordered::THREADS);
    block_count(&[blocks, ordered::THREADS])?;
    let [signal, filter, output] =
        [job.signal, job.sliding_filter(), job.output].map(View::cast::<f64>);
    let (task, output) =
        (job.task.map(bytemuck::cast::<T, f64>), ViewMut { view: output, is_whole: job.is_whole });
    let (outputs, rows) = (divisor(shape[POSITIONS])?, divisor(shape[1])?);
    let arguments =
        (signal, filter, output, task.extension(job.taps()), task.fill(), outputs, rows);
    stream.launch(ordered::ordered_f64, blocks, arguments)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn plan(rows: usize, outputs: usize, taps: usize) -> DirectPlan {
        DirectPlan::new::<f32>(&Sizes { rows, ..Sizes::line(outputs, taps) }, false)
    }

    #[test]
    fn the_tile_follows_the_work() {
        assert_eq!(plan(1, 1 << 18, 100).variant, Variant::Small);
        assert_eq!(plan(1, 1 << 26, 16).variant, Variant::Medium);
        assert_eq!(plan(1, 1 << 26, 100).variant, Variant::Large);
        assert_eq!(plan(1, 10, MAX_SHORT_TAPS + 1).variant, Variant::Long);
        assert_eq!(plan(1 << 20, 100, 100).variant, Variant::General { lanes: MAX_LANES });
    }

    #[test]
    fn a_few_lags_of_a_long_filter_still_fill_the_chip() {
        let blocks = plan(1, 21, 1 << 24).blocks(&Sizes::line(21, 1 << 24));
        assert!(blocks.unwrap() >= BLOCKS_TO_FILL_A_CHIP);
    }

    #[test]
    fn too_many_blocks_are_refused() {
        let sizes = Sizes { rows: 1 << 31, ..Sizes::line(1000, 3) };
        assert!(matches!(plan(1 << 31, 1000, 3).blocks(&sizes), Err(Error::TooLarge { .. })));
    }
}
