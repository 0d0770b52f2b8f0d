//! Checked views of rows of different lengths.

use crate::access::{self, Access};
use crate::element::Element;
use crate::fault::Site;
use crate::index::Coordinate;
use crate::param::{ArrayForm, Form, Kind, Param};
use crate::view::{Input, RawView, View};

/// Rows of different lengths that the kernel reads.
pub type RaggedInput<'k, T> = Ragged<'k, T, access::Read>;
/// Rows of different lengths whose contents the kernel replaces.
pub type RaggedOutput<'k, T> = Ragged<'k, T, access::Write>;

/// Ragged rows as the host passes them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawRagged {
    /// The rows, end to end, unless they lie `apart`.
    pub values: RawView<1>,
    /// Zero, or the address of a table with a view of each row.
    pub apart: usize,
    /// Where each row starts, and then where the last one ends.
    pub offsets: RawView<1>,
}

/// See [`RaggedInput`] and [`RaggedOutput`]. In a fault, axis 0 is the row and axis 1 lies along it.
#[derive(Clone, Copy)]
pub struct Ragged<'k, T, A> {
    values: View<'k, T, 1, A>,
    apart: usize,
    offsets: Input<'k, u64, 1>,
    site: Site,
}

// SAFETY: the signature covers both views.
unsafe impl<T: Element, A: Access> Param for Ragged<'static, T, A> {
    type Raw = RawRagged;
    type Bound<'k> = Ragged<'k, T, A>;
    const SIGNATURE: u64 = Kind::Ragged.signature(&[View::<T, 1, A>::SIGNATURE]);
    const FORM: Form = Form::Ragged(ArrayForm::of::<T, A>(1));

    #[inline(always)]
    unsafe fn bind<'k>(raw: &'k RawRagged, site: Site) -> Ragged<'k, T, A> {
        // SAFETY: the caller's promise covers both views.
        unsafe {
            let values = View::from_raw(raw.values, site.skip_axes(1));
            Ragged { values, apart: raw.apart, offsets: View::from_raw(raw.offsets, site), site }
        }
    }
}

impl<'k, T: Element, A: Access> Ragged<'k, T, A> {
    /// The number of rows.
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// How many elements come before `row`, which may be one past the last.
    #[inline(always)]
    pub fn offset(self, row: impl Coordinate) -> usize {
        self.offsets.read([row]) as usize
    }

    /// One row.
    #[inline(always)]
    pub fn at(self, row: impl Coordinate) -> View<'k, T, 1, A> {
        let row = row.widen();
        self.site.check(row, self.rows());
        if self.apart != 0 {
            let table = core::ptr::with_exposed_provenance::<RawView<1>>(self.apart);
            // SAFETY: the row is checked, no kernel can write the table, and the host vouches for its views.
            return unsafe { View::from_raw(*table.add(row as usize), self.site.skip_axes(1)) };
        }
        let start = self.offset(row);
        self.values.window(start, [self.offset(row + 1) - start])
    }
}
