//! The one error type.

use crate::Device;
use inbounds_kernels::abi::{Declaration, FaultKind, Site};
use inbounds_kernels::ops::rasterize::index::BadIndex;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Unless [`is_fatal`](Self::is_fatal), the device goes on working.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// An argument has a value that the operation does not define.
    #[error("`{argument}` {problem}")]
    #[non_exhaustive]
    InvalidArgument { argument: &'static str, problem: String },

    /// An array has another shape than `basis` calls for.
    #[error("`{argument}` has shape {shape:?}, but {basis} has shape {expected:?}")]
    #[non_exhaustive]
    ShapeMismatch {
        argument: &'static str,
        shape: Vec<usize>,
        basis: &'static str,
        expected: Vec<usize>,
    },

    /// An array is on another device than the stream.
    #[error("`{argument}` is on {found}, but the stream is on {expected}")]
    #[non_exhaustive]
    WrongDevice { argument: &'static str, found: Device, expected: Device },

    /// One array is both written and used as another argument, by way of a record that holds it.
    #[error("`{written}` is written, but is also part of `{other}`")]
    #[non_exhaustive]
    Overlap { written: &'static str, other: &'static str },

    /// A size is past a limit of the library.
    #[error("{what} is past the limit of {limit}")]
    #[non_exhaustive]
    TooLarge { what: String, limit: u64 },

    /// Memory ran out. Nothing was allocated.
    #[error("cannot allocate {bytes} bytes on {device}")]
    #[non_exhaustive]
    OutOfMemory { bytes: usize, device: Device },

    /// A kernel's index left an array. The access touched nothing.
    #[error(
        "kernel `{kernel}`: index {index} is outside axis {axis} of `{array}`, of length {len} \
         (block {block}, thread {thread})"
    )]
    #[non_exhaustive]
    OutOfBounds {
        kernel: &'static str,
        array: String,
        axis: usize,
        index: i64,
        len: usize,
        block: u32,
        thread: u32,
    },

    /// A visible triangle names a vertex that does not exist.
    #[error("triangle {triangle} has vertex index {index}, but there are {vertices} vertices")]
    #[non_exhaustive]
    VertexOutOfRange { triangle: usize, index: i128, vertices: usize },

    /// A visible triangle holds a float that is no whole number, or is far past any index.
    #[error("triangle {triangle} has vertex index {index:?}, which names no vertex")]
    #[non_exhaustive]
    NotAVertexIndex { triangle: usize, index: f64 },

    /// A kernel panicked. Only the CPU device has the message.
    #[error(
        "kernel `{kernel}` panicked (block {block}, thread {thread}): {}",
        message.as_deref().unwrap_or("run it on the CPU device to see the message")
    )]
    #[non_exhaustive]
    KernelPanic { kernel: &'static str, message: Option<String>, block: u32, thread: u32 },

    /// The checking device found two unordered accesses to one cell, one of them a write.
    #[error(
        "kernel `{kernel}`: thread {thread} of block {block} races with thread {other_thread} of \
         block {other_block} on `{array}`"
    )]
    #[non_exhaustive]
    DataRace {
        kernel: &'static str,
        array: String,
        block: u32,
        thread: u32,
        other_block: u32,
        other_thread: u32,
    },

    /// The checking device found a read of shared memory that its block had not written.
    #[error(
        "kernel `{kernel}`: thread {thread} of block {block} reads a cell of `{array}` that no \
         thread has written"
    )]
    #[non_exhaustive]
    UnwrittenRead { kernel: &'static str, array: String, block: u32, thread: u32 },

    /// The embedded PTX lacks the kernel, or was built from other parameters.
    #[error("the PTX does not match kernel `{kernel}`: run `cargo xtask build-ptx` for its crate")]
    #[non_exhaustive]
    StalePtx { kernel: &'static str },

    /// A GPU was asked for and cannot be used.
    #[error("cuda:{ordinal} cannot be used: {reason}")]
    #[non_exhaustive]
    DeviceUnavailable { ordinal: usize, reason: String },

    /// A call to the CUDA driver failed. `log` is the JIT compiler's, if it was loading PTX.
    #[error(
        "{call} failed with code {code} ({description}){}{}{log}",
        if *fatal { "; this process can no longer use the GPU" } else { "" },
        if log.is_empty() { "" } else { "\n" }
    )]
    #[non_exhaustive]
    Driver { call: &'static str, code: u32, description: String, log: String, fatal: bool },

    /// CUDA was in use before `fork`, and does not survive it.
    #[error(
        "the GPU cannot be used after fork, because the parent had used it: start the child \
         afresh, or use the CPU device"
    )]
    Forked,

    /// The process is exiting, and the driver may be gone.
    #[error("the GPU cannot be used while the process exits")]
    Exiting,
}

impl Error {
    /// Whether the GPU is lost to this process. The CPU device still works.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Driver { fatal: true, .. } | Self::Forked | Self::Exiting)
    }

    pub(crate) fn invalid(argument: &'static str, problem: impl Into<String>) -> Self {
        Self::InvalidArgument { argument, problem: problem.into() }
    }

    pub(crate) fn of_failed_check(
        kernel: &Declaration,
        site: Site,
        (index, len): (i64, usize),
        (block, thread): (u32, u32),
    ) -> Self {
        if site.kind() == FaultKind::VertexIndex {
            let BadIndex { triangle, index, vertices } = BadIndex::of_fault(site, index, len);
            return match index {
                Ok(index) => Self::VertexOutOfRange { triangle, index, vertices },
                Err(index) => Self::NotAVertexIndex { triangle, index },
            };
        }
        let (array, axis) = (array_name(kernel, site), site.axis());
        Self::OutOfBounds { kernel: kernel.name, array, axis, index, len, block, thread }
    }
}

/// Such as `signal`, or `particles.history` for an array within a record.
pub(crate) fn array_name(kernel: &Declaration, site: Site) -> String {
    let Some(parameter) = kernel.parameters.get(site.parameter()) else { return "?".to_owned() };
    match site.field().and_then(|field| parameter.fields.get(field)) {
        Some(field) => format!("{}.{field}", parameter.name),
        None => parameter.name.to_owned(),
    }
}

pub(crate) fn ensure_shape<const N: usize>(
    (argument, shape): (&'static str, [usize; N]),
    (basis, expected): (&'static str, [usize; N]),
) -> Result<()> {
    if shape == expected {
        return Ok(());
    }
    Err(Error::ShapeMismatch { argument, shape: shape.into(), basis, expected: expected.into() })
}
