//! Filtering along several axes, as other frameworks call it.

use super::super::choice::Rates;
use super::super::cpu::ordered::Level;
use super::super::cpu::patches::Patched;
use super::super::declaration::{MOST_TERMS, as_sample, parse_boundary, parse_method, parse_mode};
use super::super::options::Mode;
use super::super::sample::ByFft;
use super::super::task::{Boundary, Method, Task};
use super::direct::Direct;
use super::paired::launch_pairs_on_cpu;
use super::plan::Plan;
use super::problem::Problem;
use crate::array::Length;
use crate::common::{Error, Result};
use crate::foreign::{
    Arrays, Declaration, Dtype, Job, Operation, Parameters, Shown, Spec, Target, for_dtype,
};
use inbounds_kernels::ops::convolve::nd::pixel::Pixel;
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::{Complex, Element};

pub const ALL: &[Declaration] =
    &[Declaration { name: "filter_nd", inputs: &["x", "h"], required: 2, parse: Filter::parse }];

/// The integers whose paired sums only the CPU makes with no copy in `f64`.
const ON_CPU_ALONE: [Dtype; 5] = [Dtype::I8, Dtype::I16, Dtype::U32, Dtype::I32, Dtype::I64];

/// The inputs have one rank, and are broadcast on the axes that are not in `axes`.
struct Filter {
    axes: Vec<usize>,
    /// `None` for the mode "lags".
    mode: Option<Mode>,
    /// For each of `axes`, the first lag, counted from the mode's.
    first: Vec<Length>,
    /// For each of `axes`, the outputs, if there is no mode.
    count: Vec<Length>,
    is_convolution: bool,
    method: Method,
    /// Whether the sums are those of `scipy.ndimage.correlate1d`, divided by `divisor`.
    is_paired: bool,
    divisor: f64,
    has_gaps: bool,
    boundary: Option<Boundary<[f64; 2]>>,
    /// The boundary's constant for integers.
    whole_cval: i128,
}

impl Filter {
    fn parse(given: &Parameters) -> Result<Box<dyn Operation>> {
        let mode = (given.text("mode")? != "lags").then(|| parse_mode(given)).transpose()?;
        let axes: Vec<_> =
            given.list("axes")?.iter().map(|axis| axis.size().unwrap_or(usize::MAX)).collect();
        let (first, count) = (given.list("first")?, given.list("count")?);
        let (method, is_paired) = parse_method(given)?;
        if first.len() != axes.len() || (mode.is_none() && count.len() != axes.len()) {
            return Err(Error::invalid("axes", "must have as many entries as the lags"));
        }
        if is_paired && axes.len() != 1 {
            return Err(Error::invalid("axes", "must be one axis for the method 'ordered'"));
        }
        Ok(Box::new(Self {
            axes,
            mode,
            first,
            count,
            is_convolution: given.flag("is_convolution")?,
            method,
            is_paired,
            divisor: if given.has("divisor") { given.float("divisor")? } else { 1.0 },
            has_gaps: given.flag("has_gaps")?,
            boundary: parse_boundary(given)?,
            whole_cval: if given.has("whole_cval") { given.integer("whole_cval")? } else { 0 },
        }))
    }

    /// The first lag and the number of outputs, if `axis` is filtered.
    fn lags(&self, axis: usize, samples: Length, taps: Length) -> Option<[Length; 2]> {
        let position = self.axes.iter().position(|&own| own == axis)?;
        let [first, count] = match self.mode {
            Some(mode) => mode.lags(self.is_convolution, samples, taps),
            None => [0.into(), self.count[position].clone()],
        };
        Some([first + self.first[position].clone(), count])
    }

    fn problem<W: Element>(&self, arrays: Arrays) -> Result<Problem<W>> {
        let (x, h) = (&arrays.inputs[0], &arrays.inputs[1]);
        let firsts = (0..x.shape.len()).map(|axis| {
            let [first, _] = self.lags(axis, x.shape[axis].into(), h.shape[axis].into())?;
            Some(first.known()?.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        });
        let mut task = Task::new(self.is_convolution, 0, self.method);
        task.boundary = self.boundary.map(|rule| {
            rule.map(|parts| match h.dtype.is_integer() {
                true => {
                    bytemuck::pod_read_unaligned(&self.whole_cval.to_le_bytes()[..size_of::<W>()])
                }
                false => as_sample(parts),
            })
        });
        let problem =
            Problem::new(arrays.strided(), &firsts.collect::<Vec<_>>(), task, self.has_gaps)?;
        Ok(if self.is_paired { problem.paired(self.divisor) } else { problem })
    }
}

impl Operation for Filter {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (x, h, rank) = (&inputs[0], &inputs[1], inputs[0].shape.len());
        let dtype = match (x.dtype, h.dtype) {
            (Some(dtype @ (Dtype::U8 | Dtype::U16)), Some(Dtype::F64))
                if self.method == Method::Direct =>
            {
                dtype
            }
            (Some(dtype), Some(Dtype::F64)) if self.is_paired && ON_CPU_ALONE.contains(&dtype) => {
                dtype
            }
            _ => {
                h.ensure_dtype_of(x)?;
                x.dtype_that(
                    |dtype| dtype.bytes() >= 4,
                    "must be a number of 32 or 64 bits a part",
                )?
            }
        };
        if self.is_paired && h.dtype != Some(Dtype::F64) {
            return Err(h.wrong_dtype("must be float64 for the method 'ordered'"));
        }
        if self.axes.iter().any(|&axis| axis >= rank) {
            return Err(x.wrong_shape(format_args!("which lacks one of the axes {:?}", self.axes)));
        }
        let misfit =
            || h.wrong_shape(format_args!("which does not fit {} of `x`", Shown(&x.shape)));
        if h.shape.len() != rank {
            return Err(misfit());
        }
        let shape = x.shape.iter().zip(&h.shape).enumerate().map(|(axis, (samples, taps))| {
            match self.lags(axis, samples.clone(), taps.clone()) {
                Some(_) if self.mode.is_some() && *taps == 0.into() => {
                    Err(h.wrong_shape("but needs at least one tap"))
                }
                Some([_, count]) => Ok(count),
                None if *taps == 1.into() || taps == samples => Ok(samples.clone()),
                None if *samples == 1.into() => Ok(taps.clone()),
                None => Err(misfit()),
            }
        });
        Ok(vec![Spec::new("out", dtype, shape.collect::<Result<_>>()?)])
    }

    fn products(&self, inputs: &[Spec], outputs: &[Spec]) -> f64 {
        let len = |axis: usize| {
            inputs.iter().filter_map(|array| array.shape[axis].size()).min().unwrap_or(1)
        };
        let terms: f64 = self.axes.iter().map(|&axis| len(axis) as f64).product();
        let most = if self.method == Method::Direct { f64::INFINITY } else { MOST_TERMS };
        outputs[0].elements() * terms.min(most)
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        let plan = for_dtype!(plan, arrays.inputs[1].dtype, F32 => f32, F64 => f64,
            C32 => Complex<f32>, C64 => Complex<f64>, U32 | I32 => u32, U64 | I64 => u64);
        match arrays.inputs[0].dtype {
            Dtype::U8 => plan_truncated::<u8>(self, arrays),
            Dtype::U16 => plan_truncated::<u16>(self, arrays),
            own if self.is_paired && ON_CPU_ALONE.contains(&own) => {
                for_dtype!(plan_on_cpu, own, I8 => i8, I16 => i16, U32 => u32, I32 => i32, I64 => i64)(
                    self, arrays,
                )
            }
            _ => plan(self, arrays),
        }
    }
}

fn plan<'a, T: ByFft + Sum + Patched<Weight = T>>(
    filter: &Filter,
    arrays: Arrays<'a>,
) -> Result<Job<'a>> {
    if let Some(job) = arrays.zeros_if_empty::<T>() {
        return Ok(job);
    }
    let plan =
        Plan::<T>::new(filter.problem(arrays)?, filter.method, arrays.target != Target::Cpu)?;
    let bytes = plan.scratch_bytes();
    Ok(arrays
        .job(move |call| plan.launch(call.stream, call.buffers::<T, T>(), true))
        .with_scratch(bytes))
}

fn plan_on_cpu<'a, T: Level>(filter: &Filter, arrays: Arrays<'a>) -> Result<Job<'a>> {
    if let Some(job) = arrays.zeros_if_empty::<T>() {
        return Ok(job);
    }
    let problem = filter.problem(arrays)?;
    if arrays.target != Target::Cpu || !problem.suits_pairs_on_cpu() {
        return Err(Error::invalid("x", "must be cast to float64 for this filter and device"));
    }
    Ok(arrays.job(move |call| {
        launch_pairs_on_cpu::<T>(&problem, call.stream, call.buffers::<T, f64>(), true)
    }))
}

fn plan_truncated<'a, T: Pixel<Weight = f64> + Patched<Weight = f64> + Level>(
    filter: &Filter,
    arrays: Arrays<'a>,
) -> Result<Job<'a>> {
    if let Some(job) = arrays.zeros_if_empty::<T>() {
        return Ok(job);
    }
    let plan =
        Direct::in_order::<T>(filter.problem(arrays)?, Rates::of(arrays.target != Target::Cpu))?;
    Ok(arrays.job(move |call| plan.launch(call.stream, call.buffers::<T, f64>(), true)))
}
