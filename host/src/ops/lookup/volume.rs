//! The volume lookup.

use super::launches::gradient_of_coords;
use super::settings::{Lookup, ensure_within_limits};
use crate::array::{Array, Replaced, View, ViewMut};
use crate::common::{Result, block_count, ensure_shape};
use crate::runtime::Stream;
use inbounds_kernels::Float;
use inbounds_kernels::ops::lookup::{Sampling, volume as kernels};

impl Lookup {
    pub(super) fn ensure_takes_volume(&self, shape: &[usize]) -> Result<()> {
        ensure_within_limits("volume", shape)?;
        self.ensure_halves(&shape[2..3], || format!("a volume of {} disparities", shape[2]))
    }

    /// That of the result.
    pub(super) fn shape_from_volume(
        &self,
        volume: [usize; 5],
        disp: [usize; 4],
    ) -> Result<[usize; 4]> {
        let [batch, groups, _, height, width] = volume;
        self.ensure_takes_volume(&volume)?;
        ensure_shape(("disp", disp), ("one disparity for each pixel", [batch, 1, height, width]))?;
        Ok([batch, groups * self.channels(), height, width])
    }
}

/// With `each` for every group and run of pixels.
fn blocks([batch, groups, _, height, width]: [usize; 5], each: usize) -> Result<usize> {
    block_count(&[batch, groups, (height * width).div_ceil(kernels::THREADS), each])
}

impl Stream {
    /// IGEV's lookup in a stored `volume` of shape `[N, G, D, H, W]`, whose levels halve D as a [`Lookup`]'s
    /// do. `disp` has shape `[N, 1, H, W]`. With `K = 2 * radius + 1`, channel `(level * G + g) * K + i` of the
    /// result is group `g` at `disp / 2^level + i - radius`.
    pub fn volume_lookup<'a, T: Float>(
        &self,
        volume: impl Into<View<'a, T, 5>>,
        disp: impl Into<View<'a, T::Wide, 4>>,
        levels: usize,
        radius: usize,
    ) -> Result<Array<T::Wide, 4>> {
        let (volume, disp, lookup) = (volume.into(), disp.into(), Lookup::rows(levels, radius));
        let mut out = self.unwritten(lookup.shape_from_volume(volume.shape(), disp.shape())?)?;
        self.volume_lookup_into(volume, disp, levels, radius, &mut out)?;
        Ok(out)
    }

    /// [`volume_lookup`](Self::volume_lookup) into a given array.
    pub fn volume_lookup_into<'a, T: Float>(
        &self,
        volume: impl Into<View<'a, T, 5>>,
        disp: impl Into<View<'a, T::Wide, 4>>,
        levels: usize,
        radius: usize,
        out: impl Into<ViewMut<'a, T::Wide, 4>>,
    ) -> Result<()> {
        let (volume, disp, out, lookup) =
            (volume.into(), disp.into(), out.into(), Lookup::rows(levels, radius));
        let shape = lookup.shape_from_volume(volume.shape(), disp.shape())?;
        ensure_shape(("out", out.shape()), ("the result", shape))?;
        self.sample_volume(volume, disp, out, levels, lookup.sampling(1))
    }

    /// The gradients of a [`volume_lookup`](Self::volume_lookup), given `upstream`, the gradient of its result.
    /// One with no array is not computed. They repeat bit for bit.
    pub fn volume_lookup_backward_into<'a, T: Float>(
        &self,
        volume: impl Into<View<'a, T, 5>>,
        disp: impl Into<View<'a, T::Wide, 4>>,
        upstream: impl Into<View<'a, T::Wide, 4>>,
        (levels, radius): (usize, usize),
        gradient_volume: Option<ViewMut<'a, T, 5>>,
        gradient_disp: Option<ViewMut<'a, T::Wide, 4>>,
    ) -> Result<()> {
        let (volume, disp, upstream) = (volume.into(), disp.into(), upstream.into());
        let (lookup, shape) = (Lookup::rows(levels, radius), volume.shape());
        ensure_shape(
            ("upstream", upstream.shape()),
            ("the result", lookup.shape_from_volume(shape, disp.shape())?),
        )?;
        if let Some(gradient) = &gradient_disp {
            ensure_shape(("gradient_disp", gradient.shape()), ("`disp`", disp.shape()))?;
        }
        if let Some(gradient) = gradient_volume {
            ensure_shape(("gradient_volume", gradient.shape()), ("`volume`", shape))?;
            self.spread_over_volume(upstream, disp, gradient, &lookup, false)?;
        }
        gradient_disp.map_or(Ok(()), |gradient| {
            gradient_of_coords(self, upstream, gradient, |slope, out| {
                self.sample_volume(
                    volume,
                    disp,
                    out,
                    levels,
                    Sampling { slope, ..lookup.sampling(1) },
                )
            })
        })
    }

    /// The gradient of the volume, which replaces the contents of `gradient` unless it `is_added` to them.
    pub(super) fn spread_over_volume<T: Float>(
        &self,
        upstream: View<T::Wide, 4>,
        disp: View<T::Wide, 4>,
        gradient: ViewMut<T, 5>,
        lookup: &Lookup,
        is_added: bool,
    ) -> Result<()> {
        let blocks = blocks(gradient.shape(), gradient.shape()[2].div_ceil(kernels::RUN))?;
        let (levels, radius) = (lookup.levels as u32, lookup.radius as i32);
        let arguments = (upstream, disp, Replaced(gradient), levels, radius, is_added);
        self.launch(kernels::gradient_of_volume::<T>, blocks, arguments)
    }

    fn sample_volume<T: Float>(
        &self,
        volume: View<T, 5>,
        disp: View<T::Wide, 4>,
        out: ViewMut<T::Wide, 4>,
        levels: usize,
        sampling: Sampling,
    ) -> Result<()> {
        let arguments = (volume, disp, out, levels as u32, sampling);
        self.launch(kernels::look_up_volume::<T>, blocks(volume.shape(), levels)?, arguments)
    }
}
