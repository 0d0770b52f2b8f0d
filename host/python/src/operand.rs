//! Where an array's elements are, from a DLPack capsule or NumPy's array interface.

use crate::dtype::Dtype;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3::{ffi, intern};
use std::ops::Range;
use std::slice;

/// `DLTensor` of dlpack.h, with which a `DLManagedTensor` begins.
#[repr(C)]
struct DlTensor {
    data: usize,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const usize,
    /// In elements. Null means row-major.
    strides: *const isize,
    byte_offset: usize,
}

const DL_CPU: i32 = 1;
const DL_CUDA: i32 = 2;
const DL_CUDA_HOST: i32 = 3;
const DL_CUDA_MANAGED: i32 = 13;

/// An array of the caller's. It is valid while the object that it came from is alive.
#[derive(Clone, PartialEq)]
pub struct Operand {
    pub address: usize,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// In elements, and zero on an axis of length 1.
    pub strides: Vec<isize>,
    /// `None` for host memory.
    pub gpu: Option<usize>,
}

fn row_major(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize).collect()
}

fn unsupported() -> PyErr {
    PyTypeError::new_err("an array is not of a supported dtype")
}

impl Operand {
    pub fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let is_capsule = object.is_instance_of::<PyCapsule>();
        let mut operand =
            if is_capsule { Self::from_dlpack(object) } else { Self::from_numpy(object) }?;
        let lost_bits = operand.dtype.bytes().ilog2();
        for (&len, stride) in operand.shape.iter().zip(&mut operand.strides) {
            // CuPy divides a negative stride in bytes as if it were unsigned. The shifts undo that.
            *stride = if len == 1 { 0 } else { (*stride << lost_bits) >> lost_bits };
        }
        Ok(operand)
    }

    /// The capsule is only borrowed, so its own destructor releases the tensor.
    fn from_dlpack(capsule: &Bound<'_, PyAny>) -> PyResult<Self> {
        // SAFETY: a capsule of this name holds a `DLManagedTensor`. Any other gives null.
        let tensor = unsafe {
            ffi::PyCapsule_GetPointer(capsule.as_ptr(), c"dltensor".as_ptr())
                .cast::<DlTensor>()
                .as_ref()
        };
        let tensor = tensor.ok_or_else(|| PyErr::fetch(capsule.py()))?;
        let dtype = Dtype::from_dlpack(tensor.type_code, tensor.bits, tensor.lanes)
            .ok_or_else(unsupported)?;
        let gpu = match tensor.device_type {
            DL_CPU | DL_CUDA_HOST => None,
            DL_CUDA | DL_CUDA_MANAGED => Some(tensor.device_id as usize),
            other => {
                return Err(PyValueError::new_err(format!(
                    "DLPack device type {other} is not supported"
                )));
            }
        };
        let rank = tensor.ndim as usize;
        // SAFETY: each array that is not null has `ndim` 64-bit entries.
        let (shape, strides) = unsafe {
            let shape = if rank == 0 { &[] } else { slice::from_raw_parts(tensor.shape, rank) };
            let is_strided = rank > 0 && !tensor.strides.is_null();
            (
                shape.to_vec(),
                is_strided.then(|| slice::from_raw_parts(tensor.strides, rank).to_vec()),
            )
        };
        let strides = strides.unwrap_or_else(|| row_major(&shape));
        Ok(Self { address: tensor.data + tensor.byte_offset, dtype, shape, strides, gpu })
    }

    /// Before version 2.1, NumPy's DLPack refuses read-only arrays.
    fn from_numpy(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = array.py();
        let interface = array.getattr(intern!(py, "__array_interface__"))?;
        let typestr = interface.get_item(intern!(py, "typestr"))?;
        let dtype = Dtype::from_numpy(typestr.extract()?).ok_or_else(unsupported)?;
        let (address, _is_read_only): (usize, bool) =
            interface.get_item(intern!(py, "data"))?.extract()?;
        let shape: Vec<usize> = interface.get_item(intern!(py, "shape"))?.extract()?;
        let strides =
            match interface.get_item(intern!(py, "strides"))?.extract::<Option<Vec<isize>>>()? {
                Some(bytes) => {
                    bytes.into_iter().map(|stride| stride / dtype.bytes() as isize).collect()
                }
                None => row_major(&shape),
            };
        Ok(Self { address, dtype, shape, strides, gpu: None })
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_row_major(&self) -> bool {
        let mut axes = self.shape.iter().zip(&self.strides).zip(row_major(&self.shape));
        self.len() == 0 || axes.all(|((&len, &stride), dense)| len == 1 || stride == dense)
    }

    /// From the lowest byte to the highest.
    fn span(&self) -> Range<i128> {
        let mut span = self.address as i128..(self.address + self.dtype.bytes()) as i128;
        for (&len, &stride) in self.shape.iter().zip(&self.strides) {
            let end = if stride < 0 { &mut span.start } else { &mut span.end };
            *end += (len as i128 - 1) * stride as i128 * self.dtype.bytes() as i128;
        }
        span
    }

    /// True also for arrays that only interleave.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (own, theirs) = (self.span(), other.span());
        self.len() > 0 && other.len() > 0 && own.start < theirs.end && theirs.start < own.end
    }

    /// With `after` more axes of length 1 if it is a line, so that it lies along an earlier axis.
    pub fn followed_by(mut self, after: usize) -> Self {
        if self.shape.len() == 1 {
            self.shape.resize(1 + after, 1);
            self.strides.resize(1 + after, 0);
        }
        self
    }

    /// The shape and strides with axes of length 1 in front, up to rank `N`.
    pub fn padded<const N: usize>(&self) -> Option<([usize; N], [isize; N])> {
        let (mut shape, mut strides, first) = ([1; N], [0; N], N.checked_sub(self.shape.len())?);
        shape[first..].copy_from_slice(&self.shape);
        strides[first..].copy_from_slice(&self.strides);
        Some((shape, strides))
    }
}
