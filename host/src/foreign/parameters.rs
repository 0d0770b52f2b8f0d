//! An operation's arguments other than its arrays, by name.

use crate::array::Length;
use crate::common::{Error, Result};

/// One argument.
#[allow(missing_docs)]
pub enum Value<'a> {
    Flag(bool),
    Integer(Length),
    Float(f64),
    /// For rows and for columns.
    Pair([i64; 2]),
    List(Vec<Length>),
    Text(&'a str),
}

/// The arguments of one call.
pub struct Parameters<'a>(pub Vec<(&'a str, Value<'a>)>);

macro_rules! getters {
    ($($method:ident -> $type:ty: $pattern:pat => $value:expr;)*) => {$(
        pub(crate) fn $method(&self, name: &'static str) -> Result<$type> {
            match self.find(name) {
                Some($pattern) => Ok($value),
                _ => Err(Error::invalid(name, concat!("must be given as ", stringify!($method)))),
            }
        }
    )*};
}

impl<'a> Parameters<'a> {
    fn find(&self, name: &str) -> Option<&Value<'a>> {
        self.0.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    getters! {
        flag -> bool: Value::Flag(flag) => *flag;
        length -> Length: Value::Integer(length) => length.clone();
        integer -> i128: Value::Integer(Length::Known(integer)) => *integer;
        float -> f64: Value::Float(float) => *float;
        pair -> [i64; 2]: Value::Pair(pair) => *pair;
        list -> Vec<Length>: Value::List(list) => list.clone();
        text -> &'a str: Value::Text(text) => *text;
    }

    /// The value of the choice that the text names.
    pub(crate) fn choice<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<T> {
        let given = self.text(name)?;
        choices.iter().find(|(own, _)| *own == given).map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(own, _)| *own).collect();
            Error::invalid(name, format!("is '{given}', but must be one of {}", names.join(", ")))
        })
    }
}
