//! `Error` and `Result`.

use crate::Auto;
use inbounds::{Device, Error, Result};
use std::fmt::{Debug, Display};

fn error<T, E>() {
    implements!(Error => Auto + Clone + Debug + Display + PartialEq + std::error::Error + 'static);
    let _: fn(&Error) -> bool = Error::is_fatal;
    let _: fn(Result<T>) -> std::result::Result<T, Error> = |result| result;
    let _: fn(Result<T, E>) -> std::result::Result<T, E> = |result| result;
    let _: [Error; _] = [Error::Forked, Error::Exiting];
}

macro_rules! variants {
    ($($variant:ident { $($field:ident: $type:ty),+ })+) => {
        fn variants(error: Error) {
            match error {
                $(Error::$variant { $($field,)+ .. } => { $(let _: $type = $field;)+ })+
                _ => {}
            }
        }
    };
}

variants! {
    InvalidArgument { argument: &'static str, problem: String }
    ShapeMismatch {
        argument: &'static str, shape: Vec<usize>, basis: &'static str, expected: Vec<usize>
    }
    WrongDevice { argument: &'static str, found: Device, expected: Device }
    Overlap { written: &'static str, other: &'static str }
    TooLarge { what: String, limit: u64 }
    OutOfMemory { bytes: usize, device: Device }
    OutOfBounds {
        kernel: &'static str, array: String, axis: usize, index: i64, len: usize,
        block: u32, thread: u32
    }
    VertexOutOfRange { triangle: usize, index: i128, vertices: usize }
    NotAVertexIndex { triangle: usize, index: f64 }
    KernelPanic { kernel: &'static str, message: Option<String>, block: u32, thread: u32 }
    DataRace {
        kernel: &'static str, array: String, block: u32, thread: u32,
        other_block: u32, other_thread: u32
    }
    UnwrittenRead { kernel: &'static str, array: String, block: u32, thread: u32 }
    StalePtx { kernel: &'static str }
    DeviceUnavailable { ordinal: usize, reason: String }
    Driver { call: &'static str, code: u32, description: String, log: String, fatal: bool }
}
