//! From a number to the bytes of a plain parameter.

use super::argument::{Argument, each_item, wrong_value};
use crate::common::Result;
use bytemuck::bytes_of;
use inbounds_kernels::tuning::Divisor;
use inbounds_kernels::{Complex, bf16, f16};
use std::any::type_name;

/// Appends the `bytes` of a value of the type that Rust calls `name`. Any bytes are valid for it, so only
/// their number bears on safety, and the caller checks that.
pub(super) fn push_value(
    name: &str,
    bytes: usize,
    given: &Argument,
    to: &mut Vec<u8>,
) -> Result<()> {
    macro_rules! integers {
        ($($type:ident)*) => {$(
            if name == stringify!($type) {
                let &Argument::Integer(number) = given else { return Err(given.must_be("an integer")) };
                let range = || format!("is {number}, but must lie between {} and {}", $type::MIN, $type::MAX);
                to.extend($type::try_from(number).map_err(|_| wrong_value(range()))?.to_ne_bytes());
                return Ok(());
            }
        )*};
    }
    macro_rules! floats {
        ($($type:ident: $round:expr),*) => {$(
            if name == type_name::<$type>() {
                let exact = real(given)?;
                let rounded = $round(exact);
                ensure_kept(exact, rounded.into(), stringify!($type))?;
                to.extend(rounded.to_ne_bytes());
                return Ok(());
            }
        )*};
    }
    floats!(f32: |x| x as f32, f64: f64::from, f16: f16::from_f64, bf16: bf16::from_f64);
    integers!(usize u32 i32 u64 i64 isize u8 i8 u16 i16 u128 i128);

    if [type_name::<Complex<f32>>(), type_name::<Complex<f64>>()].contains(&name) {
        let number =
            if let &Argument::Complex(number) = given { number } else { real(given)?.into() };
        let part = if bytes == 8 { "f32" } else { "f64" };
        [number.re, number.im]
            .iter()
            .try_for_each(|&x| push_value(part, bytes / 2, &Argument::Float(x), to))
    } else if name == type_name::<Divisor>() {
        let &Argument::Integer(number) = given else { return Err(given.must_be("an integer")) };
        let divisor = number.try_into().ok().and_then(Divisor::new);
        let range = || wrong_value(format!("is {number}, but must lie between 1 and {}", i32::MAX));
        to.extend(bytes_of(&divisor.ok_or_else(range)?));
        Ok(())
    } else if let Some((part, len)) = parts_of_array(name) {
        let items = given.items()?;
        if items.len() != len {
            return Err(wrong_value(format!("has {} items, but must have {len}", items.len())));
        }
        each_item(items, |item| push_value(part, bytes / len, item, to))
    } else {
        let wanted =
            format!("the {bytes} bytes of a `{}`", name.rsplit("::").next().unwrap_or(name));
        let Argument::Bytes(raw) = given else { return Err(given.must_be(&wanted)) };
        if raw.len() != bytes {
            return Err(wrong_value(format!("has {} bytes, but must be {wanted}", raw.len())));
        }
        to.extend(raw);
        Ok(())
    }
}

fn real(given: &Argument) -> Result<f64> {
    match *given {
        Argument::Float(number) => Ok(number),
        Argument::Integer(number) => Ok(number as f64),
        _ => Err(given.must_be("a number")),
    }
}

/// A float is rounded as a literal is, but not to zero or infinity.
fn ensure_kept(exact: f64, rounded: f64, name: &str) -> Result<()> {
    if rounded.is_infinite() != exact.is_infinite() || (rounded == 0.0) != (exact == 0.0) {
        return Err(wrong_value(format!("is {exact:e}, which {name} cannot represent")));
    }
    Ok(())
}

/// From a name such as `[f32; 3]`.
fn parts_of_array(name: &str) -> Option<(&str, usize)> {
    let (part, len) = name.strip_prefix('[')?.strip_suffix(']')?.rsplit_once("; ")?;
    Some((part, len.parse().ok()?))
}
