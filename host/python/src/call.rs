//! Runs one operation on the caller's arrays, without the GIL.

use crate::dtype::Typed;
use crate::errors::{self, Failure};
use crate::operand::Operand;
use inbounds::foreign::{self, ForeignArray};
use inbounds::{Array, Device, Stream, View, ViewMut};
use pyo3::prelude::*;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

/// Where a call runs.
#[derive(FromPyObject)]
pub enum Place {
    /// For arrays on a GPU: the handle of their framework's current stream.
    Stream(usize),
    /// The same, for a call that waits to raise its own fault.
    AwaitedStream { awaited: usize },
    /// For arrays in host memory: a device's name. For a GPU they must be row-major.
    Device(String),
}

impl Place {
    /// Makes a call on a framework's stream wait, as every other call does.
    pub fn awaited_if(self, is_awaited: bool) -> Self {
        match self {
            Self::Stream(awaited) if is_awaited => Self::AwaitedStream { awaited },
            other => other,
        }
    }
}

/// An input, and the name of its argument.
pub type Named<'a> = (&'static str, &'a Operand);

pub struct Call<'a> {
    pub stream: Stream,
    inputs: &'a [Named<'a>],
    gpu: Option<usize>,
}

/// An operand as the stream reaches it.
pub enum Reached<T: Typed, const N: usize> {
    InPlace(ForeignArray<T, N>),
    /// A host array's copy on the GPU.
    Staged(Array<T, N>),
}

impl<T: Typed, const N: usize> Reached<T, N> {
    pub fn view(&self) -> View<'_, T, N> {
        match self {
            Self::InPlace(array) => array.view(),
            Self::Staged(array) => array.view(),
        }
    }
}

/// Runs `work` with a stream for `place`. `output` tells where the arrays are.
pub fn run(
    py: Python<'_>,
    place: &Place,
    inputs: &[Named<'_>],
    output: &Operand,
    work: impl FnOnce(&Call<'_>) -> Result<(), Failure> + Send,
) -> PyResult<()> {
    errors::detached(py, || attempt(place, (inputs, output), 0..0, work))
}

/// [`run`] for work that may need temporary arrays. On a framework's GPU arrays, `allocate` gives the
/// capsule of so many bytes from that framework.
pub fn run_with_scratch<'py>(
    py: Python<'py>,
    place: &Place,
    arrays @ (_, output): (&[Named<'_>], &Operand),
    allocate: impl Fn(usize) -> PyResult<Bound<'py, PyAny>>,
    work: impl Fn(&Call<'_>) -> Result<(), Failure> + Sync,
) -> PyResult<()> {
    let (mut _owner, mut scratch) = (None, 0..0);
    loop {
        let lacking =
            errors::detached(py, || match attempt(place, arrays, scratch.clone(), &work) {
                Ok(()) => Ok(None),
                Err(failure) => match failure.missing_bytes() {
                    Some(bytes) if output.gpu.is_some() && bytes > scratch.len() => Ok(Some(bytes)),
                    _ => Err(failure),
                },
            })?;
        let Some(bytes) = lacking else { return Ok(()) };
        let capsule = allocate(bytes)?;
        let array = Operand::new(&capsule)?;
        if array.gpu != output.gpu || !array.is_row_major() || array.len() < bytes {
            return Err(Failure::argument("scratch", "is not what was asked for").into());
        }
        (_owner, scratch) = (Some(capsule), array.address..array.address + bytes);
    }
}

fn attempt(
    place: &Place,
    (inputs, output): (&[Named<'_>], &Operand),
    scratch: Range<usize>,
    work: impl FnOnce(&Call<'_>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let stream = match (place, output.gpu) {
        (&(Place::Stream(handle) | Place::AwaitedStream { awaited: handle }), Some(gpu)) => {
            // SAFETY: the package passes the framework's current stream for that GPU. The scratch is a new
            // array of that framework, which frees it in the order of this stream.
            unsafe {
                foreign::stream(gpu, handle, scratch, matches!(place, Place::AwaitedStream { .. }))
            }?
        }
        (Place::Device(name), None) => {
            let device: Device = name.parse()?;
            foreign::report_fault(device)?;
            device.stream()?
        }
        _ => return Err(Failure::argument("device", "does not match the arrays")),
    };
    let call = Call { stream, inputs, gpu: output.gpu };
    work(&call)?;
    Ok(foreign::finish(&call.stream)?)
}

impl Call<'_> {
    /// Whether the arrays are in host memory, and the work on a GPU.
    pub fn is_staged(&self) -> bool {
        self.gpu.is_none() && self.stream.device().is_gpu()
    }

    fn ensure_fits<T: Typed>(&self, (name, operand): Named<'_>) -> Result<(), Failure> {
        if operand.dtype != T::DTYPE {
            return Err(Failure::dtype(name));
        }
        if operand.gpu != self.gpu {
            return Err(Failure::argument(name, "is on another device than the other arrays"));
        }
        Ok(())
    }

    fn ensure_is_apart(&self, output: &Operand) -> Result<(), Failure> {
        match self.inputs.iter().find(|(_, input)| input.may_overlap(output)) {
            Some((name, _)) => Err(Failure::argument("out", format!("overlaps `{name}`"))),
            None => Ok(()),
        }
    }

    /// Gives `operation` the first two inputs and the output, which are row-major and in host memory.
    pub fn on_host<T: Typed>(
        &self,
        output: &Operand,
        operation: impl FnOnce([&[T]; 2], &mut [T]) -> inbounds::Result<()>,
    ) -> Result<(), Failure> {
        self.ensure_is_apart(output)?;
        let [first, second, out] = [self.inputs[0], self.inputs[1], ("out", output)].map(|named| {
            self.ensure_fits::<T>(named).and_then(|()| host_values::<T>(named.0, named.1))
        });
        let (first, second, out) = (first?, second?, out?);
        // SAFETY: the caller's frame keeps the arrays alive. The output is writable and apart from both.
        Ok(unsafe { operation([&*first, &*second], &mut *out) }?)
    }

    fn reach<T: Typed, const N: usize>(
        &self,
        (name, operand): Named<'_>,
        is_read: bool,
    ) -> Result<Reached<T, N>, Failure> {
        let Some((shape, strides)) = operand.padded() else {
            return Err(Failure::argument(name, format!("has more than {N} dimensions")));
        };
        self.ensure_fits::<T>((name, operand))?;
        if !self.is_staged() {
            // SAFETY: the caller's frame keeps the array alive. A GPU framework frees it in the order
            // of this stream. `write` is for writable arrays, and refuses one that overlaps an input.
            let array =
                unsafe { ForeignArray::new(&self.stream, name, operand.address, shape, strides) }?;
            return Ok(Reached::InPlace(array));
        }
        let values = host_values(name, operand)?;
        // SAFETY: the caller's frame keeps the array alive.
        let upload = || self.stream.upload(shape, unsafe { &*values });
        Ok(Reached::Staged(if is_read { upload()? } else { self.stream.zeros(shape)? }))
    }

    /// The input at `position`.
    pub fn read<T: Typed, const N: usize>(
        &self,
        position: usize,
    ) -> Result<Reached<T, N>, Failure> {
        self.reach(self.inputs[position], true)
    }

    /// Gives `operation` the output. If there are no inputs, the output is read as well.
    pub fn write<T: Typed, const N: usize, E>(
        &self,
        output: &Operand,
        operation: impl FnOnce(ViewMut<'_, T, N>) -> Result<(), E>,
    ) -> Result<(), Failure>
    where
        Failure: From<E> + From<inbounds::Error>,
    {
        self.ensure_is_apart(output)?;
        match self.reach(("out", output), self.inputs.is_empty())? {
            Reached::InPlace(mut array) => Ok(operation(array.view_mut("out")?)?),
            Reached::Staged(mut array) => {
                operation(array.view_mut())?;
                // SAFETY: the array is alive and writable, and no other reference to it exists.
                Ok(self
                    .stream
                    .download_into(&array, unsafe { &mut *host_values("out", output)? })?)
            }
        }
    }
}

fn host_values<T>(name: &'static str, operand: &Operand) -> Result<*mut [T], Failure> {
    if operand.gpu.is_some() {
        return Err(Failure::argument(name, "is not in host memory"));
    }
    let start = if operand.len() == 0 {
        std::ptr::dangling_mut()
    } else {
        with_exposed_provenance_mut::<T>(operand.address)
    };
    if !operand.is_row_major() || !start.is_aligned() {
        return Err(Failure::argument(name, "must be contiguous and aligned to be sent to a GPU"));
    }
    Ok(std::ptr::slice_from_raw_parts_mut(start, operand.len()))
}
