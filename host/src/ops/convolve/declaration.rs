//! Filtering, as other frameworks call it.

use super::fft::Spectrum;
use super::options::Mode;
use super::pieces::{HostRows, filter_in_pieces};
use super::plan::Plan;
use super::prepared::{spectrum_into, spectrum_words};
use super::sample::{ByFft, Sample};
use super::shape::{own_axis, result_shape};
use super::task::{Boundary, Method, Task};
use super::types::Route;
use crate::array::Length;
use crate::common::{Error, Result};
use crate::foreign::{
    Arrays, Declaration, Dtype, Job, Operand, Operation, Parameters, Shown, Spec, Target, for_dtype,
};
use bytemuck::{bytes_of, pod_read_unaligned};
use inbounds_kernels::{Complex, Element, bf16, f16};

/// `words` and `mark` are the spectrum of a prepared `h`.
const INPUTS: &[&str] = &["x", "h", "words", "mark"];

pub const ALL: &[Declaration] = &[
    Declaration { name: "filter", inputs: INPUTS, required: 2, parse: Filter::parse },
    Declaration {
        name: "spectrum",
        inputs: &["h"],
        required: 1,
        parse: |given| Ok(Box::new(Transform { is_gpu: given.flag("is_gpu")? })),
    },
];

/// A signed integer stands as the unsigned one with its bits, as their sums are the same.
macro_rules! for_sample {
    ($function:ident, $dtype:expr) => {
        for_dtype!($function, $dtype, F16 => f16, Bf16 => bf16, F32 => f32, F64 => f64,
            C32 => Complex<f32>, C64 => Complex<f64>,
            U8 | I8 => u8, U16 | I16 => u16, U32 | I32 => u32, U64 | I64 => u64)
    };
}

/// From about here on, the FFT keeps the CPU's time from growing with the filter.
pub(super) const MOST_TERMS: f64 = 100.0;

fn sample_dtype(array: &Spec) -> Result<Dtype> {
    array.dtype_that(|dtype| dtype != Dtype::Bool, "must be a number of at most 64 bits a part")
}

pub(super) fn parse_mode(given: &Parameters) -> Result<Mode> {
    given.choice("mode", &[("full", Mode::Full), ("same", Mode::Same), ("valid", Mode::Valid)])
}

/// The method, and whether it must sum in SciPy's order.
pub(super) fn parse_method(given: &Parameters) -> Result<(Method, bool)> {
    let methods = [
        ("auto", (Method::Auto, false)),
        ("direct", (Method::Direct, false)),
        ("fft", (Method::Fft, false)),
        ("ordered", (Method::Direct, true)),
    ];
    given.choice("method", &methods)
}

/// A constant has a real and an imaginary part.
pub(super) fn parse_boundary(given: &Parameters) -> Result<Option<Boundary<[f64; 2]>>> {
    if !given.has("boundary") {
        return Ok(None);
    }
    let rules = [
        ("constant", Boundary::Constant([given.float("cval")?, given.float("cval_imag")?])),
        ("nearest", Boundary::Nearest),
        ("wrap", Boundary::Wrap),
        ("reflect", Boundary::Reflect),
        ("mirror", Boundary::Mirror),
    ];
    given.choice("boundary", &rules).map(Some)
}

/// A constant as a float or a complex number.
pub(super) fn as_sample<T: Element>(parts: [f64; 2]) -> T {
    match T::LANE_BYTES {
        4 => pod_read_unaligned(&bytes_of(&parts.map(|part| part as f32))[..size_of::<T>()]),
        _ => pod_read_unaligned(&bytes_of(&parts)[..size_of::<T>()]),
    }
}

/// The first lag and the number of outputs, for the parameters `mode`, `is_convolution`, `samples` and
/// `taps`.
pub fn lags(given: &Parameters) -> Result<[Length; 2]> {
    let (samples, taps) = (given.length("samples")?, given.length("taps")?);
    Ok(parse_mode(given)?.lags(given.flag("is_convolution")?, samples, taps))
}

enum Outputs {
    Of(Mode),
    /// The first, and their number.
    Lags([Length; 2]),
}

struct Filter {
    outputs: Outputs,
    axis: i128,
    is_convolution: bool,
    method: Method,
    is_ordered: bool,
    boundary: Option<Boundary<[f64; 2]>>,
}

impl Filter {
    fn parse(given: &Parameters) -> Result<Box<dyn Operation>> {
        let outputs = match given.has("mode") {
            true => Outputs::Of(parse_mode(given)?),
            false => Outputs::Lags([given.length("first")?, given.length("count")?]),
        };
        let (method, is_ordered) = parse_method(given)?;
        let (axis, is_convolution) = (given.integer("axis")?, given.flag("is_convolution")?);
        let boundary = parse_boundary(given)?;
        Ok(Box::new(Self { outputs, axis, is_convolution, method, is_ordered, boundary }))
    }

    /// The axis counted from the first of the result's, and the length of each input along it.
    fn along<L: Clone>(&self, shapes: [&[L]; 2]) -> (usize, [Option<L>; 2]) {
        let rank = shapes[0].len().max(shapes[1].len());
        let axis = self.axis.rem_euclid(rank as i128) as usize;
        (axis, shapes.map(|own| own_axis(own.len(), [rank, axis], axis).map(|i| own[i].clone())))
    }

    fn lags(&self, samples: Length, taps: Length) -> [Length; 2] {
        match &self.outputs {
            Outputs::Of(mode) => mode.lags(self.is_convolution, samples, taps),
            Outputs::Lags(lags) => lags.clone(),
        }
    }

    fn task<T: ByFft>(&self, first: i128) -> Result<Task<T>> {
        let first = first.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let mut task = Task::new(self.is_convolution, first, self.method);
        if self.boundary.is_some() && T::ROUTE != Route::Itself {
            return Err(Error::invalid("boundary", "needs sums in float32 or float64"));
        }
        task.boundary = self.boundary.map(|rule| rule.map(as_sample));
        task.is_ordered = self.is_ordered;
        Ok(task)
    }
}

impl Operation for Filter {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (x, h) = (&inputs[0], &inputs[1]);
        let (dtype, rank) = (sample_dtype(x)?, x.shape.len().max(h.shape.len()));
        h.ensure_dtype_of(x)?;
        if let Some(scalar) = [x, h].into_iter().find(|array| array.shape.is_empty()) {
            return Err(Error::invalid(scalar.name, "has no axis to filter along"));
        }
        if !(-(rank as i128)..rank as i128).contains(&self.axis) {
            let problem = format!("is {}, but the result has {rank} dimensions", self.axis);
            return Err(Error::invalid("axis", problem));
        }
        let (axis, [samples, taps]) = self.along([&x.shape, &h.shape]);
        let lacks = |array: &Spec| {
            array.wrong_shape(format!("which lacks axis {}", axis as i128 - rank as i128))
        };
        let (samples, taps) = (samples.ok_or_else(|| lacks(x))?, taps.ok_or_else(|| lacks(h))?);
        // A gradient's filter is a signal or a result, which may be empty. It always names its lags.
        if matches!(self.outputs, Outputs::Of(_)) && taps == 0.into() {
            return Err(h.wrong_shape("but needs at least one tap"));
        }
        let [_, count] = self.lags(samples, taps);
        let shape = result_shape([&x.shape, &h.shape], axis, count).map_err(|_| {
            h.wrong_shape(format_args!(
                "which does not broadcast with {} of `{}`. Only axis {} is filtered, and the others count \
                 rows: give one 1-D filter, or one for each row. To filter along several axes, use \
                 `inbounds.signal` or `inbounds.ndimage`",
                Shown(&x.shape), x.name, self.axis
            ))
        })?;
        Ok(vec![Spec::new("out", dtype, shape)])
    }

    fn products(&self, inputs: &[Spec], outputs: &[Spec]) -> f64 {
        let lens = self.along([&inputs[0].shape, &inputs[1].shape]).1;
        let most = if self.method == Method::Direct { f64::INFINITY } else { MOST_TERMS };
        let sizes = lens.iter().flatten().filter_map(Length::size);
        outputs[0].elements() * sizes.fold(most, |terms, len| terms.min(len as f64))
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        for_sample!(plan, arrays.inputs[0].dtype)(self, arrays)
    }
}

fn plan<'a, T: Sample + ByFft>(filter: &Filter, arrays: Arrays<'a>) -> Result<Job<'a>> {
    let all @ [x, h, out] = [&arrays.inputs[0], &arrays.inputs[1], &arrays.outputs[0]];
    let (axis, lens) = filter.along([&x.shape, &h.shape]);
    let [samples, taps] = lens.map(Option::unwrap_or_default);
    let [first, _] = filter.lags(samples.into(), taps.into());
    let task = filter.task::<T>(first.known().unwrap_or_default())?;
    if let Some(job) = arrays.zeros_if_empty::<T>().filter(|_| out.is_empty() || taps == 0) {
        return Ok(job);
    }
    task.check(samples, taps, out.shape[axis])?;
    if arrays.target == Target::Staged {
        // Beside the transfers, a spectrum costs nothing to compute again.
        let [of_x, of_h, shape] = all.map(|array| in_three_axes(array, out.shape.len() - 1 - axis));
        return Ok(arrays.host_job(move |device, [x, h], out| {
            let inputs = [HostRows { values: x, shape: of_x }, HostRows { values: h, shape: of_h }];
            filter_in_pieces(device, inputs, task, out, shape)
        }));
    }
    let words = arrays.inputs.get(2..4).and_then(|spectrum| match spectrum[0].shape[..] {
        [words] => Some([1, words]),
        [filters, words] => Some([filters, words]),
        _ => None,
    });
    let plan = Plan::new(arrays.target == Target::Gpu, arrays.strided(), words, (task, axis))?;
    let bytes = plan.scratch_bytes();
    let job = arrays.job(move |call| {
        let spectrum = (call.inputs.get(2..4))
            .map(|parts| Spectrum { words: parts[0].view(), mark: parts[1].view() });
        plan.launch(call.stream, call.buffers::<T, T>(), spectrum, true)
    });
    Ok(job.with_scratch(bytes))
}

/// The axes before the filtered one as one, that axis, and the `after` axes that follow it as one.
fn in_three_axes(array: &Operand, after: usize) -> [usize; 3] {
    let after = if array.shape.len() == 1 { 0 } else { after };
    let (up_to, after) = array.shape.split_at(array.shape.len() - after);
    let (before, positions) = up_to.split_at(up_to.len() - 1);
    [before.iter().product(), positions[0], after.iter().product()]
}

/// The [`Spectrum`] of one filter or of a row of taps for each, which is empty for a type that has no use for it.
struct Transform {
    is_gpu: bool,
}

impl Operation for Transform {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let h = &inputs[0];
        let taps = h.shape.last().and_then(Length::size);
        let taps = taps.filter(|&taps| taps > 0 && h.shape.len() <= 2);
        let taps = taps.ok_or_else(|| h.wrong_shape("but needs at least one tap"))?;
        let words = match h.dtype {
            Some(Dtype::Bool) => 0,
            _ => for_sample!(spectrum_words, sample_dtype(h)?)(self.is_gpu, taps)?,
        };
        let shape = [&h.shape[..h.shape.len() - 1], &[words.into()]].concat();
        Ok(vec![
            Spec::new("words", Dtype::I64, shape),
            Spec::new("mark", Dtype::I64, vec![1.into()]),
        ])
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        fn typed<'a, T: Sample>(arrays: Arrays<'a>) -> Job<'a> {
            arrays.job(|call| {
                let (words, mark) = (call.outputs[0].view_mut(), call.outputs[1].view_mut());
                spectrum_into::<T>(call.stream, call.inputs[0].view(), words, mark)
            })
        }
        let is_unused = arrays.outputs[0].is_empty();
        Ok(if is_unused {
            arrays.job(|_| Ok(()))
        } else {
            for_sample!(typed, arrays.inputs[0].dtype)(arrays)
        })
    }
}
