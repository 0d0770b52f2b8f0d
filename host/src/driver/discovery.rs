//! Finds the GPUs, and says why one cannot be used.

use super::status::Status;
use super::symbols;
use crate::common::{Error, Result};
use cust::device::{Device, DeviceAttribute};
use cust::{CudaApiVersion, CudaFlags};

/// Memory pools report their use from CUDA 11.3 on.
const OLDEST_DRIVER: (i32, i32) = (11, 3);
/// The target of the embedded PTX.
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);

fn unavailable(ordinal: usize, reason: String) -> Error {
    Error::DeviceUnavailable { ordinal, reason, is_full: false }
}

/// Runs `steps`, and turns a missing driver or its failure into the reason why a GPU is unavailable.
pub(super) fn explained<T>(ordinal: usize, steps: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Err(reason) = symbols::library() {
        return Err(unavailable(ordinal, format!("no NVIDIA driver was found ({reason})")));
    }
    steps().map_err(|error| match error {
        Error::Driver { .. } => {
            let (reason, is_full) = (error.to_string(), error.is_out_of_memory());
            Error::DeviceUnavailable { ordinal, reason, is_full }
        }
        other => other,
    })
}

fn ensure_at_least(ordinal: usize, what: &str, found: (i32, i32), least: (i32, i32)) -> Result<()> {
    if found < least {
        let reason =
            format!("{what} {}.{}, and {}.{} is needed", found.0, found.1, least.0, least.1);
        return Err(unavailable(ordinal, reason));
    }
    Ok(())
}

pub(super) fn driver_version() -> Result<(i32, i32)> {
    CudaApiVersion::get().check().map(|version| (version.major(), version.minor()))
}

pub(super) fn find(ordinal: usize) -> Result<Device> {
    ensure_at_least(ordinal, "the driver supports CUDA", driver_version()?, OLDEST_DRIVER)?;
    cust::init(CudaFlags::empty()).check()?;
    let count = Device::num_devices().check()?;
    if ordinal >= count as usize {
        return Err(unavailable(ordinal, format!("the number of GPUs is {count}")));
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

/// The shared memory of a multiprocessor.
pub(super) fn shared_bytes(device: Device) -> Result<usize> {
    Ok(device.get_attribute(DeviceAttribute::MaxSharedMemoryPerMultiprocessor).check()? as usize)
}

/// Graphs capture such launches from CUDA 12.3.
pub(super) fn can_chain(device: Device) -> Result<bool> {
    let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor).check()?;
    Ok(major >= 9 && is_sm_80(device)? && driver_version()? >= (12, 3))
}
