//! What the host knows of a kernel.

use crate::param::{Param, Slot};

/// Part of every signature. Raise it when the layout of a raw argument or of the records changes.
const ABI_VERSION: u64 = 1;

/// Folds `value` into a signature, by one round of FNV-1a on whole words and a rotation.
pub(crate) const fn mix(signature: u64, value: u64) -> u64 {
    (signature ^ value).wrapping_mul(0x0100_0000_01b3).rotate_left(29)
}

/// Where a kernel's PTX is.
#[derive(Debug)]
pub struct Ptx(Option<&'static str>);

impl Ptx {
    /// In the `inbounds` crate.
    pub const LIBRARY: Self = Self(None);

    /// In `text`.
    ///
    /// # Safety
    /// `text` must come from `cargo xtask build-ptx`: the GPU runs it as it is.
    pub const unsafe fn new(text: &'static str) -> Self {
        Self(Some(text))
    }

    /// The text, unless it is the library's.
    pub fn text(&self) -> Option<&'static str> {
        self.0
    }
}

/// One parameter of a kernel.
#[derive(Debug)]
pub struct Parameter {
    /// Its name in the source.
    pub name: &'static str,
    /// The names of its records' fields, if it holds records.
    pub fields: &'static [&'static str],
    /// Its size in the entry point's parameter list. Shared memory has no place there.
    pub passed_bytes: Option<usize>,
    shared_bytes: usize,
    signature: u64,
}

impl Parameter {
    /// A parameter for which the launch gives an argument.
    pub const fn passed<P: Param>(name: &'static str) -> Self {
        assert!(size_of::<P::Raw>() > 0, "a kernel parameter cannot be empty");
        assert!(align_of::<P::Raw>() <= 8, "a kernel parameter is aligned to at most 8 bytes");
        let passed_bytes = Some(size_of::<Slot<P::Raw>>());
        Self {
            name,
            fields: P::FIELD_NAMES,
            passed_bytes,
            shared_bytes: 0,
            signature: P::SIGNATURE,
        }
    }

    /// An array in shared memory.
    pub const fn shared(name: &'static str, bytes: usize) -> Self {
        Self { name, fields: &[], passed_bytes: None, shared_bytes: bytes, signature: bytes as u64 }
    }
}

/// A kernel's name, parameters and needs.
#[derive(Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// The function's name, and the PTX entry's.
    pub name: &'static str,
    /// Threads in a block.
    pub threads: usize,
    /// How many blocks must fit on one multiprocessor, or 0. It limits the registers of a thread.
    pub min_blocks: usize,
    /// The parameters after the block.
    pub parameters: &'static [Parameter],
    /// Shared memory of a block.
    pub shared_bytes: usize,
    /// A hash of all that memory safety rests on. PTX with another signature is not launched.
    pub signature: u64,
    /// Where the PTX is.
    pub ptx: &'static Ptx,
}

impl Declaration {
    /// The most shared memory that a block can have on every supported GPU.
    pub const MAX_SHARED_BYTES: usize = 64 << 10;

    /// Gathers a declaration, and fails to compile where it passes a limit.
    pub const fn new(
        name: &'static str,
        threads: usize,
        min_blocks: usize,
        parameters: &'static [Parameter],
        ptx: &'static Ptx,
    ) -> Self {
        assert!(threads >= 1 && threads <= 1024, "a block has 1 to 1,024 threads");
        let (mut shared_bytes, mut signature) = (0, mix(ABI_VERSION, threads as u64));
        let mut position = 0;
        while position < parameters.len() {
            shared_bytes += parameters[position].shared_bytes;
            // Checked at each step, so that the sum cannot wrap.
            assert!(shared_bytes <= Self::MAX_SHARED_BYTES, "a block has 64 KiB of shared memory");
            signature = mix(signature, parameters[position].signature);
            position += 1;
        }
        Self { name, threads, min_blocks, parameters, shared_bytes, signature, ptx }
    }
}
