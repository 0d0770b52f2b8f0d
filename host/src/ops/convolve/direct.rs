//! The launches of the direct method.

use super::cpu;
use super::direct_plan::{DirectPlan, Variant};
use super::rows::{Launches, Rows, Sizes};
use super::types::Filtered;
use crate::array::{Array, Layout, OrEmpty, View, ViewMut};
use crate::common::{Result, block_count};
use crate::ops::shared::{CHAINED, divisor, has_own_kernels};
use crate::runtime::Stream;
use inbounds_kernels::ops::convolve::contiguous::{
    LARGE, LONG, MEDIUM, SMALL, convolve_contiguous,
};
use inbounds_kernels::ops::convolve::lanes::Tiling;
use inbounds_kernels::ops::convolve::number::Stored;
use inbounds_kernels::ops::convolve::{BLOCKS_AHEAD, general, lags, parts, quads, short};
use inbounds_kernels::{Element, Quad, bf16, f16};
use std::any::TypeId;

pub(super) fn filter_directly<T: Filtered>(
    launches: &Launches<T>,
    plan: &DirectPlan,
) -> Result<()> {
    let (stream, sizes) = (launches.stream, &launches.sizes);
    let partials = plan.partial_shape(sizes).map(|shape| stream.unwritten::<T::Sum, 4>(shape));
    let mut partials = partials.transpose()?;
    for job in launches.iter() {
        match plan.variant {
            own if has_own_kernels(stream) => {
                let order = (plan.part_len, own == Variant::Lags);
                cpu::filter_directly(stream, (&job, sizes), order, partials.as_mut())
            }
            Variant::Contiguous(size) => filter_contiguous(stream, (&job, sizes), plan, size),
            Variant::Quads => {
                let launch = match TypeId::of::<T>() {
                    id if id == TypeId::of::<f16>() => filter_quads::<T, f16>,
                    id if id == TypeId::of::<bf16>() => filter_quads::<T, bf16>,
                    _ => filter_quads::<T, f32>,
                };
                launch(stream, (&job, sizes), plan)
            }
            _ => filter_lanes(stream, (&job, sizes), plan, partials.as_mut()),
        }?;
        if let Some(partials) = &partials {
            let sharers = (plan.parts / parts::IN_FLIGHT).next_power_of_two().min(parts::THREADS);
            let width = parts::THREADS / sharers;
            let tiles = sizes.outputs.div_ceil(width);
            let blocks = block_count(&[sizes.groups, sizes.rows, tiles])?;
            let (tiles, rows) = (divisor(tiles)?, divisor(sizes.rows)?);
            let arguments = (partials, job.output(), width.ilog2(), tiles, rows);
            stream.launch_with(CHAINED, parts::add_parts::<T>, blocks, arguments)?;
        }
    }
    Ok(())
}

fn filter_contiguous<T: Element>(
    stream: &Stream,
    (job, sizes): (&Rows<T>, &Sizes),
    plan: &DirectPlan,
    size: usize,
) -> Result<()> {
    let [signal, output] = [job.signal, job.output].map(|view| {
        let Layout { offset, shape: [_, rows, len], strides: [_, pitch, step] } = view.layout;
        view.cast::<f32>().with_layout(Layout {
            offset,
            shape: [rows, len],
            strides: [pitch, step],
        })
    });
    let (filter, blocks) = (job.sliding_line().cast::<f32>(), plan.blocks);
    let (output, pad) =
        (ViewMut { view: output, is_whole: job.is_whole }, job.task.extension(sizes.taps).pad);
    let arguments = (signal, filter, output, pad, divisor(plan.spans(sizes))?);
    match size {
        SMALL => stream.launch(convolve_contiguous::<SMALL>, blocks, arguments),
        MEDIUM => stream.launch(convolve_contiguous::<MEDIUM>, blocks, arguments),
        LARGE => stream.launch(convolve_contiguous::<LARGE>, blocks, arguments),
        _ => stream.launch(convolve_contiguous::<LONG>, blocks, arguments),
    }
}

/// `U` is `T`.
fn filter_quads<T: Element, U: Stored<Sum = f32>>(
    stream: &Stream,
    (job, sizes): (&Rows<T>, &Sizes),
    plan: &DirectPlan,
) -> Result<()>
where
    Quad<U>: Element,
{
    let [signal, filter, view] =
        [job.signal, job.sliding_filter(), job.output].map(View::cast::<U>);
    let counts = [divisor(plan.spans(sizes))?, divisor(sizes.rows)?];
    let output = ViewMut { view, is_whole: job.is_whole };
    let arguments =
        (signal, filter, output, job.task.extension(sizes.taps), plan.span as u32 / 4, counts);
    stream.launch(quads::convolve_quads::<U>, plan.blocks, arguments)
}

fn filter_lanes<T: Filtered>(
    stream: &Stream,
    (job, sizes): (&Rows<T>, &Sizes),
    plan: &DirectPlan,
    partials: Option<&mut Array<T::Sum, 4>>,
) -> Result<()> {
    let lane_groups = (sizes.rows * plan.parts).div_ceil(plan.lanes());
    // Narrower types are bound by their instructions, to which it would only add.
    let ahead = if size_of::<T>() >= 8 { BLOCKS_AHEAD / lane_groups } else { 0 };
    let tiling = Tiling {
        part_len: plan.part_len as i64,
        rows: divisor(sizes.rows)?,
        lane_groups: divisor(lane_groups)?,
        spans: divisor(plan.spans(sizes))?,
        lane_count: block_count(&[sizes.rows, plan.parts])? as u32,
        log2_lanes: plan.lanes().ilog2(),
        is_interleaved: sizes.is_interleaved.into(),
        is_filter_conjugated: (!job.task.is_convolution).into(),
        lookahead: (ahead * plan.span) as u32,
    };
    let (signal, filter, blocks) = (job.signal, job.sliding_filter(), plan.blocks);
    let (extension, fill) = (job.task.extension(sizes.taps), job.task.fill());
    let (output, sums) =
        (OrEmpty(partials.is_none().then(|| job.output())), OrEmpty(partials.map(Into::into)));
    match plan.variant {
        Variant::Short { .. } => {
            let arguments = (signal, filter, job.output(), extension, fill, tiling);
            stream.launch(short::convolve_short::<T>, blocks, arguments)
        }
        Variant::Lags => {
            let arguments = (signal, filter, output, sums, extension, tiling);
            stream.launch(lags::convolve_lags::<T>, blocks, arguments)
        }
        _ => {
            let arguments = (signal, filter, output, sums, extension, fill, tiling);
            stream.launch(general::convolve_general::<T>, blocks, arguments)
        }
    }
}
