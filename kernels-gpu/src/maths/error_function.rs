//! The error function.

use super::Real;
use super::format::by_type;
use super::series::{self, ERF, polynomial};

/// Chebyshev fits of `erfc(x) * exp(x * x)` in `2 / (2 + x) - 1/2`, from `x` = 1 to 4 and to 6. Beyond,
/// `erf` rounds to 1.
const TAIL_OF_F32: &[f64] =
    &[0.255_395_676, 0.854_371_98, 0.966_632_8, 0.631_746_4, 0.059_717_9, -0.217_956, -0.053_63];
const TAIL_OF_F64: &[f64] = &[
    0.255_395_676_310_505_7,
    0.854_371_694_827_917,
    0.966_632_776_969_950_5,
    0.631_828_648_125_701_5,
    0.059_726_278_426_503_174,
    -0.223_918_775_654_418_4,
    -0.054_217_159_868_258_13,
    0.125_693_070_268_681_15,
    0.011_149_479_321_133_78,
    -0.089_274_763_557_154_5,
    0.028_221_801_222_838_593,
    0.056_608_210_579_277_52,
    -0.058_025_324_827_103_67,
    -0.015_232_429_157_821_66,
    0.067_933_014_970_670_9,
    0.007_301_134_995_856_917,
];

#[inline(always)]
pub fn erf<R: Real>(x: R) -> R {
    if x.abs() < 1.0.into() {
        return series::sum(x * x, &ERF, 0, [11, 18]).mul_add(x, x);
    }
    let near = (x.abs() + 2.0.into()).fast_recip().mul_add(2.0.into(), (-0.5).into());
    let tail = polynomial(near, by_type::<R, _>(TAIL_OF_F32, TAIL_OF_F64));
    (-x * x).exp().mul_add(-tail, 1.0.into()).copysign(x)
}
