//! Devices and streams.

use crate::Auto;
use inbounds::{Counters, Device, Error, Result, Stream};
use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::time::Duration;

fn device() {
    implements!(Device => Auto + Copy + Debug + Display + Eq + FromStr<Err = Error>);
    let _: fn() -> Result<Device> = Device::from_env;
    let _: [fn() -> Device; _] = [Device::cpu, Device::checking_cpu];
    let _: fn(usize) -> Result<Device> = Device::cuda;
    let _: fn(Device) -> String = Device::name;
    let _: fn(Device) -> bool = Device::is_gpu;
    let _: fn(Device) -> Result<usize> = Device::memory_in_use;
    let _: fn(Device) -> Result<Stream> = Device::stream;
}

fn stream<Work: FnOnce() -> Result<()>>() {
    implements!(Stream => Auto + Debug);
    let _: fn(&Stream) -> Device = Stream::device;
    let _: fn(&Stream) -> Result<()> = Stream::wait;
    let _: fn(&Stream, Work) -> Result<Duration> = Stream::time;
    let _: fn(&Stream) -> Counters = Stream::counters;
}

fn counters(counters: Counters) -> [u64; 3] {
    implements!(Counters => Auto + Copy + Debug + Eq);
    [counters.launches, counters.allocations, counters.copies]
}
