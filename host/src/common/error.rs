//! The one error type.

use super::device::Device;
use bytemuck::Zeroable;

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

    /// A triangle map holds neither -1 nor the index of a triangle.
    #[error(
        "the triangle map holds {index}, but there are {triangles} triangles, and the background is -1"
    )]
    #[non_exhaustive]
    TriangleOutOfRange { index: i64, triangles: usize },

    /// A kernel found bad data, and gave these numbers to `reject`.
    #[error(
        "kernel `{kernel}` rejected its input with code {code} and details {details:?} \
         (block {block}, thread {thread})"
    )]
    #[non_exhaustive]
    Rejected { kernel: &'static str, code: u8, details: [u64; 2], block: u32, thread: u32 },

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
    DeviceUnavailable {
        ordinal: usize,
        reason: String,
        #[doc(hidden)]
        is_full: bool,
    },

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

    /// Another framework's array has a dtype that the operation does not take.
    #[doc(hidden)]
    #[error("`{argument}` {problem}")]
    WrongDtype { argument: &'static str, problem: String },

    /// An argument from another language does not fit its parameter. `argument` may be a path into a list.
    #[doc(hidden)]
    #[error("`{argument}` {problem}")]
    Mismatch { argument: String, problem: String, is_of_type: bool },

    /// Another framework called off the work, as after Ctrl-C.
    #[doc(hidden)]
    #[error("the call was interrupted")]
    Interrupted,
}

impl Error {
    /// Whether the GPU is lost to this process. The CPU device still works.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Driver { fatal: true, .. } | Self::Forked | Self::Exiting)
    }

    pub(crate) fn invalid(argument: &'static str, problem: impl Into<String>) -> Self {
        Self::InvalidArgument { argument, problem: problem.into() }
    }

    /// Whether memory ran out: for an array, or for the driver's own needs.
    #[doc(hidden)]
    pub fn is_out_of_memory(&self) -> bool {
        const CUDA_ERROR_OUT_OF_MEMORY: u32 = 2;
        matches!(
            self,
            Self::OutOfMemory { .. }
                | Self::Driver { code: CUDA_ERROR_OUT_OF_MEMORY, .. }
                | Self::DeviceUnavailable { is_full: true, .. }
        )
    }
}

/// An empty vector with room for `len` elements, or an error where `with_capacity` would abort.
pub(crate) fn try_vec<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| no_room_for::<T>(len))?;
    Ok(values)
}

/// Zeros that take no time until they are touched.
pub(crate) fn try_zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| no_room_for::<T>(len))
}

fn no_room_for<T>(len: usize) -> Error {
    Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()), device: Device::cpu() }
}

pub(crate) fn ensure_shape(
    (argument, shape): (&'static str, impl AsRef<[usize]>),
    (basis, expected): (&'static str, impl AsRef<[usize]>),
) -> Result<()> {
    let (shape, expected) = (shape.as_ref(), expected.as_ref());
    if shape == expected {
        return Ok(());
    }
    Err(Error::ShapeMismatch { argument, shape: shape.into(), basis, expected: expected.into() })
}
