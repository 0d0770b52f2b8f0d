//! From a task on arrays of any rank to the launches of one method.

use super::choice::{Choice, Rates};
use super::digits::digit_bytes;
use super::direct::{filter_directly, filter_in_order, ordered_blocks};
use super::fft::{Spectrum, Temporaries, transform_len};
use super::fft_plan::FftPlan;
use super::rows::{Launches, RowLayouts, Rows, Sizes};
use super::sample::ByFft;
use super::scattered::filter_scattered;
use super::task::{Method, Task};
use super::types::Route;
use crate::array::{Strided, View};
use crate::common::Result;
use crate::runtime::{Buffer, Stream, scratch_bytes};
use std::any::TypeId;

/// From this many launches on, it matters that each leaves most of a block idle.
const MANY_LAUNCHES: usize = 16;

#[derive(Clone, Copy)]
enum Way {
    Chosen(Choice),
    /// By the FFT, with the filter's own spectrum.
    Prepared(FftPlan),
    Ordered,
    Scattered,
}

pub(super) struct Plan<T> {
    rows: RowLayouts<T>,
    sizes: Sizes,
    way: Way,
}

impl<T: ByFft> Plan<T> {
    /// `arrays` are the signal, the filter and an output of their `result_shape` that is not empty.
    /// `spectrum_words` is the length of a single filter's [`Spectrum::words`].
    pub fn new(
        is_gpu: bool,
        arrays: [Strided; 3],
        spectrum_words: Option<usize>,
        (task, axis): (Task<T>, usize),
    ) -> Result<Self> {
        let whole = RowLayouts::new(arrays, task, axis)?;
        if task.is_ordered && TypeId::of::<T>() == TypeId::of::<f64>() {
            let sizes = whole.sizes();
            return ordered_blocks(&sizes).map(|_| Self { rows: whole, sizes, way: Way::Ordered });
        }
        let (rates, rows) = (Rates::of(is_gpu), whole.narrowed()?);
        let sizes = rows.sizes();
        let (choice, time) = rates.choose::<T>(&sizes, task.boundary.is_some(), task.method)?;

        let is_usable = task.method != Method::Direct && T::ROUTE == Route::Itself;
        if let Some(words) = spectrum_words.filter(|_| is_usable) {
            let (sizes, len) = (whole.sizes(), transform_len::<T::Transformed>(words)?);
            let prepared = FftPlan::new::<T::Transformed>(&sizes, len);
            if let Some(plan) = prepared.filter(|plan| rates.fft::<T>(&sizes, plan, 0) <= time) {
                return Ok(Self { rows: whole, sizes, way: Way::Prepared(plan) });
            }
        }
        let way = match choice {
            Choice::Direct(plan)
                if sizes.repeats >= MANY_LAUNCHES && plan.is_mostly_idle(&sizes) =>
            {
                Way::Scattered
            }
            _ => Way::Chosen(choice),
        };
        Ok(Self { rows, sizes, way })
    }

    #[cfg_attr(not(feature = "foreign"), expect(dead_code))]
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
            Way::Ordered | Way::Scattered => 0,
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
            Way::Ordered => filter_in_order(&launches),
            Way::Scattered => filter_scattered(&launches),
        }
    }
}
