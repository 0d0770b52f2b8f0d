//! From Python's values to an operation's parameters, and a compiler's symbolic integers as lengths.

use crate::errors;
use inbounds::foreign::{Arithmetic, Length, Parameters, Symbol, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// A `torch.SymInt`.
struct Symbolic(Py<PyAny>);

pub fn to_length(value: &Bound<PyAny>) -> Length {
    if !value.is_instance_of::<PyInt>() {
        return Length::Symbolic(Arc::new(Symbolic(value.clone().unbind())));
    }
    // One that does not fit is past every limit, and so is this.
    Length::Known(value.extract().unwrap_or(i64::MAX).into())
}

pub fn to_python<'py>(py: Python<'py>, length: &Length) -> PyResult<Bound<'py, PyAny>> {
    match length {
        &Length::Known(value) => Ok(match i64::try_from(value) {
            Ok(short) => short.into_pyobject(py)?.into_any(),
            Err(_) => value.into_pyobject(py)?.into_any(),
        }),
        Length::Symbolic(symbol) => {
            let own = (&**symbol as &dyn Any).downcast_ref::<Symbolic>();
            Ok(own.expect("every symbol comes from here").0.bind(py).clone())
        }
    }
}

/// An exception, as from a length that depends on data, is raised once the rule has ended.
fn evaluate<T: Default>(
    [left, right]: [&Length; 2],
    formula: impl for<'py> FnOnce(Bound<'py, PyAny>, Bound<'py, PyAny>) -> PyResult<T>,
) -> T {
    let value = Python::attach(|py| formula(to_python(py, left)?, to_python(py, right)?));
    value.map_err(errors::set_aside).unwrap_or_default()
}

impl Symbol for Symbolic {
    fn compute(&self, arithmetic: Arithmetic, operands: [&Length; 2]) -> Length {
        let result = evaluate(operands, |left, right| {
            let is_known = left.is_instance_of::<PyInt>();
            Ok(Some(to_length(&match arithmetic {
                Arithmetic::Add => left.add(right),
                Arithmetic::Subtract => left.sub(right),
                Arithmetic::Multiply => left.mul(right),
                Arithmetic::Divide => left.floor_div(right),
                Arithmetic::Minimum if is_known => right.call_method1("__sym_min__", (left,)),
                Arithmetic::Minimum => left.call_method1("__sym_min__", (right,)),
            }?)))
        });
        result.unwrap_or(Length::Known(0))
    }

    fn are_equal(&self, operands: [&Length; 2]) -> bool {
        evaluate(operands, |left, right| left.eq(right))
    }
}

impl fmt::Display for Symbolic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn to_value<'a>(value: &'a Bound<PyAny>) -> PyResult<Value<'a>> {
    Ok(if let Ok(flag) = value.cast_exact::<PyBool>() {
        Value::Flag(flag.is_true())
    } else if value.is_exact_instance_of::<PyTuple>() {
        Value::Pair(value.extract::<(i64, i64)>()?.into())
    } else if let Ok(list) = value.cast::<PyList>() {
        Value::List(list.iter().map(|item| to_length(&item)).collect())
    } else if value.is_exact_instance_of::<PyFloat>() {
        Value::Float(value.extract()?)
    } else if let Ok(text) = value.cast::<PyString>() {
        Value::Text(text.to_str()?)
    } else {
        Value::Integer(to_length(value))
    })
}

pub fn with_parameters<T>(
    given: &Bound<PyDict>,
    read: impl FnOnce(&Parameters) -> inbounds::Result<T>,
) -> PyResult<T> {
    let (items, mut named) = (given.iter().collect::<Vec<_>>(), Vec::with_capacity(given.len()));
    for (name, value) in &items {
        named.push((name.cast::<PyString>()?.to_str()?, to_value(value)?));
    }
    errors::raised(read(&Parameters(named)))
}
