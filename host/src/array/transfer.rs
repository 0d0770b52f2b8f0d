//! Making arrays, and moving their contents.
//!
//! The driver never sees the caller's memory: a transfer passes through pinned buffers that the
//! stream owns. So no guard has to outlive a copy, and there is none to forget.

use super::layout::{Strided, element_count};
use super::view::{Array, ensure_fills};
use crate::common::{Error, Result, ensure_shape, try_vec};
use crate::runtime::{Buffer, Doubts, Stream, Touch, Use};
use inbounds_kernels::Storable;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::Ordering::Relaxed;

/// [`Stream::upload`] for a slice that the caller knows as `argument`.
pub(crate) fn upload_named<T: Storable, const N: usize>(
    stream: &Stream,
    argument: &'static str,
    values: &[T],
    shape: [usize; N],
) -> Result<Array<T, N>> {
    ensure_fills(argument, values, &shape)?;
    let mut array = stream.unwritten(shape)?;
    stream.upload_into(values, &mut array)?;
    Ok(array)
}

impl Stream {
    /// An array of arbitrary contents, for a call that writes all of it.
    pub(crate) fn unwritten<T: Storable, const N: usize>(
        &self,
        shape: [usize; N],
    ) -> Result<Array<T, N>> {
        let bytes = element_count(&shape, size_of::<T>())? * size_of::<T>();
        Ok(Array::new(Buffer::new(&self.queue, bytes)?, shape))
    }

    /// An array of zeros.
    pub fn zeros<T: Storable, const N: usize>(&self, shape: [usize; N]) -> Result<Array<T, N>> {
        let mut array = self.unwritten(shape)?;
        if !array.is_empty() && (self.queue.gpu.is_some() || self.queue.scratch.is_some()) {
            self.set_zero(&mut array)?;
        }
        Ok(array)
    }

    /// Sets every element to zero.
    pub fn set_zero<T: Storable, const N: usize>(&self, array: &mut Array<T, N>) -> Result<()> {
        self.zero_row_major::<T>(&array.buffer, array.view().layout.strided())
    }

    /// For a whole array, whose buffer is held to be written.
    pub(crate) fn zero_row_major<T: Storable>(
        &self,
        buffer: &Buffer,
        place: Strided,
    ) -> Result<()> {
        if !place.is_row_major() {
            return Err(Error::invalid("out", "must be contiguous to be set to zero"));
        }
        let address = buffer.address() + place.offset * size_of::<T>();
        let bytes = place.shape.iter().product::<usize>() * size_of::<T>();
        self.queue.submit(
            &mut [Touch { buffer, name: "array", usage: Use::Replace }],
            &mut |_| {
                // SAFETY: the range lies in the buffer, and `submit` gave the sole use of it.
                unsafe {
                    match &self.queue.gpu {
                        _ if bytes == 0 => {}
                        Some(gpu) => gpu.set_zero(address, bytes)?,
                        None => with_exposed_provenance_mut::<u8>(address).write_bytes(0, bytes),
                    }
                }
                Ok(None)
            },
        )?;
        Ok(())
    }

    /// Copies row-major `values` into a new array. They may be changed or freed once this returns.
    pub fn upload<T: Storable, const N: usize>(
        &self,
        shape: [usize; N],
        values: &[T],
    ) -> Result<Array<T, N>> {
        upload_named(self, "values", values, shape)
    }

    /// Copies row-major `values` into an array, where every record that holds it sees them.
    pub fn upload_into<T: Storable, const N: usize>(
        &self,
        values: &[T],
        array: &mut Array<T, N>,
    ) -> Result<()> {
        ensure_fills("values", values, &array.shape())?;
        let (buffer, bytes) = (&*array.buffer, bytemuck::cast_slice::<T, u8>(values));
        self.transfer(&mut [Touch { buffer, name: "array", usage: Use::Replace }], || {
            // SAFETY: the buffer is as long as `bytes`, and `submit` gave the sole use of it.
            unsafe {
                match &self.queue.gpu {
                    Some(gpu) => gpu.upload(bytes, buffer.address())?,
                    None => copy_on_cpu(bytes.as_ptr().expose_provenance(), buffer),
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Copies one array into another of the same shape and device.
    pub fn copy<T: Storable, const N: usize>(
        &self,
        source: &Array<T, N>,
        target: &mut Array<T, N>,
    ) -> Result<()> {
        ensure_shape(("target", target.shape()), ("`source`", source.shape()))?;
        let (source, target) = (&*source.buffer, &*target.buffer);
        let read = Touch { buffer: source, name: "source", usage: Use::Read };
        self.transfer(
            &mut [read, Touch { buffer: target, name: "target", usage: Use::Replace }],
            || {
                // SAFETY: the buffers are distinct and equally long, and `submit` gave the use of both.
                unsafe {
                    match &self.queue.gpu {
                        Some(gpu) => {
                            gpu.copy(source.address(), target.address(), target.bytes())?
                        }
                        None => copy_on_cpu(source.address(), target),
                    }
                }
                Ok(())
            },
        )?;
        Ok(())
    }

    /// Waits for the stream, and returns the array's elements in row-major order.
    ///
    /// It fails if this stream has a fault to report, or if the contents come from a launch that
    /// failed on any stream. Such an array stays unreadable until it is written again as a whole.
    pub fn download<T: Storable, const N: usize>(&self, array: &Array<T, N>) -> Result<Vec<T>> {
        let mut values = try_vec::<T>(array.len())?;
        self.download_parts(array, |part| values.extend(part.iter().copied().map(T::from_stored)))?;
        Ok(values)
    }

    /// [`download`](Self::download) into a slice. After an error, its contents mean nothing.
    pub fn download_into<T: Storable, const N: usize>(
        &self,
        array: &Array<T, N>,
        values: &mut [T],
    ) -> Result<()> {
        ensure_fills("values", values, &array.shape())?;
        let mut filled = 0;
        self.download_parts(array, |part| {
            for (value, &stored) in values[filled..][..part.len()].iter_mut().zip(part) {
                *value = T::from_stored(stored);
            }
            filled += part.len();
        })
    }

    fn download_parts<T: Storable, const N: usize>(
        &self,
        array: &Array<T, N>,
        mut receive: impl FnMut(&[T::InMemory]),
    ) -> Result<()> {
        let buffer = &*array.buffer;
        let copied =
            self.transfer(&mut [Touch { buffer, name: "array", usage: Use::Read }], || {
                let mut append = |bytes: &[u8]| receive(bytemuck::cast_slice(bytes));
                // SAFETY: the range is the buffer, and `submit` keeps writers away from it.
                unsafe {
                    match &self.queue.gpu {
                        Some(gpu) => gpu.download(buffer.address(), buffer.bytes(), append)?,
                        None => {
                            let start = with_exposed_provenance(buffer.address());
                            append(std::slice::from_raw_parts(start, buffer.bytes()));
                        }
                    }
                }
                Ok(())
            });
        self.wait()?;
        copied?.resolve()
    }

    /// Submits `copy`, unless the buffers are empty.
    fn transfer(
        &self,
        touches: &mut [Touch<'_>],
        mut copy: impl FnMut() -> Result<()>,
    ) -> Result<Doubts> {
        let is_empty = touches.iter().all(|touch| touch.buffer.bytes() == 0);
        self.queue.submit(touches, &mut |_| {
            if !is_empty {
                self.queue.copies.fetch_add(1, Relaxed);
                copy()?;
            }
            Ok(None)
        })
    }
}

/// # Safety
/// `source` has as many bytes as `target`, apart from it, and nothing else is using `target`.
unsafe fn copy_on_cpu(source: usize, target: &Buffer) {
    let start = with_exposed_provenance_mut::<u8>(target.address());
    // SAFETY: the caller's promise.
    unsafe { start.copy_from_nonoverlapping(with_exposed_provenance(source), target.bytes()) }
}
