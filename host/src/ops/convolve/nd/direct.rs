//! The direct method: in tiles, or else with a thread for each output.

use super::super::choice::Rates;
use super::super::cpu::ordered::Level;
use super::super::cpu::patches::Patched;
use super::super::types::Filtered;
use super::outer::OuterAxes;
use super::paired::launch_pairs_on_cpu;
use super::patches::{launch_patches, time_in_patches};
use super::problem::{Problem, Span};
use super::tiles::TilePlan;
use crate::array::{Layout, Replaced, View, ViewMut};
use crate::common::Result;
use crate::ops::shared::has_own_kernels;
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::Element;
use inbounds_kernels::ops::convolve::nd::flat::{THREADS, finish_rows};
use inbounds_kernels::ops::convolve::nd::ordered::{self, sum_in_order};
use inbounds_kernels::ops::convolve::nd::pixel::Pixel;
use inbounds_kernels::ops::convolve::nd::tiled::filter_tiles;
use inbounds_kernels::ops::convolve::nd::window::Window;
use inbounds_kernels::ops::convolve::number::Sum;

/// The time of a term without tiles, in products.
const PLAIN_TERM: f64 = 20.0;

type Place<'a> = ([&'a Buffer; 3], [usize; 3]);
type Launcher<W> = fn(&Direct<W>, &Stream, Place, bool) -> Result<()>;
type OnCpu<W> = fn(&Direct<W>, &Stream, [&Buffer; 3], bool) -> Result<()>;

#[expect(clippy::large_enum_variant, reason = "a plan is made once for each call, and not kept")]
enum Way {
    Tiled(TilePlan),
    Plain(Span, Window),
}

/// For taps of `W`.
pub struct Direct<W> {
    problem: Problem<W>,
    axes: OuterAxes,
    way: Way,
    launcher: Launcher<W>,
    /// In place of all that, where the CPU has a kernel of its own.
    on_cpu: Option<OnCpu<W>>,
    /// An estimate, in microseconds.
    pub time: f64,
}

impl<W: Element> Direct<W> {
    /// For images of `T`. `None` where they are past the tiles' limits.
    pub(in super::super) fn in_tiles<T: Pixel<Weight = W>>(
        problem: Problem<W>,
        rates: &Rates,
    ) -> Option<Self> {
        let plan = TilePlan::new::<T, W>(&problem)?;
        let axes = OuterAxes::new(&plan.axes.outer, problem.rule).ok()?;
        let bytes = 2.0 * size_of::<T>() as f64 * problem.count(|span| span.outputs)
            / axes.others.count() as f64;
        let time =
            axes.others.count() as f64 * rates.launch(plan.blocks, 0.7 * plan.instructions, bytes);
        let fits = axes.lens.iter().all(|&len| u32::try_from(len).is_ok());
        fits.then_some(Self {
            problem,
            axes,
            way: Way::Tiled(plan),
            launcher: launch_tiles::<T>,
            on_cpu: None,
            time,
        })
    }

    fn without_tiles(
        problem: Problem<W>,
        rates: &Rates,
        each: usize,
        cost: f64,
        launcher: Launcher<W>,
    ) -> Result<Self> {
        let (line, outer) = problem.line_and_outer();
        let axes = OuterAxes::new(&outer, problem.rule)?;
        let window = axes.window(&line, each, problem.terms)?;
        let terms = (THREADS * each) as f64
            * (problem.count(|span| span.taps) + 4.0 * f64::from(axes.outer.taps));
        let launch = rates.launch(
            (window.threads as usize).div_ceil(THREADS),
            terms * cost * PLAIN_TERM,
            0.0,
        );
        Ok(Self {
            time: axes.others.count() as f64 * launch,
            problem,
            axes,
            way: Way::Plain(line, window),
            launcher,
            on_cpu: None,
        })
    }

    /// `buffers` hold the arrays that the plan was made for. The output's is held to be written.
    pub fn launch(&self, stream: &Stream, buffers: [&Buffer; 3], is_whole: bool) -> Result<()> {
        if let Some(launch) = self.on_cpu.filter(|_| has_own_kernels(stream)) {
            return launch(self, stream, buffers, is_whole);
        }
        let (buffers, mut all) =
            (self.problem.ordered(buffers), self.axes.others.offsets(self.problem.offsets));
        all.try_for_each(|offsets| (self.launcher)(self, stream, (buffers, offsets), is_whole))
    }

    /// For images of `T`, whose products each `cost` so many in `f32`.
    fn or_patches<T: Patched<Weight = W>>(self, rates: &Rates, cost: f64) -> Self {
        let on_cpu: OnCpu<W> = |Self { problem, way, .. }, stream, buffers, is_whole| {
            let sliding = match way {
                Way::Tiled(plan) if size_of::<W>() == 4 => Some(plan),
                _ => None,
            };
            launch_patches::<T>((problem, sliding), stream, buffers, is_whole)
        };
        let time =
            if rates.is_cpu { time_in_patches(&self.problem, rates, cost) } else { self.time };
        Self { on_cpu: Some(on_cpu), time, ..self }
    }

    /// The faster of the two.
    fn or_tiles<T: Pixel<Weight = W>>(
        plain: Result<Self>,
        problem: Problem<W>,
        rates: &Rates,
    ) -> Result<Self> {
        // The choice sets the order of the sums, so it is the same on every device.
        let is_worthwhile = |tiled: &Self| match (&tiled.way, &plain) {
            (Way::Tiled(plan), Ok(_)) => {
                let terms = tiled.problem.count(|span| span.outputs * (span.taps + 2));
                plan.instructions * plan.blocks as f64 <= (PLAIN_TERM * terms).max(1e6)
            }
            _ => true,
        };
        Self::in_tiles::<T>(problem, rates).filter(is_worthwhile).map_or(plain, Ok)
    }
}

impl<T: Filtered + Sum + Patched<Weight = T>> Direct<T> {
    pub(super) fn plain(problem: Problem<T>, rates: &Rates) -> Result<Self> {
        Ok(Self::term_by_term(problem, rates)?.or_patches::<T>(rates, T::PRODUCT_COST))
    }

    fn term_by_term(problem: Problem<T>, rates: &Rates) -> Result<Self> {
        let each = (problem.count(|span| span.outputs) / f64::from(1 << 30)).ceil() as usize;
        Self::without_tiles(problem, rates, each, T::PRODUCT_COST.sqrt(), launch_plainly)
    }
}

impl Direct<f32> {
    pub(super) fn fused(problem: Problem<f32>, rates: &Rates) -> Result<Self> {
        let plain = Self::term_by_term(problem.clone(), rates);
        Ok(Self::or_tiles::<f32>(plain, problem, rates)?.or_patches::<f32>(rates, 1.0))
    }
}

impl Direct<f64> {
    /// In SciPy's order, for images of `T`.
    pub(in super::super) fn in_order<T: Pixel<Weight = f64> + Patched<Weight = f64> + Level>(
        problem: Problem<f64>,
        rates: &Rates,
    ) -> Result<Self> {
        let plain = Self::without_tiles(problem.clone(), rates, 1, 1.5, launch_in_order::<T>);
        let direct = Self::or_tiles::<T>(plain, problem, rates)?;
        if direct.problem.terms.is_paired == 0 {
            return Ok(direct.or_patches::<T>(rates, f64::PRODUCT_COST));
        }
        let in_pairs: OnCpu<f64> = |direct, stream, buffers, is_whole| {
            launch_pairs_on_cpu::<T>(&direct.problem, stream, buffers, is_whole)
        };
        Ok(Self { on_cpu: direct.problem.suits_pairs_on_cpu().then_some(in_pairs), ..direct })
    }
}

fn launch_tiles<T: Pixel>(
    direct: &Direct<T::Weight>,
    stream: &Stream,
    place: Place,
    is_whole: bool,
) -> Result<()> {
    let Direct { problem, axes, way: Way::Tiled(plan), .. } = direct else {
        unreachable!("it was planned")
    };
    let (Span { samples, outputs, sample_stride, output_stride, .. }, columns) =
        (plan.axes.rows, plan.axes.columns());
    let taps = [plan.axes.rows, plan.axes.pixels].map(|span| (span.taps, span.tap_stride));
    let arguments = (
        axes.view::<T, 3>(0, place, &[columns[0], (samples, sample_stride)]),
        axes.view::<T::Weight, 3>(1, place, &taps),
        ViewMut {
            view: axes.view::<T, 3>(2, place, &[(outputs, output_stride), columns[1]]),
            is_whole,
        },
        axes.outer,
        plan.tiling,
        problem.terms,
        problem.fill,
    );
    stream.launch(filter_tiles::<T>, plan.blocks, arguments)
}

fn launch_in_order<T: Pixel<Weight = f64>>(
    direct: &Direct<f64>,
    stream: &Stream,
    place: Place,
    is_whole: bool,
) -> Result<()> {
    let Direct { problem, axes, way: Way::Plain(line, window), .. } = direct else {
        unreachable!("it was planned")
    };
    let (signal, filter, view) = axes.rows::<T, f64>(place, line);
    let blocks = (window.threads as usize).div_ceil(ordered::THREADS);
    stream.launch(
        sum_in_order::<T>,
        blocks,
        (signal, filter, ViewMut { view, is_whole }, *window, problem.fill),
    )
}

fn launch_plainly<T: Sum>(
    direct: &Direct<T>,
    stream: &Stream,
    place: Place,
    is_whole: bool,
) -> Result<()> {
    let Direct { problem, axes, way: Way::Plain(line, window), .. } = direct else {
        unreachable!("it was planned")
    };
    let (signal, filter, view) = axes.rows::<T, T>(place, line);
    let nothing = Layout::contiguous([0, 0]);
    let (sums, notes) = (signal.with_layout(nothing), View::<u32, 2>::new(signal.buffer, nothing));
    let arguments = (
        signal,
        filter,
        Replaced(ViewMut { view, is_whole }),
        sums,
        notes,
        notes,
        *window,
        problem.fill,
    );
    stream.launch(finish_rows::<T>, (window.threads as usize).div_ceil(THREADS), arguments)
}
