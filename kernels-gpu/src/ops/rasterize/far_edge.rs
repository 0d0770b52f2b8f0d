//! Exact coverage for any finite vertices.
//!
//! An edge's function is a sum of six products of two `f32`, each of which is exact in `f64`. Where
//! rounding leaves the sum's sign in doubt, it is added up again with no error at all, as in
//! Shewchuk's "Adaptive Precision Floating-Point Arithmetic and Fast Robust Geometric Predicates".

use super::Scene;
use super::triangle::Bounds;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use inbounds_kernels::prelude::*;

type Point = [f32; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FarEdge {
    pub from: Point,
    pub to: Point,
}

#[inline_all]
impl FarEdge {
    /// Positive on the inside, and zero exactly on the edge's line.
    pub fn side(self, point: Point) -> f64 {
        let Self { from, to } = self;
        let times = |one: f32, other: f32| f64::from(one) * f64::from(other);
        sign_of_sum([
            times(from[0], to[1]),
            times(-from[1], to[0]),
            times(to[0], point[1]),
            times(-to[1], point[0]),
            times(point[0], from[1]),
            times(-point[1], from[0]),
        ])
    }

    fn is_left(self) -> bool {
        self.from[1] > self.to[1]
    }

    fn covers(self, [column, row]: [i32; 2], scene: Scene) -> bool {
        let is_top = (self.from[1] == self.to[1]) & (self.to[0] > self.from[0]);
        let side = self.side([column as f32, row as f32]);
        (side > 0.0) | (side == 0.0) & (self.is_left() | is_top | (scene.has_open_edges == 0))
    }

    /// Whether it covers any sample within `bounds`.
    pub fn reaches(self, Bounds { first, last }: Bounds, scene: Scene) -> bool {
        let column = if self.is_left() { last[0] } else { first[0] };
        self.covers([column, if self.to[0] > self.from[0] { last[1] } else { first[1] }], scene)
    }

    /// The part of `columns` that it covers in `row`, by bisection.
    pub fn clip(self, columns: Range<i32>, row: i32, scene: Scene) -> Range<i32> {
        let (mut low, mut high) = (columns.start, columns.end);
        while low < high {
            let middle = (low + high) >> 1;
            if self.covers([middle, row], scene) == self.is_left() {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        if self.is_left() { low..columns.end } else { columns.start..low }
    }
}

/// A number with the sign of the exact sum.
#[inline(always)]
fn sign_of_sum(mut terms: [f64; 6]) -> f64 {
    let (mut sum, mut size) = (0.0, 0.0);
    for i in 0..6 {
        (sum, size) = (sum + terms[i], size + terms[i].abs());
    }
    // Five additions, each wrong by at most half an epsilon.
    if sum.abs() > 4.0 * f64::EPSILON * size {
        return sum;
    }
    // The terms so far keep their sum, rise in size and share no bit, so the last that is not zero decides.
    macro_rules! merge {
        ($($next:literal: $($earlier:literal)*;)*) => {$($(
            [terms[$next], terms[$earlier]] = sum_and_error(terms[$next], terms[$earlier]);
        )*)*};
    }
    merge!(1: 0; 2: 0 1; 3: 0 1 2; 4: 0 1 2 3; 5: 0 1 2 3 4;);
    let mut largest = 0.0;
    for i in 0..6 {
        largest = if terms[i] == 0.0 { largest } else { terms[i] };
    }
    largest
}

#[inline(always)]
fn sum_and_error(one: f64, other: f64) -> [f64; 2] {
    let sum = one + other;
    let taken = sum - one;
    [sum, (one - (sum - taken)) + (other - taken)]
}
