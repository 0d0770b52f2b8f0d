//! A launch's arguments, and the checks of an array against its parameter.

use crate::common::{Error, Result};
use crate::foreign::{Dtype, Operand};
use inbounds_kernels::abi::ArrayForm;
use inbounds_kernels::{Complex, Quad, Storable, bf16, f16};

/// An argument, or a part of one.
#[allow(missing_docs)]
pub enum Argument {
    Flag(bool),
    Integer(i128),
    Float(f64),
    Complex(Complex<f64>),
    Bytes(Vec<u8>),
    /// Such as the name of a dtype, for a generic parameter.
    Text(String),
    Array(Operand),
    /// Rows, records, a record's fields in order, or the parts of a value.
    Items(Vec<Argument>),
}

impl Argument {
    pub(super) fn must_be(&self, wanted: &str) -> Error {
        let given = match self {
            Self::Flag(_) => "a bool",
            Self::Integer(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Complex(_) => "a complex number",
            Self::Bytes(_) => "bytes",
            Self::Text(_) => "a string",
            Self::Array(_) => "an array",
            Self::Items(_) => "a sequence",
        };
        wrong_type(format!("is {given}, but must be {wanted}"))
    }

    pub(super) fn array(&self) -> Result<&Operand> {
        if let Self::Array(array) = self { Ok(array) } else { Err(self.must_be("an array")) }
    }

    pub(super) fn items(&self) -> Result<&[Self]> {
        if let Self::Items(items) = self { Ok(items) } else { Err(self.must_be("a sequence")) }
    }
}

/// An error that [`within`] has yet to name.
pub(super) fn wrong_type(problem: String) -> Error {
    Error::Mismatch { argument: String::new(), problem, is_of_type: true }
}

/// As above.
pub(super) fn wrong_value(problem: String) -> Error {
    Error::Mismatch { argument: String::new(), problem, is_of_type: false }
}

/// Puts `place`, such as a parameter's name or `[3]`, in front of what an error names.
pub(super) fn within(place: impl std::fmt::Display) -> impl FnOnce(Error) -> Error {
    move |mut error| {
        if let Error::Mismatch { argument, .. } = &mut error {
            *argument = format!("{place}{argument}");
        }
        error
    }
}

/// Calls `visit` for each item, and names the one that it refuses.
pub(super) fn each_item<'a>(
    items: &'a [Argument],
    mut visit: impl FnMut(&'a Argument) -> Result<()>,
) -> Result<()> {
    items
        .iter()
        .enumerate()
        .try_for_each(|(i, item)| visit(item).map_err(within(format_args!("[{i}]"))))
}

/// The dtype of the element with this tag, and whether it is a `Quad`, which is a last axis of four.
pub(super) fn element_of(tag: u64) -> Option<(Dtype, bool)> {
    macro_rules! table {
        ($($dtype:ident: $type:ty),*; $($of_quad:ident: $lane:ty),*) => {
            match tag {
                $(<$type>::TAG => Some((Dtype::$dtype, false)),)*
                $(<Quad<$lane>>::TAG => Some((Dtype::$of_quad, true)),)*
                _ => None,
            }
        };
    }
    table!(
        Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64,
        F16: f16, Bf16: bf16, F32: f32, F64: f64, C32: Complex<f32>, C64: Complex<f64>;
        F16: f16, Bf16: bf16, F32: f32, U32: u32, I32: i32
    )
}

fn rank_of(form: ArrayForm) -> usize {
    form.rank + usize::from(element_of(form.element).is_some_and(|(_, is_quad)| is_quad))
}

fn has_dtype(array: &Operand, form: ArrayForm) -> bool {
    element_of(form.element).is_some_and(|(dtype, _)| dtype == array.dtype)
}

/// Whether it has the dtype and the rank.
pub(super) fn fits(array: &Operand, form: ArrayForm) -> bool {
    has_dtype(array, form) && array.shape.len() == rank_of(form)
}

/// The error for an array that [`fits`] none of `forms`.
pub(super) fn misfit(array: &Operand, forms: &[ArrayForm]) -> Error {
    let ranks = forms.iter().filter(|&&form| has_dtype(array, form)).map(|&form| rank_of(form));
    let ranks = either(ranks);
    if ranks.is_empty() {
        let dtypes =
            either(forms.iter().filter_map(|form| Some(element_of(form.element)?.0.name())));
        return wrong_type(format!("is {}, but must be {dtypes}", array.dtype.name()));
    }
    let shape = crate::foreign::Shown(&array.spec().shape).to_string();
    wrong_value(format!("has shape {shape}, but must have rank {ranks}"))
}

/// Such as "1, 2 or 3", with each choice once.
pub(super) fn either(choices: impl Iterator<Item = impl ToString>) -> String {
    let mut all = Vec::new();
    for choice in choices.map(|choice| choice.to_string()) {
        if !all.contains(&choice) {
            all.push(choice);
        }
    }
    let last = all.pop().unwrap_or_default();
    if all.is_empty() { last } else { format!("{} or {last}", all.join(", ")) }
}
