//! From a kernel's raw arguments to a call of its function.

use crate::block::Block;
use crate::fault::Site;
use crate::hardware::{BlockContext, SharedOffset};
use crate::param::{Kernel, Param, Params, Slot, Slots};
use crate::shared::SharedParam;
use crate::signature::mix;
use crate::span::{Span, Text};
use crate::tuning::SharedSlice;

/// Where a kernel's PTX is.
#[derive(Debug)]
pub struct Ptx(&'static [&'static str]);

impl Ptx {
    /// For code that never launches on a GPU.
    pub const NONE: Self = Self(&[]);

    /// # Safety
    /// `files` must come from `inbounds-build`: the GPU runs them as they are.
    pub const unsafe fn new(files: &'static [&'static str]) -> Self {
        Self(files)
    }

    /// One of these holds the kernel, unless they are stale.
    pub fn files(&self) -> &'static [&'static str] {
        self.0
    }
}

/// What `#[kernel]` reads from a function. Memory safety rests on none of it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Source {
    /// The function's name and the values of its generic parameters. It is also the PTX entry's.
    pub name: Text,
    /// The function's path, which tells apart those of one name.
    pub path: Text,
    /// Those that take an argument, and then those in shared memory.
    pub parameter_names: Span<Text>,
    /// The parameters as they are written.
    pub spelling: Text,
    /// How many blocks must fit on one multiprocessor, or 0. It limits the registers of a thread.
    pub min_blocks: usize,
    /// Where the PTX is.
    pub ptx: &'static Ptx,
}

/// The values that a kernel receives for its arguments.
pub type Passed<'k, K> = <<K as Kernel>::Params as Params>::Bound<'k>;

/// One instance of a kernel's function. `#[kernel]` implements it.
pub trait Body<const THREADS: usize> {
    /// The type that a launch names.
    type Kernel: Kernel;
    /// The arrays in shared memory.
    type Shared: SharedArrays;
    /// Its names.
    const SOURCE: Source;

    /// Calls the function. It must do so for any `'k`, and so cannot keep a view.
    fn body<'k>(
        block: &mut Block<'k, THREADS>,
        passed: Passed<'k, Self::Kernel>,
        shared: <Self::Shared as SharedArrays>::Bound<'k>,
    );
}

/// Names one of a [`Body`]'s passed parameters, for the signature of its GPU entry point.
pub trait ParamAt<const POSITION: usize> {
    /// Its type.
    type Param: Param;
}

/// The raw argument at `POSITION`.
pub type SlotAt<B, const POSITION: usize> = Slot<<<B as ParamAt<POSITION>>::Param as Param>::Raw>;

/// A list of `SharedParam`s, nested as `(first, (second, ()))`.
///
/// # Safety
/// The arrays that `bind` returns lie within `BYTES`.
pub unsafe trait SharedArrays {
    /// The list that the kernel receives.
    type Bound<'k>;
    /// Of them all.
    const BYTES: usize;
    /// Identifies their types and lengths.
    const SIGNATURE: u64;

    /// `position` is the first one's place among the parameters.
    ///
    /// # Safety
    /// `offset` is a multiple of 16, and the block's shared memory has `BYTES` from there.
    unsafe fn bind(context: &BlockContext, offset: usize, position: usize) -> Self::Bound<'_>;
}

// SAFETY: there are no arrays.
unsafe impl SharedArrays for () {
    type Bound<'k> = ();
    const BYTES: usize = 0;
    const SIGNATURE: u64 = 0;

    #[inline(always)]
    unsafe fn bind(_: &BlockContext, _: usize, _: usize) {}
}

// SAFETY: the rest lie after the first.
unsafe impl<First: SharedParam, Rest: SharedArrays> SharedArrays for (First, Rest) {
    type Bound<'k> = (First::Bound<'k>, Rest::Bound<'k>);
    const BYTES: usize = bytes_of::<First>().saturating_add(Rest::BYTES);
    const SIGNATURE: u64 = mix(mix(Rest::SIGNATURE, First::SIGNATURE), First::LEN as u64);

    #[inline(always)]
    unsafe fn bind(context: &BlockContext, offset: usize, position: usize) -> Self::Bound<'_> {
        let (start, site) =
            (context.shared_base() + offset as SharedOffset, Site::of_parameter(position));
        // SAFETY: the caller's promise, and an array's size is a multiple of 16.
        unsafe {
            let first = First::bind(SharedSlice::new(start, First::LEN, context.owner(), site));
            (first, Rest::bind(context, offset + bytes_of::<First>(), position + 1))
        }
    }
}

/// Rounded up, so that the next array is aligned for any element. It saturates, past any limit.
const fn bytes_of<P: SharedParam>() -> usize {
    P::LEN.saturating_mul(size_of::<P::Cell>()).div_ceil(16).saturating_mul(16)
}

/// Runs one block.
///
/// # Safety
/// The block has `THREADS` threads, no other `Block`, and the shared memory of `B::Shared`. Each slot
/// meets [`Param::bind`]'s condition.
#[inline(always)]
pub(crate) unsafe fn run<B: Body<THREADS> + ?Sized, const THREADS: usize>(
    context: &BlockContext,
    slots: &Slots<B::Kernel>,
) {
    type Own<K> = <K as Kernel>::Params;
    // SAFETY: the caller's promise.
    let (mut block, passed, shared) = unsafe {
        let shared = B::Shared::bind(context, 0, Own::<B::Kernel>::PARAMETERS.len());
        (Block::new(context), Own::<B::Kernel>::bind(slots), shared)
    };
    B::body(&mut block, passed, shared);
}
