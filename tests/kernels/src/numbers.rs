//! Every function, operator and cast, each chosen by its number.

use crate::THREADS;
use inbounds_kernels::prelude::*;

/// Declares a function that evaluates one of the expressions, and the list of their texts.
macro_rules! numbered {
    ($texts:ident, fn $name:ident$(<$T:ident>)?($x:ident, $y:ident): $type:ty {
        $(let $local:pat = $value:expr;)*
        => $($expression:expr),* $(,)?
    }) => {
        pub const $texts: &[&str] = &[$(stringify!($expression)),*];

        #[inline(always)]
        pub fn $name$(<$T: Real>)?(number: u32, $x: $type, $y: $type) -> $type {
            $(let $local = $value;)*
            let mut numbers = 0..;
            $(if numbers.next() == Some(number) {
                return $expression;
            })*
            panic!("no such expression")
        }
    };
}

numbered!(FUNCTIONS, fn function<T>(x, y): T {
    => x.sqrt(), x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(), x.fract(), x.recip(),
    x.mul_add(y, x), x.div_euclid(y), x.rem_euclid(y), x.cbrt(), x.hypot(y), x.powi(-7), x.powf(y),
    x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.ln_1p(), x.log2(), x.log10(), x.log(y),
    x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(y),
    x.sinh(), x.cosh(), x.tanh(), x.asinh(), x.acosh(), x.atanh(), x.erf(),
    x.fast_exp(), x.fast_ln(), x.fast_sin(), x.fast_cos(), x.fast_recip(), x.fast_sqrt(),
});

#[kernel(for T in [f32, f64])]
pub fn evaluate<T: Real>(
    block: &mut Block<THREADS>,
    number: u32,
    x: Input<T, 1>,
    y: Input<T, 1>,
    results: Output<T, 1>,
) {
    block.phase(|thread| {
        let i = thread.global_index();
        results.write(thread, i, function(number, x.read(i), y.read(i)));
    });
}

/// Rust leaves the bits of a NaN open.
fn bits(value: impl Into<f64>) -> u64 {
    Some(value.into()).filter(|value| !value.is_nan()).map_or(u64::MAX, f64::to_bits)
}

fn folded(value: u128) -> u64 {
    value as u64 ^ ((value >> 64) as u64).rotate_left(7)
}

numbered!(OPERATIONS, fn operation(x, y): u64 {
    let (c, d) = (f64::from_bits(x), f64::from_bits(y));
    let (a, b) = (c as f32, d as f32);
    let (wide, other) = (u128::from(x) << 61 ^ u128::from(y), u128::from(y) << (x % 64));
    => bits(a + b), bits(a - b), bits(a * b), bits(a / b), bits(a * b + a), bits(1.0 / a), bits(-a),
    bits(c + d), bits(c - d), bits(c * d), bits(c / d), bits(c * d + c), bits(1.0 / c), bits(-c),
    bits(a % b), bits(a % core::f32::consts::TAU), bits(a % 1.0), bits(a % -1.0), bits(a % 2.0),
    bits(a % 0.5), bits(3.0 % a), bits(-a % b), bits(a % -b), bits(a * b % 1.0), bits(a % b % 0.1),
    bits(c % d), bits(c % 360.0), bits(c % 1.0), bits(c % 0.25), bits(-(c % d)),
    bits(a.min(b) + 0.0), bits(a.max(b) + 0.0), bits(a.clamp(-1.0, 1.0)), bits(a.signum()),
    bits(c.min(d) + 0.0), bits(c.max(d) + 0.0), bits(c.abs()), bits(c.to_degrees()),
    u64::from(a < b), u64::from(a != b), u64::from(c >= d), c.total_cmp(&d) as u64,
    u64::from(a.is_normal()), u64::from(c.is_infinite()), u64::from(a.is_subnormal()),
    a as u8 as u64, a as i8 as u64, a as u16 as u64, a as i16 as u64, a as u32 as u64,
    a as i32 as u64, a as u64, a as i64 as u64,
    c as u8 as u64, c as i16 as u64, c as u32 as u64, c as i32 as u64, c as u64, c as i64 as u64,
    bits(a as i32 as f32), bits(a - a as i32 as f32), bits(c as u64 as f64), bits(a as u8 as f32),
    bits(x as f32), bits(x as i64 as f32), bits(x as u32 as f32), bits(x as i32 as f32),
    bits(x as f64), bits(x as i64 as f64), bits(wide as f32), bits(wide as f64),
    bits(-(wide as i128) as f64), bits(f16::narrow(a).widen()), bits(bf16::narrow(a).widen()),
    x / (y | 1), x % (y | 1), (x as i64).wrapping_div(y as i64 | 1) as u64,
    (x as i32).wrapping_rem(y as i32 | 1) as u64, (x as i8).wrapping_div(y as i8 | 1) as u64,
    (x as i32).wrapping_rem_euclid(y as i32 | 1) as u64, x.wrapping_shl(y as u32),
    (x as i16).wrapping_shr(y as u32) as u64, x.rotate_left(y as u32), x.reverse_bits(),
    (x as u8).rotate_right(y as u32).into(), x.swap_bytes(), x.leading_zeros().into(),
    (x as u16).trailing_zeros().into(), x.count_ones().into(), x.saturating_mul(y),
    (x as i32).saturating_sub(y as i32) as u64, (x as i64).checked_mul(y as i64).unwrap_or(1) as u64,
    folded(wide.wrapping_mul(other)), folded(wide / (other | 1)), folded(wide % (other | 1)),
    folded((wide as i128).wrapping_neg().wrapping_div(other as i128 | 1) as u128),
    folded(wide.wrapping_shr(y as u32)),
});

#[kernel]
pub fn operate(
    block: &mut Block<THREADS>,
    number: u32,
    x: Input<u64, 1>,
    y: Input<u64, 1>,
    results: Output<u64, 1>,
) {
    block.phase(|thread| {
        let i = thread.global_index();
        results.write(thread, i, operation(number, x.read(i), y.read(i)));
    });
}
