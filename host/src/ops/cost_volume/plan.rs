//! The kernel and the tiles for a pass of the correlation layer.

use crate::launch::block_count;
use crate::layout::Layout;
use crate::ops::divisor;
use crate::{CostVolume, Float, Result};
use inbounds_kernels::ops::cost_volume::Layer;
use inbounds_kernels::ops::cost_volume::general::{self, Split};

/// Threads that keep a large GPU busy. It is no device's own figure, so all sum in the same order.
const FULL_CHIP: usize = 1 << 17;

pub struct Plan {
    pub layer: Layer,
    pub split: Split,
    pub blocks: usize,
}

pub(super) struct Problem {
    image: Layout<4>,
    volume: [usize; 5],
    layer: Layer,
}

impl Problem {
    pub fn new<T: Float>(image: Layout<4>, volume: [usize; 5], layer: &CostVolume) -> Result<Self> {
        Ok(Self { image, volume, layer: layer.for_kernel::<T>(image.shape[1])? })
    }

    pub fn forward(&self) -> Result<Plan> {
        let [batch, rows, columns, height, width] = self.volume;
        let owners = batch * rows * columns.div_ceil(general::OWN_COLUMNS) * height * width;
        let [_, channels, _, _] = self.image.shape;
        let is_channels_last = self.image.strides[1].abs() < self.image.strides[3].abs();
        // Long sums are sliced in any case, so that a warp reads side by side in either layout.
        self.general(owners, (channels / 16).min(8), channels / 4, is_channels_last, 1)
    }

    pub fn backward(&self, sides: usize) -> Result<Plan> {
        let [batch, channels, height, width] = self.image.shape;
        let owners = batch * channels.div_ceil(general::OWN_CHANNELS) * height * width;
        self.general(owners, 1, self.volume[1] * self.volume[2], false, sides)
    }

    fn general(
        &self,
        owners: usize,
        least: usize,
        most: usize,
        is_slice_fastest: bool,
        sides: usize,
    ) -> Result<Plan> {
        let slice_bits = (FULL_CHIP / owners.max(1)).min(most).max(least).clamp(1, 32).ilog2();
        let split = Split {
            slice_bits,
            is_slice_fastest: is_slice_fastest.into(),
            strides: [
                divisor(self.layer.y.stride as usize)?,
                divisor(self.layer.x.stride as usize)?,
            ],
            columns: divisor(self.volume[2])?,
        };
        let blocks = block_count(&[owners.div_ceil(general::THREADS >> slice_bits), sides])?;
        Ok(Plan { layer: self.layer, split, blocks })
    }
}
