//! The element types of the caller's arrays.

use inbounds::{Complex, Element, bf16, f16};

/// A signed integer stands as the unsigned one with its bits, as their sums are the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Dtype {
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
    U8,
    U16,
    U32,
    U64,
}

/// `DLDataTypeCode` of dlpack.h.
const DL_INT: u8 = 0;
const DL_UINT: u8 = 1;
const DL_FLOAT: u8 = 2;
const DL_BFLOAT: u8 = 4;
const DL_COMPLEX: u8 = 5;

impl Dtype {
    pub fn from_dlpack(type_code: u8, bits: u8, lanes: u16) -> Option<Self> {
        Some(match (type_code, bits, lanes) {
            (DL_FLOAT, 16, 1) => Self::F16,
            (DL_BFLOAT, 16, 1) => Self::Bf16,
            (DL_FLOAT, 32, 1) => Self::F32,
            (DL_FLOAT, 64, 1) => Self::F64,
            (DL_COMPLEX, 64, 1) => Self::C32,
            (DL_COMPLEX, 128, 1) => Self::C64,
            (DL_INT | DL_UINT, 8, 1) => Self::U8,
            (DL_INT | DL_UINT, 16, 1) => Self::U16,
            (DL_INT | DL_UINT, 32, 1) => Self::U32,
            (DL_INT | DL_UINT, 64, 1) => Self::U64,
            _ => return None,
        })
    }

    pub fn from_numpy(typestr: &str) -> Option<Self> {
        let (letter, bytes) = typestr.strip_prefix(['<', '|'])?.split_at_checked(1)?;
        let type_code = match letter {
            "i" | "u" => DL_UINT,
            "f" => DL_FLOAT,
            "c" => DL_COMPLEX,
            _ => return None,
        };
        Self::from_dlpack(type_code, bytes.parse::<u8>().ok()?.checked_mul(8)?, 1)
    }

    pub fn bytes(self) -> usize {
        for_sample!(size_of, self)()
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub fn is_real_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }
}

/// The Rust type of a dtype.
pub trait Typed: Element {
    const DTYPE: Dtype;
}

macro_rules! typed {
    ($($element:ty: $dtype:ident),*) => {
        $(impl Typed for $element {
            const DTYPE: Dtype = Dtype::$dtype;
        })*
    };
}

typed!(f16: F16, bf16: Bf16, f32: F32, f64: F64, Complex<f32>: C32, Complex<f64>: C64);
typed!(u8: U8, u16: U16, u32: U32, u64: U64, i8: U8, i16: U16, i32: U32, i64: U64);

/// The instance of a generic function for a real float. Any other dtype gets that of `f32`, which then
/// refuses its arrays.
macro_rules! for_float {
    ($function:ident, $dtype:expr) => {
        match $dtype {
            $crate::dtype::Dtype::F16 => $function::<inbounds::f16>,
            $crate::dtype::Dtype::Bf16 => $function::<inbounds::bf16>,
            $crate::dtype::Dtype::F64 => $function::<f64>,
            _ => $function::<f32>,
        }
    };
}

/// The instance of a generic function for any dtype.
macro_rules! for_sample {
    ($function:ident, $dtype:expr) => {
        match $dtype {
            $crate::dtype::Dtype::C32 => $function::<inbounds::Complex<f32>>,
            $crate::dtype::Dtype::C64 => $function::<inbounds::Complex<f64>>,
            $crate::dtype::Dtype::U8 => $function::<u8>,
            $crate::dtype::Dtype::U16 => $function::<u16>,
            $crate::dtype::Dtype::U32 => $function::<u32>,
            $crate::dtype::Dtype::U64 => $function::<u64>,
            float => $crate::dtype::for_float!($function, float),
        }
    };
}
pub(crate) use {for_float, for_sample};
