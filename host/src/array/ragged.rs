//! Rows of different lengths.

use super::arguments::Argument;
use super::layout::element_count;
use super::view::Array;
use crate::common::{Result, try_vec};
use crate::runtime::{Stream, Touch, Use};
use inbounds_kernels::abi::RawRagged;
use inbounds_kernels::{Element, RaggedInput, RaggedOutput};
use std::fmt;

/// Rows of different lengths on a device, in two allocations however many there are.
pub struct RaggedArray<T> {
    values: Array<T, 1>,
    offsets: Array<u64, 1>,
    host_offsets: Vec<u64>,
}

impl<T: Element> RaggedArray<T> {
    /// The length of each row.
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        self.host_offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize)
    }

    /// The rows, end to end.
    pub fn values(&self) -> &Array<T, 1> {
        &self.values
    }

    fn lower_for<'a>(
        &'a self,
        usage: Use,
        name: &'static str,
        touches: &mut Vec<Touch<'a>>,
    ) -> RawRagged {
        RawRagged {
            values: self.values.view().lower_for(usage, name, touches),
            apart: 0,
            offsets: self.offsets.view().lower_for(Use::Read, name, touches),
        }
    }
}

impl Stream {
    /// `make_values` is given the total length.
    pub(crate) fn ragged<T: Element>(
        &self,
        lengths: impl IntoIterator<Item = usize>,
        make_values: impl FnOnce([usize; 1]) -> Result<Array<T, 1>>,
    ) -> Result<RaggedArray<T>> {
        let (lengths, mut total) = (lengths.into_iter(), 0usize);
        let mut host_offsets = try_vec(lengths.size_hint().0.saturating_add(1))?;
        host_offsets.push(0);
        for len in lengths {
            total = element_count(&[total.saturating_add(len)], size_of::<T>())?;
            host_offsets.push(total as u64);
        }
        let values = make_values([total])?;
        let offsets = self.upload([host_offsets.len()], &host_offsets)?;
        Ok(RaggedArray { values, offsets, host_offsets })
    }

    /// Rows of zeros with these lengths.
    pub fn zeros_ragged<T: Element>(
        &self,
        lengths: impl IntoIterator<Item = usize>,
    ) -> Result<RaggedArray<T>> {
        self.ragged(lengths, |shape| self.zeros(shape))
    }

    /// Copies rows of any lengths to the device.
    pub fn upload_ragged<T: Element>(&self, rows: &[impl AsRef<[T]>]) -> Result<RaggedArray<T>> {
        self.ragged(rows.iter().map(|row| row.as_ref().len()), |[total]| {
            let mut values = try_vec(total)?;
            rows.iter().for_each(|row| values.extend_from_slice(row.as_ref()));
            self.upload([total], &values)
        })
    }

    /// Like [`download`](Self::download), with a vector for each row.
    pub fn download_ragged<T: Element>(&self, array: &RaggedArray<T>) -> Result<Vec<Vec<T>>> {
        let values = self.download(&array.values)?;
        let rows = array.host_offsets.windows(2);
        Ok(rows.map(|ends| values[ends[0] as usize..ends[1] as usize].to_vec()).collect())
    }
}

// SAFETY: both buffers are listed.
unsafe impl<'a, T: Element> Argument<'a, RaggedInput<'static, T>> for &'a RaggedArray<T> {
    fn lower(self, name: &'static str, touches: &mut Vec<Touch<'a>>) -> Result<RawRagged> {
        Ok(self.lower_for(Use::Read, name, touches))
    }
}

// SAFETY: both buffers are listed, and a kernel can write only the values.
unsafe impl<'a, T: Element> Argument<'a, RaggedOutput<'static, T>> for &'a mut RaggedArray<T> {
    fn lower(self, name: &'static str, touches: &mut Vec<Touch<'a>>) -> Result<RawRagged> {
        Ok(RaggedArray::lower_for(self, Use::WriteWhole, name, touches))
    }
}

impl<T: Element> fmt::Debug for RaggedArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ragged rows in {:?}", self.lengths().len(), self.values)
    }
}
