//! What the host knows of a kernel.

use crate::body::{Body, SharedArrays, Source};
use crate::hardware::Runner;
use crate::param::{Kernel, Param, Params, Slot};
use crate::signature::{hash_of, mix};

/// Part of every signature. Raise it when the layout of a raw argument or of the records changes.
const ABI_VERSION: u64 = 2;

/// A parameter for which the launch gives an argument.
#[derive(Debug)]
pub struct Parameter {
    /// The names of its records' fields, if it holds records.
    pub fields: &'static [&'static str],
    /// Its size in the entry point's parameter list.
    pub bytes: usize,
    signature: u64,
}

impl Parameter {
    pub(crate) const fn of<P: Param>() -> Self {
        assert!(size_of::<P::Raw>() > 0, "a kernel parameter cannot be empty");
        assert!(align_of::<P::Raw>() <= 8, "a kernel parameter is aligned to at most 8 bytes");
        Self { fields: P::FIELD_NAMES, bytes: size_of::<Slot<P::Raw>>(), signature: P::SIGNATURE }
    }
}

/// One instance of a kernel: its name, parameters and needs.
#[derive(Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// Its names, and where its PTX is.
    pub source: Source,
    /// Threads in a block.
    pub threads: usize,
    /// Those that take an argument.
    pub parameters: &'static [Parameter],
    /// Shared memory of a block.
    pub shared_bytes: usize,
    /// A hash of the parameters' names and types. PTX with another signature is not launched.
    pub signature: u64,
    /// Its code for the CPU.
    pub runner: Runner,
    key: &'static [u64],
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
        let spelling = hash_of(B::SOURCE.spelling, B::Kernel::VALUE_TYPES);
        let mut signature =
            hash_of("", &[ABI_VERSION, THREADS as u64, spelling, B::Shared::SIGNATURE]);
        let mut position = 0;
        while position < parameters.len() {
            signature = mix(signature, parameters[position].signature);
            position += 1;
        }
        let (runner, key) = (Runner::of::<B, THREADS>(), B::Kernel::KEY);
        Self {
            source: B::SOURCE,
            threads: THREADS,
            parameters,
            shared_bytes,
            signature,
            runner,
            key,
        }
    }

    /// The one of `instances` that has `key`.
    pub(crate) const fn find(instances: &[&'static Self], key: &[u64]) -> &'static Self {
        let [first, rest @ ..] = instances else {
            panic!("the `for` lists of this #[kernel] lack the types or constants of this launch");
        };
        let mut position = 0;
        while position < key.len() && first.key[position] == key[position] {
            position += 1;
        }
        if position == key.len() { first } else { Self::find(rest, key) }
    }
}
