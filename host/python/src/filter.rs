//! Convolution and correlation, into an output that the package has allocated.

use crate::call::{self, Call, Place};
use crate::dtype::{Typed, for_sample};
use crate::errors::{self, Failure};
use crate::operand::Operand;
use crate::operations::{LARGE_RANK, Object, SMALL_RANK};
use inbounds::foreign::{self, HostRows, Spectrum, Task};
use inbounds::{Boundary, Method, Sample};
use pyo3::prelude::*;

/// The name of a rule of `scipy.ndimage`, and the bytes of its constant.
type Beyond = (String, Vec<u8>);

/// All of a call but its arrays. The output gives the number of lags.
pub struct Request {
    pub first: i64,
    /// The axes after the one that is filtered.
    pub after: usize,
    pub is_convolution: bool,
    pub method: Method,
    pub is_ordered: bool,
    pub beyond: Option<Beyond>,
}

pub fn parse_method(name: &str) -> Result<Method, Failure> {
    match name {
        "auto" => Ok(Method::Auto),
        "direct" => Ok(Method::Direct),
        "fft" => Ok(Method::Fft),
        _ => Err(Failure::argument(
            "method",
            format!("is {name:?}, but must be auto, direct or fft"),
        )),
    }
}

impl Request {
    fn task<T: Sample>(&self) -> Result<Task<T>, Failure> {
        let mut task = Task::new(self.is_convolution, self.first, self.method);
        task.is_ordered = self.is_ordered;
        if let Some((rule, constant)) = &self.beyond {
            let constant =
                bytemuck::try_pod_read_unaligned(constant).map_err(|_| Failure::dtype("cval"));
            task.boundary = Some(match rule.as_str() {
                "constant" => Boundary::Constant(constant?),
                "nearest" => Boundary::Nearest,
                "wrap" => Boundary::Wrap,
                "reflect" => Boundary::Reflect,
                "mirror" => Boundary::Mirror,
                _ => {
                    return Err(Failure::argument(
                        "mode",
                        format!("is {rule:?}, which is no boundary"),
                    ));
                }
            });
        }
        Ok(task)
    }

    /// The axes before the filtered one as one, that axis, and those after it as one.
    fn in_three_axes(&self, shape: &[usize]) -> [usize; 3] {
        let (up_to, after) = shape.split_at(shape.len() - self.after);
        let (before, positions) = up_to.split_at(up_to.len() - 1);
        [before.iter().product(), positions[0], after.iter().product()]
    }

    /// `spectrum` is empty, or the words and the mark of a prepared `h`.
    pub fn run<'py>(
        &self,
        py: Python<'py>,
        place: &Place,
        ([x, h, out], spectrum): ([&Operand; 3], &[Operand]),
        allocate: impl Fn(usize) -> PyResult<Object<'py>>,
    ) -> PyResult<()> {
        if [x, h, out].iter().any(|array| array.shape.len() <= self.after) {
            return Err(Failure::argument("axis", "is not one of the arrays").into());
        }
        let mut inputs = vec![("x", x), ("h", h)];
        inputs.extend(spectrum.iter().map(|part| ("spectrum", part)));
        let (work, is_prepared) = (for_sample!(typed, x.dtype), spectrum.len() == 2);
        call::run_with_scratch(py, place, (&inputs, out), allocate, |call| {
            work(self, call, [x, h, out], is_prepared)
        })
    }
}

fn typed<T: Typed + Sample>(
    request: &Request,
    call: &Call,
    arrays: [&Operand; 3],
    is_prepared: bool,
) -> Result<(), Failure> {
    let (task, out) = (request.task::<T>()?, arrays[2]);
    if call.is_staged() {
        // Beside the transfers, a spectrum costs nothing to compute again.
        let [x, h, shape] = arrays.map(|array| request.in_three_axes(&array.shape));
        return call.on_host(out, |[signal, filter], output| {
            let inputs =
                [HostRows { values: signal, shape: x }, HostRows { values: filter, shape: h }];
            foreign::filter_in_pieces(call.stream.device(), inputs, task, output, shape)
        });
    }
    let work = if out.shape.len() <= SMALL_RANK {
        at_rank::<T, SMALL_RANK>
    } else {
        at_rank::<T, LARGE_RANK>
    };
    work(call, (task, request.after), out, is_prepared)
}

fn at_rank<T: Typed + Sample, const N: usize>(
    call: &Call,
    (task, after): (Task<T>, usize),
    out: &Operand,
    is_prepared: bool,
) -> Result<(), Failure> {
    let (x, h) = (call.read::<T, N>(0)?, call.read(1)?);
    let parts = if is_prepared { Some((call.read(2)?, call.read(3)?)) } else { None };
    let spectrum =
        parts.as_ref().map(|(words, mark)| Spectrum { words: words.view(), mark: mark.view() });
    call.write(out, |out| {
        call.stream.filter_into([x.view(), h.view()], spectrum, (task, N - 1 - after), out)
    })
}

#[pyfunction]
#[allow(clippy::too_many_arguments, reason = "the package passes the arrays one by one")]
pub fn filter<'py>(
    place: Place,
    x: &Object<'py>,
    h: &Object<'py>,
    out: &Object<'py>,
    lags: (i64, usize, bool, String),
    beyond: Option<Beyond>,
    spectrum: Vec<Object<'py>>,
    allocate: &Object<'py>,
) -> PyResult<()> {
    let (py, (first, after, is_convolution, method)) = (x.py(), lags);
    let is_ordered = method == "ordered";
    let method = if is_ordered { Method::Direct } else { parse_method(&method)? };
    let request = Request { first, after, is_convolution, method, is_ordered, beyond };
    let (x, h) = (Operand::new(x)?.followed_by(after), Operand::new(h)?.followed_by(after));
    let spectrum = spectrum.iter().map(Operand::new).collect::<PyResult<Vec<_>>>()?;
    request.run(py, &place, ([&x, &h, &Operand::new(out)?], &spectrum), |bytes| {
        allocate.call1((bytes,))
    })
}

/// How many 64-bit words the spectrum of `h` has where that array is.
#[pyfunction]
pub fn spectrum_words(h: &Object) -> PyResult<usize> {
    use foreign::spectrum_words;
    let (py, h) = (h.py(), Operand::new(h)?);
    errors::detached(py, || Ok(for_sample!(spectrum_words, h.dtype)(h.gpu.is_some(), h.len())?))
}

/// Writes the spectrum of `h`. `mark` is one zero.
#[pyfunction]
pub fn spectrum_into(place: Place, h: &Object, words: &Object, mark: &Object) -> PyResult<()> {
    fn typed<T: Typed + Sample>(
        call: &Call,
        words: &Operand,
        mark: &Operand,
    ) -> Result<(), Failure> {
        if words.may_overlap(mark) {
            return Err(Failure::argument("mark", "overlaps `words`"));
        }
        let h = call.read::<T, 1>(0)?;
        call.write(words, |words| {
            call.write(mark, |mark| call.stream.spectrum_into(h.view(), words, mark))
        })
    }
    let (py, h, words, mark) =
        (h.py(), Operand::new(h)?, Operand::new(words)?, Operand::new(mark)?);
    call::run(py, &place, &[("h", &h)], &words, |call| {
        for_sample!(typed, h.dtype)(call, &words, &mark)
    })
}
