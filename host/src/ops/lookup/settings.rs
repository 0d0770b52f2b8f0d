//! A lookup's parameters, its shapes and its limits.

use crate::array::Length;
use crate::common::{Error, Result};
use inbounds_kernels::ops::lookup::{Pyramid, Sampling};

const MOST_LEVELS: usize = 28;
const LARGEST_RADIUS: usize = 1024;
/// Of the pixels of a map, and of each other axis.
const LONGEST: usize = 1 << 27;
/// In elements of a feature map. Its pyramid then has at most 2^30 lines.
const LARGEST_ITEM: usize = 1 << 30;
/// A pyramid's channels are padded to a multiple of this, so that each cell starts on 16 bytes.
const CHANNEL_STEP: usize = 8;

/// What a lookup samples. With `K = 2 * radius + 1`, each pixel of `a` gets `K` samples along each axis
/// of each level of a pyramid of `b`. A sample is the dot product of the two, over the root of the channels.
///
/// Coordinates are in pixels of `b`, with integers at their centres. Samples are interpolated linearly, with
/// zeros outside the map. Each level is the mean of pairs of the one before, without an odd last element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lookup {
    pub(super) levels: usize,
    pub(super) radius: usize,
    pub(super) is_rows: bool,
    scale: Option<f64>,
    pub(super) is_deterministic: bool,
}

impl Lookup {
    /// RAFT's. The coordinates have shape `[N, 2, H, W]`, with x first. Channel `(level * K + i) * K + j` of
    /// the result is the sample at `[x, y] / 2^level + [i, j] - radius`.
    pub fn pyramid(levels: usize, radius: usize) -> Self {
        Self { levels, radius, is_rows: false, scale: None, is_deterministic: false }
    }

    /// RAFT-Stereo's, which halves only the width and stays in each pixel's row. The coordinates have shape
    /// `[N, 1, H, W]`. Channel `level * K + i` of the result is the sample at `x / 2^level + i - radius`.
    pub fn rows(levels: usize, radius: usize) -> Self {
        Self { is_rows: true, ..Self::pyramid(levels, radius) }
    }

    /// Multiplies each dot product by `scale`, instead of dividing it by the root of the channels.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Makes the gradient of `b` repeat bit for bit, as all the other results do. That is slower.
    pub fn deterministic(self, is_deterministic: bool) -> Self {
        Self { is_deterministic, ..self }
    }

    pub(super) fn scale_for(&self, channels: usize) -> f64 {
        self.scale.unwrap_or((channels.max(1) as f64).sqrt().recip())
    }

    /// Of the coordinates.
    pub(super) fn axes(&self) -> usize {
        if self.is_rows { 1 } else { 2 }
    }

    /// Of the result.
    pub(super) fn channels(&self) -> usize {
        self.levels * (2 * self.radius + 1).pow(self.axes() as u32)
    }

    /// The same for `a`, which is not pooled.
    pub(super) fn one_level(&self) -> Self {
        Self { levels: 1, ..*self }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let ranges =
            [("levels", self.levels, 1, MOST_LEVELS), ("radius", self.radius, 0, LARGEST_RADIUS)];
        for (name, value, least, most) in ranges {
            if !(least..=most).contains(&value) {
                let problem = format!("is {value}, but must lie between {least} and {most}");
                return Err(Error::invalid(name, problem));
            }
        }
        match self.scale.filter(|scale| !scale.is_finite()) {
            Some(scale) => Err(Error::invalid("scale", format!("is {scale}, but must be finite"))),
            None => Ok(()),
        }
    }

    /// Fails unless the last level has a cell along each of the `sides`, which `what` describes.
    pub(super) fn ensure_halves(
        &self,
        sides: &[usize],
        what: impl FnOnce() -> String,
    ) -> Result<()> {
        self.validate()?;
        let most = sides.iter().map(|side| side.max(&1).ilog2() as usize + 1).min().unwrap_or(1);
        if self.levels > most {
            let problem = format!("is {}, but {} has room for only {most}", self.levels, what());
            return Err(Error::invalid("levels", problem));
        }
        Ok(())
    }

    /// For the shape of a map that is pooled.
    pub(super) fn ensure_pools(&self, name: &'static str, shape: &[usize]) -> Result<()> {
        ensure_within_limits(name, shape)?;
        if shape[1].next_multiple_of(CHANNEL_STEP) * shape[2] * shape[3] > LARGEST_ITEM {
            let what = format!("one item of `{name}` with shape {shape:?}");
            return Err(Error::TooLarge { what, limit: LARGEST_ITEM as u64 });
        }
        self.ensure_halves(&shape[4 - self.axes()..], || {
            format!("a map of {} x {}", shape[2], shape[3])
        })
    }

    /// The cells of a pyramid, over all its levels.
    pub(super) fn cells(&self, [height, width]: [&Length; 2]) -> Length {
        let level = |index: usize| {
            let rows = if self.is_rows { height.clone() } else { height.clone() / (1 << index) };
            rows * (width.clone() / (1 << index))
        };
        (1..self.levels).fold(level(0), |sum, index| sum + level(index))
    }

    pub(super) fn pyramid_shape(
        &self,
        [batch, channels, height, width]: [&Length; 4],
    ) -> [Length; 3] {
        let padded = (channels.clone() + (CHANNEL_STEP - 1)) / CHANNEL_STEP * CHANNEL_STEP;
        [batch.clone(), self.cells([height, width]), padded]
    }

    /// For sides that are within the limits.
    pub(super) fn pyramid_of(&self, sides: [usize; 2]) -> Pyramid {
        let (levels, vertical) = (self.levels as u32, u32::from(!self.is_rows));
        Pyramid { sides: sides.map(|side| side as i32), levels, vertical }
    }

    pub(super) fn sampling(&self, channels: usize) -> Sampling {
        Sampling { scale: self.scale_for(channels), radius: self.radius as i32, slope: -1 }
    }
}

/// For a shape that ends in a height and a width.
pub(super) fn ensure_within_limits(name: &'static str, shape: &[usize]) -> Result<()> {
    let pixels =
        shape.iter().rev().take(2).fold(1, |pixels: usize, &side| pixels.saturating_mul(side));
    if shape.iter().chain([&pixels]).any(|&len| len > LONGEST) {
        let what = format!("an axis, or the number of pixels, of `{name}` with shape {shape:?}");
        return Err(Error::TooLarge { what, limit: LONGEST as u64 });
    }
    Ok(())
}
