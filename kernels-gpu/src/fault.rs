//! The bounds checks, and the record that a failed one leaves.

use crate::hardware;
use crate::index::{is_inside, span_is_inside};

/// What stopped a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FaultKind {
    /// Zero, so that the PTX build can turn a `trap` into a jump with an empty site.
    Panic = 0,
    /// An index left its axis.
    OutOfBounds = 1,
    /// The kernel found bad data, and called [`reject`].
    Rejected = 2,
}

/// Names an axis of an array of a kernel. It is a constant at each check, so it costs no register.
///
/// From the low byte: the kind of fault, the parameter, the record's field plus one, the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Site(pub u32);

impl Site {
    /// The first axis of the parameter at `position` of `Source::parameter_names`.
    #[inline(always)]
    pub const fn of_parameter(position: usize) -> Self {
        Self(FaultKind::OutOfBounds as u32 | (position as u32) << 8)
    }

    #[inline(always)]
    pub(crate) const fn of_field(self, field: usize) -> Self {
        Self(self.0 | (field as u32 + 1) << 16)
    }

    #[inline(always)]
    pub(crate) const fn skip_axes(self, axes: usize) -> Self {
        Self(self.0 + ((axes as u32) << 24))
    }

    /// What happened.
    pub fn kind(self) -> FaultKind {
        let kinds = [FaultKind::OutOfBounds, FaultKind::Rejected];
        kinds.into_iter().find(|&kind| kind as u8 == self.0 as u8).unwrap_or(FaultKind::Panic)
    }

    /// The parameter's position, or the code that was given to [`reject`].
    pub fn parameter(self) -> usize {
        usize::from((self.0 >> 8) as u8)
    }

    /// The field's position, if the array belongs to a record.
    pub fn field(self) -> Option<usize> {
        usize::from((self.0 >> 16) as u8).checked_sub(1)
    }

    /// The axis.
    pub fn axis(self) -> usize {
        (self.0 >> 24) as usize
    }

    /// Stops the thread unless `0 <= index < len`.
    #[inline(always)]
    pub(crate) fn check(self, index: i64, len: usize) {
        if CHECKED && !is_inside(index, len) {
            hardware::fault(self, index, len);
        }
    }

    /// Stops the thread unless the `count` positions from `start` lie in `0..len`.
    #[inline(always)]
    pub(crate) fn check_span(self, start: i64, count: usize, len: usize) {
        if CHECKED && !span_is_inside(start, count, len) {
            let first_outside = if is_inside(start, len) { len as i64 } else { start };
            hardware::fault(self, first_outside, len);
        }
    }
}

/// Stops the thread, because the kernel has found bad data. The host gets `Error::Rejected` with these
/// numbers, whose meaning is the kernel's own. Outside a kernel it unwinds like a panic.
#[inline(always)]
pub fn reject(code: u8, details: [u64; 2]) -> ! {
    let site = Site(FaultKind::Rejected as u32 | u32::from(code) << 8);
    hardware::fault(site, details[0] as i64, details[1] as usize)
}

/// The benchmark measures what the checks cost with PTX that lacks them. Nothing else can.
const CHECKED: bool = !cfg!(all(target_os = "cuda", inbounds_unchecked));

/// The first fault of a stream, in host memory that the GPU can write.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FaultRecord {
    /// Zero until a thread claims the record.
    pub claimed: u32,
    /// Where the check stood.
    pub site: Site,
    /// The index that failed it.
    pub index: i64,
    /// The length of the axis.
    pub len: u64,
    /// The launch's [`LaunchRecord::ticket`].
    pub ticket: u64,
    /// The launch's [`LaunchRecord::kernel`].
    pub kernel: u64,
    /// The thread's block.
    pub block: u32,
    /// The thread's index in its block.
    pub thread: u32,
}

/// The last parameter of every GPU entry point.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LaunchRecord {
    /// The device address of the stream's [`FaultRecord`].
    pub fault_record: u64,
    /// The launch's place in its stream.
    pub ticket: u64,
    /// The host's number for the kernel.
    pub kernel: u64,
}
