//! The kernel and the tiles for a pass of the correlation layer.

use crate::launch::block_count;
use crate::ops::divisor;
use crate::{CostVolume, Result};
use inbounds_kernels::ops::cost_volume::{
    Layer, PATCH, TILE_COLUMNS, Tiling, backward, forward, general,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    General,
    Scalars(Tiling),
    Quads(Tiling),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Forward,
    /// The gradient of either input.
    Backward,
}

#[derive(Debug)]
pub(super) struct CostVolumePlan {
    pub layer: Layer,
    pub variant: Variant,
    pub blocks: usize,
}

/// The tiled kernels do about this many products in the time of one of the general kernel, so they
/// lose where they pad the work by more.
const TILED_ADVANTAGE: f64 = 16.0;

impl CostVolumePlan {
    /// `has_aligned_quads` says that every array of the pass allows 16-byte accesses.
    pub fn new(
        pass: Pass,
        shape: [usize; 4],
        parameters: &CostVolume,
        has_aligned_quads: bool,
    ) -> Result<Self> {
        let volume = parameters.output_shape(shape)?;
        let layer = parameters.for_kernel();
        let ([batch, channels, height, width], [_, rows, columns, out_height, out_width]) =
            (shape, volume);
        let (results, image, tile_rows) = match pass {
            Pass::Forward => {
                (volume.iter().product::<usize>(), [out_height, out_width], forward::TILE_ROWS)
            }
            Pass::Backward => (shape.iter().product(), [height, width], backward::TILE_ROWS),
        };

        let steps = parameters.step;
        let tiles_along =
            |axis: usize, tile: usize| steps[axis] * image[axis].div_ceil(steps[axis] * tile);
        let tiles = [tiles_along(0, tile_rows), tiles_along(1, TILE_COLUMNS)];
        let patches = [rows, columns].map(|len| len.div_ceil(PATCH));
        let padded = (tiles[0] * tile_rows) as f64
            * (tiles[1] * TILE_COLUMNS) as f64
            * (patches[1] * PATCH) as f64;
        let is_tiled = results > 0
            && [parameters.kernel_size, parameters.stride] == [[1; 2]; 2]
            && padded <= TILED_ADVANTAGE * image[0] as f64 * image[1] as f64 * columns as f64;
        if !is_tiled {
            let blocks = block_count(&[results.div_ceil(general::THREADS)])?;
            return Ok(Self { layer, variant: Variant::General, blocks });
        }

        let lead = layer.x.first.rem_euclid(4);
        let uses_quads = has_aligned_quads
            && steps[1] == 1
            && layer.x.padding % 4 == 0
            && lead as usize + columns <= PATCH;
        let groups = channels.div_ceil(backward::TILE_CHANNELS);
        let per_tile = if pass == Pass::Forward { patches[0] * patches[1] } else { groups };
        let blocks = block_count(&[batch, tiles[0], tiles[1], per_tile])?;
        let divisors =
            |pair: [usize; 2]| -> Result<_> { Ok([divisor(pair[0])?, divisor(pair[1])?]) };
        let tiling = Tiling {
            tiles: divisors(tiles)?,
            steps: divisors(steps)?,
            patches: divisors(patches)?,
            channel_groups: divisor(groups)?,
            lead: if uses_quads { lead } else { 0 },
        };
        let variant = if uses_quads { Variant::Quads(tiling) } else { Variant::Scalars(tiling) };
        Ok(Self { layer, variant, blocks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_follows_the_parameters() {
        for pass in [Pass::Forward, Pass::Backward] {
            let variant = |layer, aligned| {
                CostVolumePlan::new(pass, [2, 8, 48, 64], &layer, aligned).unwrap().variant
            };
            let window = CostVolume::new([9, 9]);
            assert!(matches!(variant(window, true), Variant::Quads(Tiling { lead: 0, .. })));
            assert!(matches!(
                variant(CostVolume::new([7, 7]), true),
                Variant::Quads(Tiling { lead: 1, .. })
            ));
            assert!(matches!(variant(window, false), Variant::Scalars(_)));
            assert!(matches!(
                variant(CostVolume::new([21, 21]).step([2, 2]), true),
                Variant::Scalars(_)
            ));
            assert_eq!(variant(window.stride([2, 1]), true), Variant::General);
            assert_eq!(variant(window.kernel_size([1, 3]), true), Variant::General);
            assert_eq!(variant(window.step([100, 100]), true), Variant::General);
        }
    }
}
