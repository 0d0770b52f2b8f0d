//! Lists the GPUs without making a context, and so without taking any of their memory.

use super::discovery::{driver_version, explained, find};
use super::lifecycle::{self, Permit};
use super::status::Status;
use crate::common::Result;
use cust::device::Device;

/// The newest CUDA version that the driver supports, and each GPU's name or why it cannot be used.
/// With no GPUs, the first says so.
pub type Survey = ((i32, i32), Vec<Result<String>>);

/// The driver and its GPUs.
pub fn survey() -> Result<Survey> {
    let _permit = Permit::take()?;
    lifecycle::watch_fork();
    let version = explained(0, driver_version)?;
    let name = |ordinal| explained(ordinal, || find(ordinal)?.name().check());
    let mut names = vec![name(0)];
    if let Ok(count @ 1..) = Device::num_devices() {
        lifecycle::watch_exit();
        names.extend((1..count as usize).map(name));
    }
    Ok((version, names))
}
