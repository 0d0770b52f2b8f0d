//! Checked views of arrays of structs, whose fields may be arrays or lists of arrays.

use crate::access::Read;
use crate::element::Element;
use crate::fault::Site;
use crate::index::Coordinate;
use crate::param::{ArrayForm, Form, Kind, Param, Params, Slot};
use crate::signature::mix;
use crate::span::{Span, Text};
use crate::view::{Input, RawView};
use core::marker::PhantomData;

/// A struct that can be the element of [`Records`]. Derive it. Each field is a plain value, an
/// [`Input`] or a [`List`].
///
/// # Safety
/// Not to be implemented by hand.
pub unsafe trait Record {
    /// The types of the fields, as a tuple.
    type Fields: Fields;
    #[doc(hidden)]
    type Bound<'k>;
    #[doc(hidden)]
    const FIELD_NAMES: &'static [Text];
    #[doc(hidden)]
    const SPELLING: u64;
    #[doc(hidden)]
    fn assemble<'k>(fields: <Self::Fields as Params>::Bound<'k>) -> Self::Bound<'k>;
}

/// A parameter type that can also be a field of a record: one that gives no right to write.
pub trait Field: Param {}

impl<T: bytemuck::Pod + Sync> Field for T {}
impl<T: Element, const N: usize> Field for Input<'static, T, N> {}
impl<T: Element, const N: usize> Field for List<'static, T, N> {}

/// A tuple of [`Field`]s. In memory their slots follow one another, in order.
pub trait Fields: Params {
    /// The size of a record.
    const BYTES: usize;
    /// Identifies the layout.
    const SIGNATURE: u64;

    /// # Safety
    /// `address` holds a record, and each field meets [`Param::bind`]'s condition.
    unsafe fn bind_at<'k>(address: usize, site: Site) -> Self::Bound<'k>;
}

macro_rules! fields {
    () => {};
    ($($field:ident $argument:ident $position:tt,)*) => {
        impl<$($field: Field + 'static),*> Fields for ($($field,)*) {
            const BYTES: usize = {
                $(assert!(align_of::<$field::Raw>() <= 8, "a field is aligned to at most 8 bytes");)*
                0 $(+ size_of::<Slot<$field::Raw>>())*
            };
            const SIGNATURE: u64 = Kind::Records.signature(&[$($field::SIGNATURE),*]);

            #[inline(always)]
            #[allow(unused_assignments, reason = "the step past the last field")]
            unsafe fn bind_at<'k>(mut address: usize, site: Site) -> Self::Bound<'k> {
                ($({
                    let raw = core::ptr::with_exposed_provenance::<$field::Raw>(address);
                    address += size_of::<Slot<$field::Raw>>();
                    // SAFETY: the caller promised this field at this place.
                    unsafe { $field::bind(&*raw, site.of_field($position)) }
                },)*)
            }
        }
    };
}

crate::for_each_tuple!(fields);

/// `len` entries of equal size that the host wrote, and that no kernel can write.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawTable {
    /// Of the first entry.
    pub address: usize,
    /// The number of entries.
    pub len: usize,
}

impl RawTable {
    #[inline(always)]
    fn checked_address(self, index: impl Coordinate, entry_bytes: usize, site: Site) -> usize {
        let index = index.widen();
        site.check(index, self.len);
        self.address + index as usize * entry_bytes
    }
}

/// An array of structs that the kernel reads.
pub struct Records<'k, R> {
    table: RawTable,
    site: Site,
    marker: PhantomData<&'k fn() -> R>,
}

impl<R> Clone for Records<'_, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Records<'_, R> {}

// SAFETY: the signature covers every field.
unsafe impl<R: Record + 'static> Param for Records<'static, R> {
    type Raw = RawTable;
    type Bound<'k> = Records<'k, R>;
    const SIGNATURE: u64 = mix(<R::Fields as Fields>::SIGNATURE, R::SPELLING);
    const FORM: Form = Form::Records(Span::new(R::FIELD_NAMES), Span::new(R::Fields::PARAMETERS));

    #[inline(always)]
    unsafe fn bind<'k>(raw: &'k RawTable, site: Site) -> Records<'k, R> {
        Records { table: *raw, site, marker: PhantomData }
    }
}

impl<'k, R: Record> Records<'k, R> {
    /// The number of records.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.table.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The record at `index`. Only the fields that are used are loaded.
    #[inline(always)]
    pub fn at(self, index: impl Coordinate) -> R::Bound<'k> {
        let address = self.table.checked_address(index, R::Fields::BYTES, self.site);
        // SAFETY: the address is checked, and the host's table owns all that it points to.
        R::assemble(unsafe { R::Fields::bind_at(address, self.site) })
    }
}

/// A record's list of arrays. In a fault, axis 0 is the place in the list.
#[derive(Clone, Copy)]
pub struct List<'k, T, const N: usize> {
    table: RawTable,
    site: Site,
    marker: PhantomData<&'k T>,
}

// SAFETY: the signature covers the arrays in the list.
unsafe impl<T: Element, const N: usize> Param for List<'static, T, N> {
    type Raw = RawTable;
    type Bound<'k> = List<'k, T, N>;
    const SIGNATURE: u64 = Kind::List.signature(&[Input::<T, N>::SIGNATURE]);
    const FORM: Form = Form::List(ArrayForm::of::<T, Read>(N));

    #[inline(always)]
    unsafe fn bind<'k>(raw: &'k RawTable, site: Site) -> List<'k, T, N> {
        List { table: *raw, site, marker: PhantomData }
    }
}

impl<'k, T: Element, const N: usize> List<'k, T, N> {
    /// The number of arrays.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.table.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The array at `index`.
    #[inline(always)]
    pub fn at(self, index: impl Coordinate) -> Input<'k, T, N> {
        let address = self.table.checked_address(index, size_of::<RawView<N>>(), self.site);
        let raw = core::ptr::with_exposed_provenance::<RawView<N>>(address);
        // SAFETY: the address is checked, and the host's table owns all that it points to.
        unsafe { Input::from_raw(*raw, self.site.skip_axes(1)) }
    }

    /// The arrays, in order.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Input<'k, T, N>> {
        (0..self.len()).map(move |index| self.at(index))
    }
}
