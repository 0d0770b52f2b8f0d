//! Where the elements of another framework's array are.

use super::dtype::Dtype;
use super::spec::Spec;
use crate::array::{Strided, element_count};
use crate::common::{Error, Result};
use std::ops::Range;

/// An array of the caller's. Its addresses have been checked for overflow and alignment.
#[derive(Clone)]
pub struct Operand {
    pub(crate) name: &'static str,
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    /// Of the element at index zero.
    pub(super) address: usize,
    /// In elements, and zero on an axis of length 1.
    pub(super) strides: Vec<isize>,
    /// From the lowest byte to past the highest.
    pub(super) span: Range<usize>,
    pub(super) gpu: Option<usize>,
}

fn row_major(shape: &[usize]) -> impl Iterator<Item = isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize)
}

impl Operand {
    /// `strides` are in elements, and `None` stands for row-major. `gpu` is `None` for host memory.
    pub fn new(
        name: &'static str,
        (address, gpu): (usize, Option<usize>),
        dtype: Dtype,
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
    ) -> Result<Self> {
        let (size, is_empty) = (dtype.bytes(), element_count(&shape, dtype.bytes())? == 0);
        let given = strides.filter(|strides| !is_empty && strides.len() == shape.len());
        let mut strides = given.unwrap_or_else(|| row_major(&shape).collect());
        if is_empty {
            return Ok(Self { name, dtype, shape, address: 0, strides, span: 0..0, gpu });
        }
        let (mut low, mut high) = (address as i128, address as i128 + size as i128);
        for (&len, stride) in shape.iter().zip(&mut strides) {
            *stride = if len == 1 { 0 } else { *stride };
            let reach = (len as i128 - 1) * size as i128 * *stride as i128;
            *(if reach < 0 { &mut low } else { &mut high }) += reach;
        }
        if low <= 0 || high > isize::MAX as i128 {
            return Err(outside_its_memory(name));
        }
        Ok(Self { name, dtype, shape, address, strides, span: low as usize..high as usize, gpu })
    }

    /// Fails unless every element lies in the `bytes` from `start`. A null `start` holds nothing.
    pub fn ensure_lies_in(&self, start: usize, bytes: usize) -> Result<()> {
        let Range { start: low, end: high } = self.span;
        if self.is_empty() || (start != 0 && start <= low && high - start <= bytes) {
            return Ok(());
        }
        Err(outside_its_memory(self.name))
    }

    /// The GPU that holds it.
    pub fn gpu(&self) -> Option<usize> {
        self.gpu
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Whether it starts on a multiple of its element's size, as a kernel needs.
    pub fn is_aligned(&self) -> bool {
        self.address.is_multiple_of(self.dtype.bytes())
    }

    /// What the rules for dtypes and shapes see of it.
    pub fn spec(&self) -> Spec {
        let shape = self.shape.iter().map(|&len| len.into()).collect();
        let is_channels_last = self.shape.len() == 4 && self.strides[1] == 1;
        Spec { is_channels_last, ..Spec::new(self.name, self.dtype, shape) }
    }

    /// Whether it has that dtype and shape.
    pub fn is_described_by(&self, spec: &Spec) -> bool {
        let lengths = self.shape.iter().map(|&len| Some(len));
        spec.dtype == Some(self.dtype) && lengths.eq(spec.shape.iter().map(|len| len.size()))
    }

    /// As if it were part of a buffer at address zero, which like any other starts on a quad.
    pub(crate) fn strided(&self) -> Strided<'_> {
        let offset = self.address / self.dtype.bytes();
        Strided { offset, shape: &self.shape, strides: &self.strides }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.span.is_empty()
    }

    /// Whether each index names the same element in both.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (self.address, &self.shape, &self.strides) == (other.address, &other.shape, &other.strides)
    }

    /// True also for arrays that only interleave.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        self.span.start < other.span.end && other.span.start < self.span.end
    }
}

fn outside_its_memory(name: &'static str) -> Error {
    Error::invalid(name, "reaches outside its storage, which may have been freed or resized")
}
