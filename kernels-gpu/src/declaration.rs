//! What the host knows of a kernel.
//!
//! All of it has the layout of C, because Python loads kernels that another compiler has built.

use crate::body::{Body, Ptx, SharedArrays, Source};
use crate::hardware::Runner;
use crate::param::{Form, Kernel, Param, Params, Slot};
use crate::signature::{hash_of, mix};
use crate::span::{Span, Text};

/// Part of every signature, and of every built file. Raise it with any change to a type here, to one
/// that these hold or pass, to a raw argument, or to the comments that the PTX build reads or writes.
pub const ABI_VERSION: u64 = 2;

/// A parameter for which the launch gives an argument, or a field of a record.
#[derive(Debug)]
#[repr(C)]
pub struct Parameter {
    /// What it takes.
    pub form: Form,
    /// Its size in the entry point's parameter list, or in a record.
    pub bytes: usize,
    /// Its place in the `Slots` that the CPU's code takes.
    pub offset: usize,
    signature: u64,
}

impl Parameter {
    pub(crate) const fn of<P: Param>(offset: usize) -> Self {
        assert!(size_of::<P::Raw>() > 0, "a kernel parameter cannot be empty");
        assert!(align_of::<P::Raw>() <= 8, "a kernel parameter is aligned to at most 8 bytes");
        Self { form: P::FORM, bytes: size_of::<Slot<P::Raw>>(), offset, signature: P::SIGNATURE }
    }
}

/// One instance of a kernel: its name, parameters and needs.
#[derive(Debug)]
#[non_exhaustive]
#[repr(C)]
pub struct Declaration {
    /// Its names, and where its PTX is.
    pub source: Source,
    /// Threads in a block.
    pub threads: usize,
    /// Those that take an argument.
    pub parameters: Span<Parameter>,
    /// Shared memory of a block.
    pub shared_bytes: usize,
    /// A hash of the parameters' names and types. PTX with another signature is not launched.
    pub signature: u64,
    /// Its code for the CPU.
    pub runner: Runner,
    /// For each generic parameter, the type's tag or the constant, as a low and a high word.
    pub key: Span<[u64; 2]>,
}

impl Declaration {
    /// The most shared memory that a block can have on every supported GPU.
    pub const MAX_SHARED_BYTES: usize = 64 << 10;

    /// Gathers a declaration, and fails to compile where it passes a limit.
    pub const fn of<B: Body<THREADS>, const THREADS: usize>() -> Self {
        let (parameters, shared_bytes) =
            (<B::Kernel as Kernel>::Params::PARAMETERS, B::Shared::BYTES);
        assert!(THREADS >= 1 && THREADS <= 1024, "a block has 1 to 1,024 threads");
        assert!(shared_bytes <= Self::MAX_SHARED_BYTES, "a block has 64 KiB of shared memory");
        let spelling = hash_of(B::SOURCE.spelling.get(), B::Kernel::VALUE_TYPES);
        let mut signature =
            hash_of("", &[ABI_VERSION, THREADS as u64, spelling, B::Shared::SIGNATURE]);
        let mut position = 0;
        while position < parameters.len() {
            signature = mix(signature, parameters[position].signature);
            position += 1;
        }
        Self {
            source: B::SOURCE,
            threads: THREADS,
            parameters: Span::new(parameters),
            shared_bytes,
            signature,
            runner: Runner::of::<B, THREADS>(),
            key: Span::new(B::Kernel::KEY),
        }
    }

    /// The same kernel, whose PTX was built apart from it.
    pub const fn with_ptx(&self, ptx: &'static Ptx) -> Self {
        Self { source: Source { ptx, ..self.source }, ..*self }
    }

    /// The one of `instances` that has `key`.
    pub(crate) const fn find(instances: &[&'static Self], key: &[[u64; 2]]) -> &'static Self {
        let [first, rest @ ..] = instances else {
            panic!("the `for` lists of this #[kernel] lack the types or constants of this launch");
        };
        let (own, wanted, mut position) = (first.key.items().as_flattened(), key.as_flattened(), 0);
        while position < wanted.len() && own[position] == wanted[position] {
            position += 1;
        }
        if position == wanted.len() { first } else { Self::find(rest, key) }
    }
}

/// A generic parameter of a kernel.
#[repr(C)]
pub struct Generic {
    /// As it is written.
    pub name: Text,
    /// Else it is a constant.
    pub is_type: bool,
}

/// What a library that is built for Python exports for each kernel, as `inbounds::` and the kernel's path.
#[repr(C)]
pub struct Exported {
    /// [`ABI_VERSION`]. Only this field keeps its place in every version.
    pub version: u64,
    /// The kernel's doc comment.
    pub doc: Text,
    /// The parameters that take an argument, as they are written.
    pub heading: Text,
    /// In the order of a declaration's `key`.
    pub generics: Span<Generic>,
    /// One for each combination of their values.
    pub instances: Span<&'static Declaration>,
}
