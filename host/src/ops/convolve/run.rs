//! From a task on arrays of any rank to the launches of one method.

use super::Task;
use super::choice::{Plan, Rates};
use super::direct::{filter_directly, filter_in_order};
use super::fft::{Spectrum, as_gains};
use super::fft_plan::FftPlan;
use super::options::checked_axis;
use super::rows::{POSITIONS, Rows, as_rows};
use super::sample::{Filtered, Route};
use crate::error::ensure_shape;
use crate::layout::element_count;
use crate::{Error, Method, Result, Sample, Stream, View, ViewMut};
use std::any::TypeId;

/// The shape of the result, with `outputs` along `axis`. Other axes of length 1 are repeated.
pub(super) fn result_shape<const N: usize>(
    [signal, filter]: [[usize; N]; 2],
    axis: usize,
    outputs: usize,
) -> Result<[usize; N]> {
    let shape = std::array::from_fn(|i| match i {
        _ if i == axis => outputs,
        _ if signal[i] == 1 => filter[i],
        _ => signal[i],
    });
    if let Some(i) = (0..N).find(|&i| i != axis && filter[i] != 1 && filter[i] != shape[i]) {
        let problem =
            format!("has shape {filter:?}, whose axis {i} does not fit the signal's {signal:?}");
        return Err(Error::invalid("filter", problem));
    }
    Ok(shape)
}

impl Stream {
    /// Fills `output` with the task's lags along `axis`. `spectrum` is that of a single `filter`.
    #[doc(hidden)]
    pub fn filter_into<T: Sample, const N: usize>(
        &self,
        [signal, filter]: [View<'_, T, N>; 2],
        spectrum: Option<Spectrum<'_>>,
        (task, axis): (Task<T>, usize),
        output: ViewMut<'_, T, N>,
    ) -> Result<()> {
        let arrays = [signal, filter, output.view];
        let [samples, taps, outputs] =
            checked_axis(axis, N).map(|axis| arrays.map(|view| view.shape()[axis]))?;
        task.check(samples, taps, outputs)?;
        let shape = result_shape([signal.shape(), filter.shape()], axis, outputs)?;
        ensure_shape(("output", output.shape()), ("the result", shape))?;
        for (name, view) in ["signal", "filter", "output"].into_iter().zip(arrays) {
            self.queue.ensure_is_local(name, view.buffer)?;
        }
        if shape.contains(&0) {
            return self.queue.ensure_reaches("output", output.view.buffer);
        }

        let mut layouts = arrays.map(|view| view.layout);
        for layout in &mut layouts {
            let mut repeated = shape;
            repeated[axis] = layout.shape[axis];
            element_count(&repeated, size_of::<T>())?;
            *layout = layout.broadcast(repeated);
        }
        let launches = as_rows(layouts, axis).map(|[from, weights, to]| Rows {
            signal: signal.cast().with_layout(from),
            filter: filter.cast().with_layout(weights),
            output: output.view.cast().with_layout(to),
            is_whole: output.is_whole,
            task: task.map(bytemuck::cast::<T, T::Bits>),
        });
        self.filter_rows(&launches.collect::<Vec<_>>(), spectrum)
    }

    fn filter_rows<T: Filtered>(
        &self,
        launches: &[Rows<T>],
        spectrum: Option<Spectrum>,
    ) -> Result<()> {
        let task = launches[0].task;
        if task.is_ordered && TypeId::of::<T>() == TypeId::of::<f64>() {
            return launches.iter().try_for_each(|job| filter_in_order(self, job));
        }
        let narrowed = launches.iter().map(|job| job.narrowed()).collect::<Result<Vec<_>>>()?;
        let (rates, sizes) = (Rates::of(self.device().is_gpu()), narrowed[0].sizes(launches.len()));
        let (plan, time) = rates.choose::<T>(&sizes, task.boundary.is_some(), task.method)?;

        if let Some(spectrum) =
            spectrum.filter(|_| task.method != Method::Direct && T::ROUTE == Route::Itself)
        {
            let (sizes, gains) =
                (launches[0].sizes(launches.len()), as_gains::<T::Transformed>(spectrum.words)?);
            let prepared = FftPlan::new::<T::Transformed>(&sizes, gains.shape()[POSITIONS]);
            if let Some(plan) = prepared.filter(|plan| rates.fft::<T>(&sizes, plan, 0) <= time) {
                return T::by_fft(self, launches, &plan, Some(spectrum));
            }
        }
        match plan {
            Plan::Direct(plan) => filter_directly(self, &narrowed, &plan),
            Plan::Fft(plan) => T::by_fft(self, &narrowed, &plan, None),
        }
    }
}
