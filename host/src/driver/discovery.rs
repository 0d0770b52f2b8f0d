//! Finds the GPUs, and says why one cannot be used.

use super::lifecycle::{self, Permit};
use super::status::Status;
use super::symbols;
use crate::{Error, Result};
use cust::device::{Device, DeviceAttribute};
use cust::{CudaApiVersion, CudaFlags};

/// Memory pools report their use from CUDA 11.3 on.
const OLDEST_DRIVER: (i32, i32) = (11, 3);
/// The target of the embedded PTX.
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);

/// Runs `steps`, and turns a missing driver or its failure into the reason why a GPU is unavailable.
pub(super) fn explained<T>(ordinal: usize, steps: impl FnOnce() -> Result<T>) -> Result<T> {
    let unavailable = |reason| Error::DeviceUnavailable { ordinal, reason };
    if let Err(reason) = symbols::library() {
        return Err(unavailable(format!("no NVIDIA driver was found ({reason})")));
    }
    steps().map_err(|error| match error {
        Error::Driver { .. } => unavailable(error.to_string()),
        other => other,
    })
}

fn ensure_at_least(ordinal: usize, what: &str, found: (i32, i32), least: (i32, i32)) -> Result<()> {
    if found < least {
        let reason =
            format!("{what} {}.{}, and {}.{} is needed", found.0, found.1, least.0, least.1);
        return Err(Error::DeviceUnavailable { ordinal, reason });
    }
    Ok(())
}

fn driver_version() -> Result<(i32, i32)> {
    CudaApiVersion::get().check().map(|version| (version.major(), version.minor()))
}

pub(super) fn find(ordinal: usize) -> Result<Device> {
    ensure_at_least(ordinal, "the driver supports CUDA", driver_version()?, OLDEST_DRIVER)?;
    cust::init(CudaFlags::empty()).check()?;
    let count = Device::num_devices().check()?;
    if ordinal >= count as usize {
        return Err(Error::DeviceUnavailable {
            ordinal,
            reason: format!("the number of GPUs is {count}"),
        });
    }
    let device = Device::get_device(ordinal as u32).check()?;
    let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor).check()?;
    let minor = device.get_attribute(DeviceAttribute::ComputeCapabilityMinor).check()?;
    ensure_at_least(ordinal, "its compute capability is", (major, minor), OLDEST_CAPABILITY)?;
    Ok(device)
}

/// `INBOUNDS_SM_75` makes a newer GPU run the code of the oldest, so that it can be tested there.
pub(super) fn is_sm_80(device: Device) -> Result<bool> {
    let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor).check()?;
    Ok(major >= 8 && std::env::var_os("INBOUNDS_SM_75").is_none())
}

/// Graphs capture such launches from CUDA 12.3.
pub(super) fn can_chain(device: Device) -> Result<bool> {
    let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor).check()?;
    Ok(major >= 9 && is_sm_80(device)? && driver_version()? >= (12, 3))
}

/// The newest CUDA version that the driver supports, and each GPU's name or why it cannot be used.
/// With no GPUs, the first says so.
pub type Survey = ((i32, i32), Vec<Result<String>>);

pub(crate) fn survey() -> Result<Survey> {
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
