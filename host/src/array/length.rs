//! The numbers that a shape rule computes with, so that one rule also serves a tracing compiler.

use std::any::Any;
use std::fmt;
use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

/// A length or a position. Comparing a symbolic one ties the compiled program to the answer.
#[derive(Clone)]
pub enum Length {
    /// Wide enough that no rule overflows.
    Known(i128),
    /// It stands for many values.
    #[cfg_attr(not(feature = "foreign"), expect(dead_code))]
    Symbolic(Arc<dyn Symbol>),
}

/// What a [`Symbol`] must compute.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    /// Rounding down.
    Divide,
    Minimum,
}

/// A compiler's variable. It is one of the two operands of each method.
pub trait Symbol: Any + fmt::Display + Send + Sync {
    /// The result of `arithmetic`.
    fn compute(&self, arithmetic: Arithmetic, operands: [&Length; 2]) -> Length;
    /// Whether the two are equal.
    fn are_equal(&self, operands: [&Length; 2]) -> bool;
}

impl Length {
    /// The value, unless it is symbolic.
    pub fn known(&self) -> Option<i128> {
        if let Self::Known(value) = self { Some(*value) } else { None }
    }

    /// A known length of an array.
    pub fn size(&self) -> Option<usize> {
        self.known()?.try_into().ok()
    }

    pub(crate) fn min(self, other: Self) -> Self {
        self.compute(Arithmetic::Minimum, &other)
    }

    #[inline]
    fn compute(&self, arithmetic: Arithmetic, other: &Self) -> Self {
        match (self, other) {
            (&Self::Known(left), &Self::Known(right)) => Self::Known(match arithmetic {
                Arithmetic::Add => left + right,
                Arithmetic::Subtract => left - right,
                Arithmetic::Multiply => left.saturating_mul(right).min(1 << 100),
                Arithmetic::Divide => left.div_euclid(right),
                Arithmetic::Minimum => left.min(right),
            }),
            (Self::Symbolic(symbol), _) | (_, Self::Symbolic(symbol)) => {
                symbol.compute(arithmetic, [self, other])
            }
        }
    }
}

impl PartialEq for Length {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Known(left), Self::Known(right)) => left == right,
            (Self::Symbolic(symbol), _) | (_, Self::Symbolic(symbol)) => {
                symbol.are_equal([self, other])
            }
        }
    }
}

impl From<usize> for Length {
    fn from(len: usize) -> Self {
        Self::Known(len as i128)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $arithmetic:ident),*) => {$(
        impl<Other: Into<Length>> $operator<Other> for Length {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.compute(Arithmetic::$arithmetic, &other.into())
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(value) => value.fmt(f),
            Self::Symbolic(symbol) => symbol.fmt(f),
        }
    }
}
