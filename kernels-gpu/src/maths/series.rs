//! Taylor series, and their sums.

use super::Real;

/// More than any function needs.
const TERMS: usize = 24;

/// The table whose term `n` is `$term`.
macro_rules! table {
    (|$n:ident| $term:expr) => {{
        let (mut terms, mut $n) = ([0.0; TERMS], 0);
        while $n < TERMS {
            terms[$n] = $term;
            $n += 1;
        }
        terms
    }};
}

const fn factorial(n: usize) -> f64 {
    if n == 0 { 1.0 } else { n as f64 * factorial(n - 1) }
}

const fn power(base: f64, n: usize) -> f64 {
    if n == 0 { 1.0 } else { base * power(base, n - 1) }
}

/// Of `exp(x)`, in `x`.
pub const EXP: [f64; TERMS] = table!(|n| 1.0 / factorial(n));
/// Of `exp2(x)`, in `x`.
pub const EXP2: [f64; TERMS] = table!(|n| power(core::f64::consts::LN_2, n) / factorial(n));
/// Of `sin(x) / x`, in `x * x`.
pub const SIN: [f64; TERMS] = table!(|n| power(-1.0, n) / factorial(2 * n + 1));
/// Of `cos(x)`, in `x * x`.
pub const COS: [f64; TERMS] = table!(|n| power(-1.0, n) / factorial(2 * n));
/// Of `atan(x) / x`, in `x * x`.
pub const ATAN: [f64; TERMS] = table!(|n| power(-1.0, n) / (2 * n + 1) as f64);
/// Of `2 * atanh(x) / x`, in `x * x`.
pub const TWICE_ATANH: [f64; TERMS] = table!(|n| 2.0 / (2 * n + 1) as f64);
/// Of `erf(x) / x - 1`, in `x * x`.
pub const ERF: [f64; TERMS] = table!(|n| match n {
    0 => 0.128_379_167_095_512_57,
    _ => ATAN[n] / factorial(n) * core::f64::consts::FRAC_2_SQRT_PI,
});

/// `terms[0] + terms[1] * x + ..`
#[inline(always)]
pub fn polynomial<R: Real>(x: R, terms: &[f64]) -> R {
    let mut sum = R::nearest(terms[terms.len() - 1]);
    for n in (0..terms.len() - 1).rev() {
        sum = sum.mul_add(x, R::nearest(terms[n]));
    }
    sum
}

/// The [`polynomial`] of a series' terms from `first`, up to an end for `f32` or one for `f64`.
#[inline(always)]
pub fn sum<R: Real>(x: R, series: &[f64; TERMS], first: usize, ends: [usize; 2]) -> R {
    polynomial(x, &series[first..ends[usize::from(!R::IS_F32)]])
}
