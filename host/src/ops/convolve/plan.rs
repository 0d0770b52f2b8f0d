//! From a task on arrays of any rank to the launches of one method.

use super::choice::{Choice, Rates};
use super::digits::digit_bytes;
use super::direct::filter_directly;
use super::fft::{Spectrum, Temporaries, transform_len};
use super::fft_plan::FftPlan;
use super::nd::{Direct, Problem};
use super::rows::{Launches, POSITIONS, RowLayouts, Rows, Sizes};
use super::sample::ByFft;
use super::scattered::filter_scattered;
use super::task::{Method, Task};
use super::types::Route;
use crate::array::{Strided, View};
use crate::common::Result;
use crate::runtime::{Buffer, Stream, scratch_bytes};
use bytemuck::cast;
use std::any::TypeId;

/// From this many launches on, it matters that each leaves most of a block idle.
const MANY_LAUNCHES: usize = 16;
/// The CPU computes so many one by one in the time of a launch.
const FEW_OUTPUTS: usize = 32;
/// Fewer leave most of a tile empty.
const MANY_ROWS: usize = 16;
/// In microseconds. A quicker call would lose more in the search for a tile than it gains.
const WORTH_A_SEARCH: f64 = 20.0;

enum Way {
    Chosen(Choice),
    /// By the FFT, with the filter's own spectrum.
    Prepared(FftPlan),
    Scattered,
    /// By the kernels for several axes, on `f32`.
    Tiled(Box<Direct<f32>>),
    /// The same, in SciPy's order.
    Ordered(Box<Direct<f64>>),
}

pub(super) struct Plan<T> {
    rows: RowLayouts<T>,
    sizes: Sizes,
    way: Way,
    /// An estimate, in microseconds.
    pub time: f64,
}

impl<T: ByFft> Plan<T> {
    /// `arrays` are the signal, the filter and an output of their `result_shape` that is not empty.
    /// `spectrum_words` is the shape of the filter's [`Spectrum::words`].
    pub fn new(
        is_gpu: bool,
        arrays: [Strided; 3],
        spectrum_words: Option<[usize; 2]>,
        (task, axis): (Task<T>, usize),
    ) -> Result<Self> {
        let whole = RowLayouts::new(arrays, task, axis)?;
        let rates = Rates::of(is_gpu);
        if task.is_ordered && TypeId::of::<T>() == TypeId::of::<f64>() {
            let problem = Problem::along(arrays, task.map(cast), axis)?.paired(1.0);
            let (direct, sizes) = (Direct::in_order::<f64>(problem, rates)?, whole.sizes());
            return Ok(Self {
                rows: whole,
                sizes,
                time: direct.time,
                way: Way::Ordered(direct.into()),
            });
        }
        let rows = whole.narrowed()?;
        let sizes = rows.sizes();
        let (choice, time) = rates.choose::<T>(&sizes, task.boundary.is_some(), task.method)?;

        let is_usable = task.method != Method::Direct && T::ROUTE == Route::Itself;
        if let Some([filters, words]) = spectrum_words.filter(|_| is_usable) {
            let (sizes, len) = (whole.sizes(), transform_len::<T::Transformed>(words)?);
            let all: usize = arrays[1].shape.iter().product();
            let is_same_axis =
                all == filters * sizes.taps && whole.first[1].strides[POSITIONS] == 1;
            let prepared = FftPlan::new::<T::Transformed>(&sizes, len).filter(|_| is_same_axis);
            if let Some(plan) = prepared.filter(|plan| rates.fft::<T>(&sizes, plan, 0) <= time) {
                return Ok(Self { rows: whole, sizes, way: Way::Prepared(plan), time });
            }
        }
        let mut way = Way::Chosen(choice);
        if let Choice::Direct(plan) = choice {
            let is_small = sizes.groups * sizes.rows * sizes.outputs < FEW_OUTPUTS;
            if sizes.repeats >= MANY_LAUNCHES && plan.is_mostly_idle(&sizes) && (is_gpu || is_small)
            {
                way = Way::Scattered;
            }
            // Tiles add the taps in the same order, and lose no time at the ends of many rows.
            let is_single = TypeId::of::<T>() == TypeId::of::<f32>();
            let is_large = sizes.groups * sizes.rows >= MANY_ROWS && time >= WORTH_A_SEARCH;
            if is_gpu && is_single && is_large && task.boundary.is_some() && plan.parts == 1 {
                let tiled =
                    Direct::in_tiles::<f32>(Problem::along(arrays, task.map(cast), axis)?, rates);
                way = tiled
                    .filter(|tiled| tiled.time <= time)
                    .map_or(way, |tiled| Way::Tiled(tiled.into()));
            }
        }
        Ok(Self { rows, sizes, way, time })
    }

    pub fn scratch_bytes(&self) -> usize {
        let of_fft = |plan, is_prepared| {
            let own = Temporaries::new(&self.sizes, plan, is_prepared).bytes::<T::Transformed>();
            scratch_bytes(own.into_iter().chain(digit_bytes::<T>(&self.sizes)))
        };
        match &self.way {
            Way::Chosen(Choice::Direct(plan)) => {
                scratch_bytes(plan.partial_bytes::<T>(&self.sizes))
            }
            Way::Chosen(Choice::Fft(plan)) => of_fft(plan, false),
            Way::Prepared(plan) => of_fft(plan, true),
            Way::Ordered(_) | Way::Tiled(_) | Way::Scattered => 0,
        }
    }

    /// `buffers` hold the arrays that the plan was made for. The output's is held to be written.
    pub fn launch(
        &self,
        stream: &Stream,
        mut buffers: [&Buffer; 3],
        spectrum: Option<Spectrum>,
        is_whole: bool,
    ) -> Result<()> {
        let RowLayouts { first, others, task, is_swapped } = &self.rows;
        if *is_swapped {
            buffers.swap(0, 1);
        }
        let [signal, filter, output] = [0, 1, 2].map(|i| View::new(buffers[i], first[i]));
        let first = Rows { signal, filter, output, is_whole, task: *task };
        let launches = Launches { stream, first, others, sizes: self.sizes };
        match &self.way {
            Way::Chosen(Choice::Direct(plan)) => filter_directly(&launches, plan),
            Way::Chosen(Choice::Fft(plan)) => T::BY_FFT(&launches, plan, None),
            Way::Prepared(plan) => T::BY_FFT(&launches, plan, spectrum),
            Way::Tiled(direct) => direct.launch(stream, buffers, is_whole),
            Way::Ordered(direct) => direct.launch(stream, buffers, is_whole),
            Way::Scattered => filter_scattered(&launches),
        }
    }
}
