//! Gives the CPU's own kernel the problems that are summed term by term.

use super::super::choice::Rates;
use super::super::cpu::patches::{Footprint, Patched, sum_in_patches};
use super::super::cpu::sheets::SHORT;
use super::axes::Axes;
use super::outer::OuterAxes;
use super::problem::Problem;
use super::tiles::TilePlan;
use crate::array::ViewMut;
use crate::common::Result;
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::nd::tiling::BAND;

/// Images with fewer outputs are faster side by side, although their samples must then be gathered.
const TINY: usize = 64;

/// The axes of the patches, and the order of the taps. `sliding` is the GPU's plan, if it has an order of its own.
fn arranged<W>(problem: &Problem<W>, sliding: Option<&TilePlan>) -> (Axes, Footprint) {
    let by_rows = |Axes { rows, pixels, channels, .. }: &Axes| {
        Footprint::by_rows([rows.pad, pixels.pad], channels.outputs, pixels.taps)
    };
    if let Some(TilePlan { axes, tiling, .. }) = sliding {
        let chunk = tiling.chunk.map(|len| len.get() as usize);
        return (axes.clone(), Footprint { chunk, band: BAND as usize, ..by_rows(axes) });
    }
    let is_tiny = |axes: &Axes| axes.rows.outputs * axes.columns()[1].0 < TINY;
    let best = Axes::candidates(problem).into_iter().min_by_key(|axes| {
        let [_, (columns, step)] = axes.columns();
        (is_tiny(axes), axes.channels.outputs >= SHORT || columns < SHORT, step.unsigned_abs())
    });
    let best = best.expect("any problem has a candidate");
    let across = Axes::across_images(problem).filter(|across| is_tiny(&best) && !is_tiny(across));
    let axes = across.unwrap_or(best);
    let footprint = by_rows(&axes);
    (axes, footprint)
}

/// In microseconds, where a product takes as long as `cost` in `f32`.
pub(super) fn time_in_patches<W: Element>(problem: &Problem<W>, rates: &Rates, cost: f64) -> f64 {
    let planes = problem.filtered.iter().rev().skip(2).map(|span| span.taps as f64).product();
    let taps = problem.count(|span| span.taps);
    rates.in_buffers(problem.count(|span| span.outputs), taps * cost, planes)
}

/// The output's buffer is held to be written.
pub(super) fn launch_patches<T: Patched>(
    (problem, sliding): (&Problem<T::Weight>, Option<&TilePlan>),
    stream: &Stream,
    buffers: [&Buffer; 3],
    is_whole: bool,
) -> Result<()> {
    let (axes, footprint) = arranged(problem, sliding);
    let (around, rows) = (OuterAxes::new(&axes.outer, problem.rule)?, axes.rows);
    let [of_signal, of_output] = axes.columns();
    let taps = [rows, axes.pixels].map(|span| (span.taps, span.tap_stride));
    around.others.offsets(problem.offsets).try_for_each(|offsets| {
        let place = (problem.ordered(buffers), offsets);
        let signal = around.view(0, place, &[(rows.samples, rows.sample_stride), of_signal]);
        let view = around.view(2, place, &[(rows.outputs, rows.output_stride), of_output]);
        let arrays = (signal, around.view(1, place, &taps), ViewMut { view, is_whole });
        sum_in_patches::<T>(
            stream,
            arrays,
            (around.outer, footprint),
            (problem.terms, problem.fill),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::super::super::task::{Method, Task};
    use super::*;
    use crate::array::Layout;

    #[test]
    fn only_tiny_images_lie_side_by_side() {
        for (shape, pixels) in [([500, 4, 4], 500), ([500, 28, 28], 28), ([500, 512, 16], 16)] {
            let arrays = [shape, [1, 3, 3], shape].map(Layout::contiguous);
            let (arrays, task) =
                (arrays.each_ref().map(Layout::strided), Task::new(true, 1, Method::Direct));
            let problem =
                Problem::<f64>::new(arrays, &[None, Some(1), Some(1)], task, false).unwrap();
            assert_eq!(arranged(&problem, None).0.pixels.outputs, pixels, "{shape:?}");
        }
    }
}
