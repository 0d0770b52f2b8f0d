//! Arrays on a device, and borrowed views of them.

use super::layout::{Layout, Strided, element_count};
use crate::common::{Device, Error, Result};
use crate::runtime::Buffer;
use inbounds_kernels::abi::RawView;
use inbounds_kernels::{Element, Storable};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

/// A row-major array of rank `N` on a device. A [`Stream`](crate::Stream) makes one.
///
/// Any stream of its device may use it, on any thread, and the uses happen in the order of the
/// calls. It may be dropped at any time: its memory outlives all work that uses it.
pub struct Array<T, const N: usize> {
    pub(crate) buffer: Arc<Buffer>,
    shape: [usize; N],
    marker: PhantomData<T>,
}

/// A part of an [`Array`] with any strides, to be read.
#[derive(Clone, Copy)]
pub struct View<'a, T, const N: usize> {
    pub(crate) buffer: &'a Buffer,
    pub(crate) layout: Layout<N>,
    marker: PhantomData<T>,
}

/// A part of an [`Array`], to be written. No two of its indices name the same element.
pub struct ViewMut<'a, T, const N: usize> {
    pub(crate) view: View<'a, T, N>,
    /// Whether the call that takes it is given every element of the array.
    pub(crate) is_whole: bool,
}

impl<T: Storable, const N: usize> Array<T, N> {
    /// `buffer` holds exactly the elements of `shape`.
    pub(crate) fn new(buffer: Buffer, shape: [usize; N]) -> Self {
        Self { buffer: Arc::new(buffer), shape, marker: PhantomData }
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the array lives.
    pub fn device(&self) -> Device {
        self.buffer.device()
    }

    /// The whole array. `&array` does as well wherever a view is asked for.
    pub fn view(&self) -> View<'_, T, N> {
        View::new(&self.buffer, Layout::contiguous(self.shape))
    }

    /// The whole array. `&mut array` does as well wherever a view is asked for.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        ViewMut { view: self.view(), is_whole: true }
    }

    /// The view whose element `[i, j, ..]` is this array's element number
    /// `offset + i * strides[0] + j * strides[1] + ..`. Strides may be negative or zero, so this
    /// reshapes, transposes, reverses and broadcasts.
    pub fn strided<const M: usize>(
        &self,
        offset: usize,
        shape: [usize; M],
        strides: [isize; M],
    ) -> Result<View<'_, T, M>> {
        let layout = Layout { offset, shape, strides }.within(self.len(), size_of::<T>())?;
        Ok(self.view().with_layout(layout))
    }

    /// Like [`strided`](Self::strided), for writing. The axes must not interleave.
    pub fn strided_mut<const M: usize>(
        &mut self,
        offset: usize,
        shape: [usize; M],
        strides: [isize; M],
    ) -> Result<ViewMut<'_, T, M>> {
        let view = self.strided(offset, shape, strides)?;
        if !view.layout.strided().has_distinct_elements() {
            let problem = format!("{strides:?} could write an element twice in shape {shape:?}");
            return Err(Error::invalid("strides", problem));
        }
        Ok(ViewMut { view, is_whole: view.layout.len() == self.len() })
    }
}

impl<'a, T: Storable, const N: usize> View<'a, T, N> {
    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.layout.shape
    }

    /// The part that lies in `range` on `axis`.
    pub fn slice(self, axis: usize, range: Range<usize>) -> Result<Self> {
        Ok(self.with_layout(self.layout.slice(axis, range)?))
    }

    /// `layout` must name only elements of the buffer.
    pub(crate) fn new(buffer: &'a Buffer, layout: Layout<N>) -> Self {
        Self { buffer, layout, marker: PhantomData }
    }

    pub(crate) fn parts(&self) -> (&'a Buffer, Strided<'_>) {
        (self.buffer, self.layout.strided())
    }

    /// As for [`new`](Self::new).
    pub(crate) fn with_layout<const M: usize>(self, layout: Layout<M>) -> View<'a, T, M> {
        View::new(self.buffer, layout)
    }

    /// The same bytes as another type of the same size and lanes.
    pub(crate) fn cast<U: Element>(self) -> View<'a, U, N> {
        assert!(size_of::<T>() == size_of::<U>() && T::InMemory::LANE_BYTES == U::LANE_BYTES);
        View::new(self.buffer, self.layout)
    }

    pub(crate) fn raw(&self) -> RawView<N> {
        RawView {
            address: self.buffer.address() + self.layout.offset * size_of::<T>(),
            shape: self.layout.shape,
            strides: self.layout.strides.map(|stride| stride * size_of::<T>() as isize),
        }
    }
}

impl<T: Storable, const N: usize> ViewMut<'_, T, N> {
    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.view.shape()
    }

    /// The part that lies in `range` on `axis`.
    pub fn slice(self, axis: usize, range: Range<usize>) -> Result<Self> {
        let view = self.view.slice(axis, range)?;
        Ok(Self { view, is_whole: self.is_whole && view.shape() == self.shape() })
    }

    /// One of the pieces into which a call cuts this view, to write them all.
    pub(crate) fn piece<const M: usize>(&mut self, layout: Layout<M>) -> ViewMut<'_, T, M> {
        ViewMut { view: self.view.with_layout(layout), is_whole: self.is_whole }
    }
}

/// Fails unless `values` has exactly the elements of `shape`.
pub(crate) fn ensure_fills<T>(argument: &'static str, values: &[T], shape: &[usize]) -> Result<()> {
    let count = element_count(shape, size_of::<T>())?;
    if values.len() != count {
        let problem = format!("has {} elements, but shape {shape:?} has {count}", values.len());
        return Err(Error::invalid(argument, problem));
    }
    Ok(())
}

impl<'a, T: Storable, const N: usize> From<&'a Array<T, N>> for View<'a, T, N> {
    fn from(array: &'a Array<T, N>) -> Self {
        array.view()
    }
}

impl<'a, T: Storable, const N: usize> From<&'a mut Array<T, N>> for ViewMut<'a, T, N> {
    fn from(array: &'a mut Array<T, N>) -> Self {
        array.view_mut()
    }
}

impl<T: Storable, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl<T: Storable, const N: usize> fmt::Debug for View<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} on {}", std::any::type_name::<T>(), self.shape(), self.buffer.device())
    }
}

impl<T: Storable, const N: usize> fmt::Debug for ViewMut<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view.fmt(f)
    }
}
