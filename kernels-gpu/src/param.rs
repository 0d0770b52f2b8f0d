//! How arguments cross from the host into a kernel.

use crate::access::Access;
use crate::declaration::{Declaration, Parameter};
use crate::element::Storable;
use crate::fault::Site;
use crate::signature::{hash_of, mix};
use crate::span::{Span, Text};
use bytemuck::Pod;

/// A kernel that the host can launch. [`#[kernel]`](crate::kernel) implements it.
///
/// # Safety
/// Not to be implemented by hand: the declaration, the parameters and the PTX must all agree.
pub unsafe trait Kernel {
    /// The types of the parameters that take an argument, as a tuple.
    type Params: Params;

    /// The values of the generic parameters.
    #[doc(hidden)]
    const KEY: &'static [[u64; 2]];
    /// The `Tag` of each parameter.
    #[doc(hidden)]
    const VALUE_TYPES: &'static [u64];
    /// One for each combination of generic parameters that is built.
    #[doc(hidden)]
    const INSTANCES: &'static [&'static Declaration];
    #[doc(hidden)]
    const DECLARATION: &'static Declaration = Declaration::find(Self::INSTANCES, Self::KEY);
}

/// The type of a kernel parameter: a view, or any plain value.
///
/// # Safety
/// Two types with the same `SIGNATURE` must make the same demands of their `Raw`, and `FORM` must state
/// those demands.
pub unsafe trait Param {
    /// What the host passes.
    type Raw: Copy + Sync;
    /// What the kernel receives.
    type Bound<'k>;
    /// Identifies the layout and the meaning of `Raw`.
    const SIGNATURE: u64;
    /// For a host that does not know the type.
    const FORM: Form;

    /// Makes the kernel's value.
    ///
    /// # Safety
    /// All memory that `raw` describes is live for `'k`, and each element is aligned to its size.
    /// During `'k` nothing writes the memory of an input, and only this launch touches an output.
    unsafe fn bind<'k>(raw: &'k Self::Raw, site: Site) -> Self::Bound<'k>;
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug)]
#[repr(C, u32)]
pub enum Form {
    /// Any bytes of this size. The function gives the type's name.
    Value(usize, extern "C" fn() -> Text),
    /// A `bool`.
    Flag,
    /// A `RawView`.
    View(ArrayForm),
    /// `RawGrids`, of an array whose first axis is the batch.
    Grids(ArrayForm),
    /// `RawRagged` rows.
    Ragged(ArrayForm),
    /// A `RawTable` of `RawView`s.
    List(ArrayForm),
    /// A `RawTable` of records, whose fields have these names and forms.
    Records(Span<Text>, Span<Parameter>),
}

/// What a parameter asks of each of its arrays.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ArrayForm {
    /// The `TAG` of the elements.
    pub element: u64,
    /// The number of axes.
    pub rank: usize,
    /// Whether the kernel may write it.
    pub is_written: bool,
}

impl ArrayForm {
    pub(crate) const fn of<T: Storable, A: Access>(rank: usize) -> Self {
        Self { element: T::TAG, rank, is_written: !A::IS_CONSTANT }
    }
}

extern "C" fn name_of<T>() -> Text {
    Text::new(core::any::type_name::<T>())
}

/// Keeps the signatures of the kinds of parameter apart.
pub(crate) enum Kind {
    Value,
    View,
    Ragged,
    List,
    Records,
    Grids,
    Flag,
    Shared,
    SharedTile,
    SharedRecords,
}

impl Kind {
    /// That of a parameter of this kind, which `words` describe.
    pub const fn signature(self, words: &[u64]) -> u64 {
        mix(hash_of("", words), self as u64)
    }
}

// SAFETY: every bit pattern is a valid `T`, so only the size matters.
unsafe impl<T: Pod + Sync> Param for T {
    type Raw = T;
    type Bound<'k> = T;
    const SIGNATURE: u64 = Kind::Value.signature(&[size_of::<T>() as u64]);
    const FORM: Form = Form::Value(size_of::<T>(), name_of::<T>);

    #[inline(always)]
    unsafe fn bind(raw: &T, _: Site) -> T {
        *raw
    }
}

/// What `#[kernel]` declares for a `bool`, which cannot be `Pod`.
pub struct Flag;

// SAFETY: any byte makes a valid `bool` here.
unsafe impl Param for Flag {
    type Raw = u8;
    type Bound<'k> = bool;
    const SIGNATURE: u64 = Kind::Flag.signature(&[]);
    const FORM: Form = Form::Flag;

    #[inline(always)]
    unsafe fn bind(raw: &u8, _: Site) -> bool {
        *raw != 0
    }
}

/// One raw argument. Whole words keep the host's layout and the PTX's the same for small types.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Slot<T>(pub T);

/// The raw arguments of `K`.
pub type Slots<K> = <<K as Kernel>::Params as Params>::Slots;

mod sealed {
    pub trait Sealed {}
}

/// A tuple of [`Param`]s.
pub trait Params: sealed::Sealed {
    /// A [`Slot`] for each.
    type Slots: Sync;
    /// The tuple that the kernel receives.
    type Bound<'k>;
    /// What the host knows of each.
    const PARAMETERS: &'static [Parameter];

    /// # Safety
    /// Each slot meets [`Param::bind`]'s condition.
    unsafe fn bind(slots: &Self::Slots) -> Self::Bound<'_>;

    /// Gives the address of each slot, in order.
    fn each_slot(slots: &Self::Slots, visit: impl FnMut(*const u8));
}

/// Calls `$implement` for each length of tuple that a launch or a record can have.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $crate::for_each_tuple!($implement []
            P0 A0 0, P1 A1 1, P2 A2 2, P3 A3 3, P4 A4 4, P5 A5 5,
            P6 A6 6, P7 A7 7, P8 A8 8, P9 A9 9, P10 A10 10, P11 A11 11,);
    };
    ($implement:ident [$($done:tt)*]) => {
        $implement!($($done)*);
    };
    ($implement:ident [$($done:tt)*] $param:ident $argument:ident $position:tt, $($rest:tt)*) => {
        $implement!($($done)*);
        $crate::for_each_tuple!($implement [$($done)* $param $argument $position,] $($rest)*);
    };
}

macro_rules! params {
    ($($param:ident $argument:ident $position:tt,)*) => {
        impl<$($param: Param),*> sealed::Sealed for ($($param,)*) {}

        #[allow(unused, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($param: Param),*> Params for ($($param,)*) {
            type Slots = ($(Slot<$param::Raw>,)*);
            type Bound<'k> = ($($param::Bound<'k>,)*);
            const PARAMETERS: &'static [Parameter] =
                &[$(Parameter::of::<$param>(core::mem::offset_of!(Self::Slots, $position))),*];

            #[inline(always)]
            unsafe fn bind(slots: &Self::Slots) -> Self::Bound<'_> {
                // SAFETY: the caller's promise.
                unsafe { ($($param::bind(&slots.$position.0, Site::of_parameter($position)),)*) }
            }

            fn each_slot(slots: &Self::Slots, mut visit: impl FnMut(*const u8)) {
                $(visit((&raw const slots.$position).cast());)*
            }
        }
    };
}

for_each_tuple!(params);
