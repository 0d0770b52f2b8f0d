//! The caller's arrays as a stream reaches them: where they are, or as copies on a GPU.

use super::operand::Operand;
use crate::array::{Array, Layout, Strided, View, ViewMut};
use crate::common::{Error, Result};
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::Element;
use std::ptr::{dangling_mut, slice_from_raw_parts_mut, with_exposed_provenance_mut};

enum Memory {
    InPlace(Buffer),
    /// The bytes of a host array, on the GPU.
    Staged(Array<u8, 1>),
}

pub(crate) struct Reached<'a> {
    operand: &'a Operand,
    memory: Memory,
}

/// What a `Job` is given to run.
pub(crate) struct Call<'a> {
    pub stream: &'a Stream,
    pub inputs: Vec<Reached<'a>>,
    pub outputs: Vec<Reached<'a>>,
}

impl Call<'_> {
    /// Those of an input of `T`, one of `W`, and an output of `T`.
    pub fn buffers<T: Element, W: Element>(&self) -> [&Buffer; 3] {
        [
            self.inputs[0].parts::<T>().0,
            self.inputs[1].parts::<W>().0,
            self.outputs[0].parts::<T>().0,
        ]
    }
}

/// The elements of a host array that passes through a GPU.
pub(super) fn host_values<T>(operand: &Operand) -> Result<*mut [T]> {
    let Operand { name, address, span, gpu, .. } = operand;
    if gpu.is_some() || !operand.strided().is_row_major() || !address.is_multiple_of(size_of::<T>())
    {
        return Err(Error::invalid(name, "must be contiguous and aligned to be sent to a GPU"));
    }
    let start =
        if span.is_empty() { dangling_mut() } else { with_exposed_provenance_mut(*address) };
    Ok(slice_from_raw_parts_mut(start, span.len() / size_of::<T>()))
}

impl<'a> Reached<'a> {
    /// # Safety
    /// The operand is valid until the stream's work ends, and is on the stream's device unless it is in
    /// host memory.
    pub(super) unsafe fn new(stream: &Stream, operand: &'a Operand, is_read: bool) -> Result<Self> {
        let memory = if operand.gpu.is_none() && stream.device().is_gpu() {
            let bytes = host_values::<u8>(operand)?;
            // SAFETY: the caller's promise.
            let upload = || stream.upload([bytes.len()], unsafe { &*bytes });
            Memory::Staged(if is_read { upload()? } else { stream.zeros([bytes.len()])? })
        } else if operand.is_empty() {
            Memory::InPlace(Buffer::empty(&stream.queue))
        } else {
            Memory::InPlace(Buffer::foreign(&stream.queue, 0))
        };
        Ok(Self { operand, memory })
    }

    /// # Safety
    /// The operand is valid and writable, and no reference to its elements exists.
    pub(super) unsafe fn deliver(&self, stream: &Stream) -> Result<()> {
        match &self.memory {
            Memory::InPlace(_) => Ok(()),
            Memory::Staged(copy) => {
                // SAFETY: the caller's promise.
                stream.download_into(copy, unsafe { &mut *host_values(self.operand)? })
            }
        }
    }

    /// Of the element at index zero, on the stream's device.
    pub(super) fn address(&self) -> usize {
        match &self.memory {
            Memory::InPlace(_) => self.operand.address,
            Memory::Staged(copy) => copy.buffer.address(),
        }
    }

    /// Its buffer, and its place there. Any bits are a valid `T`, so only the size must agree.
    pub fn parts<T: Element>(&self) -> (&Buffer, Strided<'a>) {
        assert!(size_of::<T>() == self.operand.dtype.bytes() && self.operand.is_aligned());
        match &self.memory {
            Memory::InPlace(buffer) => (buffer, self.operand.strided()),
            Memory::Staged(copy) => (&copy.buffer, Strided { offset: 0, ..self.operand.strided() }),
        }
    }

    /// With axes of length 1 in front, up to rank `N`. `outputs` has refused a higher rank.
    pub fn view<T: Element, const N: usize>(&self) -> View<'_, T, N> {
        let (buffer, Strided { offset, shape, strides }) = self.parts::<T>();
        let mut layout = Layout { offset, shape: [1; N], strides: [0; N] };
        layout.shape[N - shape.len()..].copy_from_slice(shape);
        layout.strides[N - shape.len()..].copy_from_slice(strides);
        View::new(buffer, layout)
    }

    /// For an output.
    pub fn view_mut<T: Element, const N: usize>(&self) -> ViewMut<'_, T, N> {
        ViewMut { view: self.view(), is_whole: true }
    }
}
