//! The element types of the caller's arrays.

use inbounds::{Float, bf16, f16};

#[derive(Clone, Copy, PartialEq)]
pub enum Dtype {
    F16,
    Bf16,
    F32,
    F64,
}

impl Dtype {
    pub fn from_dlpack(type_code: u8, bits: u8, lanes: u16) -> Option<Self> {
        const DL_FLOAT: u8 = 2;
        const DL_BFLOAT: u8 = 4;
        match (type_code, bits, lanes) {
            (DL_FLOAT, 16, 1) => Some(Self::F16),
            (DL_BFLOAT, 16, 1) => Some(Self::Bf16),
            (DL_FLOAT, 32, 1) => Some(Self::F32),
            (DL_FLOAT, 64, 1) => Some(Self::F64),
            _ => None,
        }
    }

    pub fn from_numpy(typestr: &str) -> Option<Self> {
        match typestr {
            "<f2" => Some(Self::F16),
            "<f4" => Some(Self::F32),
            "<f8" => Some(Self::F64),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// The Rust type of a dtype.
pub trait Typed: Float {
    const DTYPE: Dtype;
}

impl Typed for f16 {
    const DTYPE: Dtype = Dtype::F16;
}

impl Typed for bf16 {
    const DTYPE: Dtype = Dtype::Bf16;
}

impl Typed for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Typed for f64 {
    const DTYPE: Dtype = Dtype::F64;
}

/// The instance of a generic function for a dtype.
macro_rules! for_dtype {
    ($function:ident, $dtype:expr) => {
        match $dtype {
            $crate::dtype::Dtype::F16 => $function::<inbounds::f16>,
            $crate::dtype::Dtype::Bf16 => $function::<inbounds::bf16>,
            $crate::dtype::Dtype::F32 => $function::<f32>,
            $crate::dtype::Dtype::F64 => $function::<f64>,
        }
    };
}
pub(crate) use for_dtype;
