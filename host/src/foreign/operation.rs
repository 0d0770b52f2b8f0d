//! What an operation declares, and how any declared operation is run.

use super::call::{Call, Reached, host_values};
use super::dtype::Dtype;
use super::operand::Operand;
use super::parameters::Parameters;
use super::spec::Spec;
use super::streams::{Place, finish};
use crate::array::Strided;
use crate::common::{Device, Error, Result};
use inbounds_kernels::Element;

/// An entry of the list of operations.
pub struct Declaration {
    /// By which a caller finds it.
    pub name: &'static str,
    /// The names of its inputs. A call may leave out those after the first `required`.
    pub inputs: &'static [&'static str],
    /// How many inputs every call has.
    pub required: usize,
    /// Reads and checks the other arguments.
    pub parse: fn(&Parameters) -> Result<Box<dyn Operation>>,
}

/// An operation with its parameters.
pub trait Operation: Send + Sync {
    /// Checks the inputs' dtypes and shapes, and gives the outputs'.
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>>;

    /// The dtype to which the caller casts an input that `outputs` has accepted.
    fn read_as(&self, _position: usize, _input: &Spec) -> Option<Dtype> {
        None
    }

    /// The work, in the multiply-adds that the CPU could do instead. It decides where host arrays go.
    fn products(&self, _inputs: &[Spec], _outputs: &[Spec]) -> f64 {
        0.0
    }

    /// Decides how to run on arrays that agree with `outputs`, and refuses what is past a limit. It touches
    /// no memory.
    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>>;
}

/// Where the work is done.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// The arrays are in host memory.
    Cpu,
    /// They are on that GPU.
    Gpu,
    /// They are in host memory, and pass through a GPU.
    Staged,
}

/// The arrays of a call.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Arrays<'a> {
    pub inputs: &'a [Operand],
    pub outputs: &'a [Operand],
    pub target: Target,
}

type OnStream<'a> = dyn FnOnce(&Call) -> Result<()> + Send + 'a;
type OnHost<'a> = dyn FnOnce(Device) -> Result<()> + Send + 'a;

enum Work<'a> {
    OnStream(Box<OnStream<'a>>),
    /// It takes the host's arrays to the GPU itself.
    OnHost(Box<OnHost<'a>>),
}

/// A planned call.
pub struct Job<'a> {
    /// What the caller must lend for temporary arrays. A staged call takes its own.
    pub scratch_bytes: usize,
    /// Whether a call on a framework's stream waits for its own fault, as every other call does.
    pub(crate) is_awaited: bool,
    /// Whether the output is also the input, and is read. `Call::inputs` is then empty.
    pub(crate) is_in_place: bool,
    arrays: Arrays<'a>,
    work: Work<'a>,
}

impl<'a> Arrays<'a> {
    pub(crate) fn job(self, work: impl FnOnce(&Call) -> Result<()> + Send + 'a) -> Job<'a> {
        self.with_work(Work::OnStream(Box::new(work)))
    }

    /// Where two inputs and an output will lie when the job runs.
    pub(crate) fn strided(self) -> [Strided<'a>; 3] {
        [&self.inputs[0], &self.inputs[1], &self.outputs[0]].map(|array| match self.target {
            Target::Staged => Strided { offset: 0, ..array.strided() },
            _ => array.strided(),
        })
    }

    /// If one of those three is empty, the job that clears an output of `T`.
    pub(crate) fn zeros_if_empty<T: Element>(self) -> Option<Job<'a>> {
        self.strided().iter().any(|array| array.shape.contains(&0)).then(|| {
            self.job(|call| {
                let (buffer, output) = call.outputs[0].parts::<T>();
                call.stream.zero_row_major::<T>(buffer, output)
            })
        })
    }

    /// A job for two row-major inputs and one output in host memory.
    pub(crate) fn host_job<T: Element>(
        self,
        work: impl FnOnce(Device, [&[T]; 2], &mut [T]) -> Result<()> + Send + 'a,
    ) -> Job<'a> {
        self.with_work(Work::OnHost(Box::new(move |device| {
            let [first, second, output] =
                [&self.inputs[0], &self.inputs[1], &self.outputs[0]].map(host_values::<T>);
            // SAFETY: only `Job::run` calls this, with arrays that are valid and an output that is apart.
            unsafe { work(device, [&*first?, &*second?], &mut *output?) }
        })))
    }

    fn with_work(self, work: Work<'a>) -> Job<'a> {
        Job { scratch_bytes: 0, is_awaited: false, is_in_place: false, arrays: self, work }
    }
}

impl Job<'_> {
    pub(crate) fn with_scratch(self, bytes: usize) -> Self {
        let is_staged = self.arrays.target == Target::Staged;
        Self { scratch_bytes: if is_staged { 0 } else { bytes }, ..self }
    }

    /// Runs the call. `scratch` has at least `scratch_bytes` adjacent bytes.
    ///
    /// # Safety
    /// Every array is valid until the work ends, which for arrays on a GPU is in the order of the stream.
    /// The outputs are writable, and nothing else uses the scratch. A stream is one of the arrays' GPU.
    pub unsafe fn run(self, place: Place, scratch: Option<&Operand>) -> Result<()> {
        let Arrays { inputs, outputs, target } = self.arrays;
        let inputs = if self.is_in_place { &[] } else { inputs };
        let gpu = outputs.first().and_then(Operand::gpu);
        for operand in inputs.iter().chain(outputs).chain(scratch) {
            if operand.gpu != gpu {
                return Err(Error::invalid(
                    operand.name,
                    "is on another device than the other arrays",
                ));
            }
            if !operand.is_aligned() {
                return Err(Error::invalid(operand.name, "is not aligned to its elements"));
            }
        }
        ensure_apart(inputs, outputs)?;
        let lent = scratch.map_or(0..0, |scratch| scratch.span.clone());
        // SAFETY: the caller's promise.
        let stream = unsafe { place.open(gpu, lent, self.is_awaited) }?;
        if (target == Target::Staged) != (gpu.is_none() && stream.device().is_gpu()) {
            return Err(Error::invalid("device", "is not the one that was planned for"));
        }
        let work = match self.work {
            Work::OnHost(work) => return work(stream.device()),
            Work::OnStream(work) => work,
        };
        let reach = |operands, is_read| {
            // SAFETY: the caller's promise, and the devices were compared above.
            let each =
                <[_]>::iter(operands).map(|one| unsafe { Reached::new(&stream, one, is_read) });
            each.collect::<Result<Vec<_>>>()
        };
        let (inputs, outputs) = (reach(inputs, true)?, reach(outputs, self.is_in_place)?);
        let call = Call { stream: &stream, inputs, outputs };
        work(&call)?;
        // SAFETY: the caller's promise.
        call.outputs.iter().try_for_each(|output| unsafe { output.deliver(&stream) })?;
        finish(&stream)
    }
}

fn ensure_apart(inputs: &[Operand], outputs: &[Operand]) -> Result<()> {
    for (position, output) in outputs.iter().enumerate() {
        if !output.strided().has_distinct_elements() {
            return Err(Error::invalid(
                output.name,
                "has strides that could write an element twice",
            ));
        }
        if let Some(other) =
            inputs.iter().chain(&outputs[..position]).find(|o| o.may_overlap(output))
        {
            return Err(Error::invalid(output.name, format!("overlaps `{}`", other.name)));
        }
    }
    Ok(())
}
