//! Element types, as values.

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Dtype {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
}

/// `DLDataTypeCode` of dlpack.h.
const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const BOOL: u8 = 6;

/// In the order of the variants: NumPy's name, DLPack's code, and the bytes.
const TABLE: [(Dtype, &str, u8, usize); 15] = [
    (Dtype::Bool, "bool", BOOL, 1),
    (Dtype::I8, "int8", INT, 1),
    (Dtype::I16, "int16", INT, 2),
    (Dtype::I32, "int32", INT, 4),
    (Dtype::I64, "int64", INT, 8),
    (Dtype::U8, "uint8", UINT, 1),
    (Dtype::U16, "uint16", UINT, 2),
    (Dtype::U32, "uint32", UINT, 4),
    (Dtype::U64, "uint64", UINT, 8),
    (Dtype::F16, "float16", FLOAT, 2),
    (Dtype::Bf16, "bfloat16", BFLOAT, 2),
    (Dtype::F32, "float32", FLOAT, 4),
    (Dtype::F64, "float64", FLOAT, 8),
    (Dtype::C32, "complex64", COMPLEX, 8),
    (Dtype::C64, "complex128", COMPLEX, 16),
];

impl Dtype {
    /// From NumPy's name.
    pub fn named(name: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// From DLPack's type code and a size.
    pub fn from_code(code: u8, bytes: usize) -> Option<Self> {
        TABLE.iter().find(|row| (row.2, row.3) == (code, bytes)).map(|row| row.0)
    }

    /// From the letter of NumPy's array interface and a size.
    pub fn from_letter(letter: char, bytes: usize) -> Option<Self> {
        let codes = [('i', INT), ('u', UINT), ('f', FLOAT), ('c', COMPLEX), ('b', BOOL)];
        Self::from_code(codes.iter().find(|code| code.0 == letter)?.1, bytes)
    }

    /// NumPy's name.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// Of one element.
    pub fn bytes(self) -> usize {
        TABLE[self as usize].3
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(TABLE[self as usize].2, INT | UINT)
    }

    pub(crate) fn is_complex(self) -> bool {
        TABLE[self as usize].2 == COMPLEX
    }
}

/// The instance of a generic function for a dtype. The operation's `outputs` has refused all others.
macro_rules! for_dtype {
    ($function:ident, $dtype:expr, $($($variant:ident)|+ => $element:ty),+ $(,)?) => {
        match $dtype {
            $($($crate::foreign::Dtype::$variant)|+ => $function::<$element>,)+
            other => unreachable!("{other:?} was not refused"),
        }
    };
}
pub(crate) use for_dtype;
