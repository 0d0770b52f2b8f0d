//! Transforms of 16 points in a thread's registers, and the roots of unity between them.

use super::super::number::{RealSum, Sum};
use core::f64::consts::{FRAC_1_SQRT_2, TAU};
use inbounds_kernels::prelude::*;

/// Points of a thread.
pub const RADIX: usize = 16;
/// Stages of two-point butterflies in a transform of [`RADIX`] points.
pub const STAGES: u32 = RADIX.ilog2();

pub(super) type Points<R> = [Complex<R>; RADIX];

/// The cosine and sine of a sixteenth of a turn.
const SIXTEENTH: [f64; 2] = [0.923_879_532_511_286_7, 0.382_683_432_365_089_8];

/// `(-1)^(n / 2) / n!`: the series of the cosine at even `n`, and of the sine at odd `n`.
const SERIES: [f64; 18] = {
    let (mut terms, mut factorial, mut n) = ([1.0; 18], 1u64, 1);
    while n < terms.len() {
        factorial *= n as u64;
        terms[n] = if n / 2 % 2 == 0 { 1.0 } else { -1.0 } / factorial as f64;
        n += 1;
    }
    terms
};

#[inline(always)]
pub(super) fn times<R: RealSum>(a: Complex<R>, b: Complex<R>) -> Complex<R> {
    Complex::new((a.re * b.re).plus_product(-a.im, b.im), (a.re * b.im).plus_product(a.im, b.re))
}

/// `exp(-2 pi i phase / 2^32)`, to the last bit or so. The GPU's own sine is ten times coarser.
#[inline(always)]
pub fn root<R: RealSum>(phase: u32) -> Complex<R> {
    let quadrant = phase.wrapping_add(1 << 29) >> 30;
    let offset = phase.wrapping_sub(quadrant << 30) as i32;
    let angle = R::from_integer(offset) * R::nearest(TAU / (1u64 << 32) as f64);
    // Within an eighth of a turn, the next term is below half a unit in the last place.
    let (square, terms) = (angle * angle, if size_of::<R>() == 4 { 11 } else { SERIES.len() });
    let mut sums = [R::zeroed(); 2];
    for n in (2..terms).rev() {
        let term = R::nearest(SERIES[n]);
        sums[n % 2] = if n + 2 < terms { term.plus_product(sums[n % 2], square) } else { term };
    }
    let cosine = R::nearest(1.0).plus_product(sums[0], square);
    let sine = angle.plus_product(sums[1], square * angle);
    let (re, im) = if quadrant.is_multiple_of(2) { (cosine, -sine) } else { (-sine, -cosine) };
    if quadrant < 2 { Complex::new(re, im) } else { Complex::new(-re, -im) }
}

/// `point * exp(-2 pi i sixteenths / 16)` for less than half a turn, or with the opposite angle.
#[inline(always)]
fn turned<R: RealSum>(point: Complex<R>, sixteenths: usize, is_inverse: bool) -> Complex<R> {
    let [cosine, sine] = match sixteenths % 4 {
        1 => SIXTEENTH,
        2 => [FRAC_1_SQRT_2; 2],
        _ => [SIXTEENTH[1], SIXTEENTH[0]],
    };
    let root = Complex::new(R::nearest(cosine), R::nearest(-sine)).conjugate_if(is_inverse);
    let point = if sixteenths.is_multiple_of(4) { point } else { times(point, root) };
    match (sixteenths >= 4, is_inverse) {
        (false, _) => point,
        (true, false) => Complex::new(point.im, -point.re),
        (true, true) => Complex::new(-point.im, point.re),
    }
}

#[inline(always)]
fn sum_and_difference<R: RealSum>(a: Complex<R>, b: Complex<R>) -> (Complex<R>, Complex<R>) {
    (a.plus(b), Complex::new(a.re - b.re, a.im - b.im))
}

/// Transforms each run of `2^stages` points, which leaves it in bit-reversed order.
#[inline(always)]
pub(super) fn forward<R: RealSum>(points: &mut Points<R>, stages: u32) {
    for stage in (0..STAGES).rev() {
        if stage < stages {
            let distance = 1 << stage;
            for pair in 0..RADIX / 2 {
                let (place, low) = (pair % distance, 2 * pair - pair % distance);
                let (sum, difference) = sum_and_difference(points[low], points[low + distance]);
                points[low] = sum;
                points[low + distance] = turned(difference, place * RADIX / 2 / distance, false);
            }
        }
    }
}

/// Undoes [`forward`], but for a factor of `2^stages`.
#[inline(always)]
pub(super) fn inverse<R: RealSum>(points: &mut Points<R>, stages: u32) {
    for stage in 0..STAGES {
        if stage < stages {
            let distance = 1 << stage;
            for pair in 0..RADIX / 2 {
                let (place, low) = (pair % distance, 2 * pair - pair % distance);
                let high = turned(points[low + distance], place * RADIX / 2 / distance, true);
                (points[low], points[low + distance]) = sum_and_difference(points[low], high);
            }
        }
    }
}

/// Turns point `n` of a transform of `L` points by `n / L` of a right angle, or back. These are the points
/// `2^log2_pitch` apart from `index`.
///
/// A term that wraps around is then multiplied by `i`, which takes it from the real parts to the imaginary
/// ones. So they act as the two halves of one real segment of `2 L` samples.
#[inline_all]
pub fn twist<R: RealSum>(points: &mut Points<R>, [index, log2_pitch]: [u32; 2], is_inverse: bool) {
    let first = root::<R>(index << (30 - STAGES - log2_pitch));
    for place in 0..RADIX {
        let factor = times(first, root((place as u32) << (30 - STAGES)));
        points[place] = times(points[place], factor.conjugate_if(!is_inverse));
    }
}

/// The first pass of a longer transform, on the points `2^log2_pitch` apart from `index`. What is left
/// are transforms of `2^log2_pitch` adjacent points.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub index: u32,
    pub log2_pitch: u32,
    pub stages: u32,
}

#[inline_all]
impl Column {
    pub fn forward<R: RealSum>(self, points: &mut Points<R>) {
        forward(points, self.stages);
        self.twiddle(points, false);
    }

    pub fn inverse<R: RealSum>(self, points: &mut Points<R>) {
        self.twiddle(points, true);
        inverse(points, self.stages);
    }

    /// Each factor is a product of at most four exact roots: one for each bit of its place.
    fn twiddle<R: RealSum>(self, points: &mut Points<R>, is_inverse: bool) {
        let mut factors = *points;
        for place in 1..RADIX {
            let bit = place.ilog2();
            factors[place] = if place.is_power_of_two() {
                let phase = self.index << (31 - bit - self.log2_pitch);
                root(if bit < self.stages { phase } else { 0 })
            } else {
                times(factors[1 << bit], factors[place - (1 << bit)])
            };
            points[place] = times(points[place], factors[place].conjugate_if(is_inverse));
        }
    }
}
