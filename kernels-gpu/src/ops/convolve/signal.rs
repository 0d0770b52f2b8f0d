//! A row of a signal, and what lies beyond its ends.

use super::number::{Stored, Sum};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::from_fn;

/// What lies beyond the ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rule(u32);

#[allow(missing_docs, reason = "the others are those of the host's `Boundary`")]
impl Rule {
    /// Nothing: such terms are left out, even where the tap is not finite.
    pub const ABSENT: Self = Self(0);
    pub const CONSTANT: Self = Self(1);
    pub const NEAREST: Self = Self(2);
    pub const WRAP: Self = Self(3);
    pub const REFLECT: Self = Self(4);
    pub const MIRROR: Self = Self(5);

    /// The one of `len` samples that stands at `index`. The rule is one that repeats samples.
    #[inline(always)]
    pub fn source(self, index: i64, len: i64) -> i64 {
        if self == Self::NEAREST || len < 2 {
            return if index < 0 { 0 } else { index.min(len - 1) };
        }
        // Counting from the middle of the first sample, a reflection turns half a sample before it.
        let lead = i64::from(self == Self::REFLECT);
        let period = if self == Self::WRAP { len } else { 2 * (len - 1 + lead) };
        let near =
            if index < 0 { index + period } else { index - period * i64::from(index >= period) };
        let phase = if (0..period).contains(&near) { near } else { index.rem_euclid(period) };
        if phase < len { phase } else { period - lead - phase }
    }

    /// Like [`source`](Self::source), for any rule. `None` where no sample stands at `index`.
    #[inline(always)]
    pub fn find(self, index: i64, len: i64) -> Option<i64> {
        if (0..len).contains(&index) {
            return Some(index);
        }
        if (self == Self::ABSENT) | (self == Self::CONSTANT) {
            None
        } else {
            Some(self.source(index, len))
        }
    }
}

/// How a kernel reads the signal.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Extension {
    /// How far before the first sample the first output's window starts.
    pub pad: i64,
    /// What lies beyond the ends.
    pub rule: Rule,
    /// Zero or one.
    pub is_conjugated: u32,
}

/// A row, indexed from the start of the first output's window.
#[derive(Clone, Copy)]
pub struct Signal<'k, T> {
    /// The samples.
    pub line: Input<'k, T, 1>,
    /// Where they lie, and what lies around them.
    pub extension: Extension,
    /// For [`Rule::CONSTANT`].
    pub fill: T,
}

#[inline_all]
impl<'k, T: Stored> Signal<'k, T> {
    /// Taps, with nothing around them.
    pub fn plain(line: Input<'k, T, 1>, is_conjugated: u32) -> Self {
        let extension = Extension { pad: 0, rule: Rule::ABSENT, is_conjugated };
        Self { line, extension, fill: T::zeroed() }
    }

    /// The value of a sample of the line.
    pub fn value(self, sample: T) -> T::Sum {
        sample.to_sum().conjugate_if(self.extension.is_conjugated != 0)
    }

    /// Zero beyond the ends, whatever the rule. It has no branch.
    pub fn inside(self, index: i64) -> T::Sum {
        self.value(self.line.read_or_zero(index - self.extension.pad))
    }

    /// The `COUNT` samples `step` apart from `first`, unless one lies beyond an end.
    pub fn try_inside<const COUNT: usize>(self, first: i64, step: u32) -> Option<[T::Sum; COUNT]> {
        let samples = self.line.try_stepped::<COUNT>(first - self.extension.pad, step)?;
        Some(from_fn(|i| self.value(samples.read(i))))
    }

    /// Whether the positions from `first` to `last` reach beyond an end.
    pub fn overhangs(self, first: i64, last: i64) -> bool {
        (first < self.extension.pad) | (last - self.extension.pad >= self.line.len() as i64)
    }

    /// Whether `inside` is wrong for any of the positions from `first` to `last`.
    pub fn is_extended(self, first: i64, last: i64) -> bool {
        (self.extension.rule != Rule::ABSENT) & self.overhangs(first, last)
    }

    /// The value at `index`, by the rule.
    pub fn get(self, index: i64) -> T::Sum {
        let (rule, mut at) = (self.extension.rule, index - self.extension.pad);
        if self.is_extended(index, index) {
            if rule == Rule::CONSTANT {
                return self.value(self.fill);
            }
            at = rule.source(at, self.line.len() as i64);
        }
        self.value(self.line.read_or_zero(at))
    }

    /// Those of `taps` that are terms of `output`.
    pub fn terms(self, output: i64, taps: Range<i64>) -> Range<i64> {
        if self.extension.rule != Rule::ABSENT {
            return taps;
        }
        let first = self.extension.pad - output;
        taps.start.max(first)..taps.end.min(first + self.line.len() as i64)
    }

    /// The part of `output` that comes from `taps`, term by term.
    pub fn slow_sum(self, filter: Self, output: i64, taps: Range<i64>) -> T::Sum {
        let mut sum = T::Sum::zeroed();
        for tap in self.terms(output, taps) {
            sum = sum.plus_product(self.get(output + tap), filter.inside(tap));
            if sum.is_all_nan() {
                break;
            }
        }
        sum
    }
}
