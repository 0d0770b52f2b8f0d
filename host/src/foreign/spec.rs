//! An array without its memory, and the checks that every operation makes of one.

use super::dtype::Dtype;
use crate::array::Length;
use crate::common::{Error, Result};
use std::borrow::Cow;
use std::fmt;

/// What the rules for dtypes and shapes see of an array.
#[derive(Clone)]
pub struct Spec {
    /// What errors call it.
    pub name: &'static str,
    /// `None` for one that no operation takes.
    pub dtype: Option<Dtype>,
    /// The dtype as its framework prints it.
    pub label: Cow<'static, str>,
    /// The length of each axis.
    pub shape: Vec<Length>,
    /// Whether the second of four axes is the closest in memory. Else an output is row-major.
    pub is_channels_last: bool,
}

/// Prints lengths as Python prints a tuple.
pub(crate) struct Shown<'a>(pub &'a [Length]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths: Vec<_> = self.0.iter().map(Length::to_string).collect();
        write!(f, "({}{})", lengths.join(", "), if lengths.len() == 1 { "," } else { "" })
    }
}

/// The lengths, unless one is symbolic. Limits are then checked when the real call is made.
pub(crate) fn known(shape: &[Length]) -> Option<Vec<usize>> {
    shape.iter().map(Length::size).collect()
}

impl Spec {
    /// A row-major array.
    pub fn new(name: &'static str, dtype: Dtype, shape: Vec<Length>) -> Self {
        Self {
            name,
            dtype: Some(dtype),
            label: dtype.name().into(),
            shape,
            is_channels_last: false,
        }
    }

    /// The number of elements, as an estimate of work. A symbolic length counts as one.
    pub fn elements(&self) -> f64 {
        self.shape.iter().map(|len| len.size().unwrap_or(1) as f64).product()
    }

    /// Its dtype, if `is_taken`. The error ends in `expected`.
    pub(crate) fn dtype_that(&self, is_taken: fn(Dtype) -> bool, expected: &str) -> Result<Dtype> {
        self.dtype.filter(|&dtype| is_taken(dtype)).ok_or_else(|| self.wrong_dtype(expected))
    }

    pub(crate) fn wrong_dtype(&self, expected: &str) -> Error {
        let problem = format!("is {}, but {expected}", self.label);
        Error::WrongDtype { argument: self.name, problem }
    }

    pub(crate) fn wrong_shape(&self, problem: impl fmt::Display) -> Error {
        Error::invalid(self.name, format!("has shape {}, {problem}", Shown(&self.shape)))
    }

    pub(crate) fn ensure_dtype_of(&self, other: &Self) -> Result<()> {
        if self.dtype == other.dtype {
            return Ok(());
        }
        Err(self.wrong_dtype(&format!("`{}` is {}", other.name, other.label)))
    }

    /// Fails unless it has `shape`, which is that of `basis`.
    pub fn ensure_shape(&self, basis: &str, shape: &[Length]) -> Result<()> {
        if self.shape == shape {
            return Ok(());
        }
        Err(self.wrong_shape(format_args!("but {basis} has shape {}", Shown(shape))))
    }
}
