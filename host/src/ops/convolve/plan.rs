//! The lengths of a convolution, and the kernel for it.

use crate::launch::block_count;
use crate::ops::divisor;
use crate::{Error, Result};
use inbounds_kernels::ops::convolve::{
    LARGE_TILE, MAX_LEAD, MAX_SHORT_TAPS, MEDIUM_TILE, SMALL_TILE,
};
use inbounds_kernels::ops::divisor::Divisor;

/// Which outputs of a convolution to keep, as in `scipy.signal`. With a signal of N samples and a
/// filter of M taps, they are:
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// All N + M - 1 to which a sample contributes.
    Full,
    /// The middle N.
    Same,
    /// The |N - M| + 1 where the shorter lies wholly within the longer.
    Valid,
}

pub(crate) fn ensure_has_taps(taps: usize) -> Result<()> {
    if taps == 0 {
        Err(Error::invalid("filter", "is empty, but needs at least one tap"))
    } else {
        Ok(())
    }
}

impl Mode {
    /// The number of outputs. An empty signal has none, and an empty filter is an error.
    pub fn output_len(self, samples: usize, taps: usize) -> Result<usize> {
        ensure_has_taps(taps)?;
        match self {
            _ if samples == 0 => Ok(0),
            Self::Same => Ok(samples),
            Self::Valid => Ok(samples.abs_diff(taps) + 1),
            Self::Full => samples.checked_add(taps - 1).ok_or_else(|| Error::TooLarge {
                what: format!("the full convolution of {samples} samples with {taps} taps"),
                limit: usize::MAX as u64,
            }),
        }
    }

    /// The zeros before the signal.
    pub(crate) fn pad(self, samples: usize, taps: usize) -> u64 {
        let pad = match self {
            Self::Full => taps - 1,
            Self::Same => taps / 2,
            Self::Valid => taps.saturating_sub(samples),
        };
        pad as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    Small,
    Medium,
    Large,
    Long,
}

/// About two blocks for each multiprocessor of a large GPU. Fewer leave some of them idle.
const BLOCKS_TO_FILL_A_CHIP: usize = 256;
/// From here on arithmetic matters more than memory, and the larger tile wastes less of it.
const LARGE_FROM_TAPS: usize = 24;

#[derive(Debug, PartialEq)]
pub(super) struct ConvolvePlan {
    pub variant: Variant,
    pub tiles_per_row: Divisor,
    pub blocks: usize,
}

impl ConvolvePlan {
    pub fn new(rows: usize, output_len: usize, taps: usize) -> Result<Self> {
        let tiles = |tile: usize| rows.saturating_mul(output_len.div_ceil(tile));
        // A tile suits rows whose last tile adds less than a quarter to the work.
        let suits = |tile: usize| output_len.next_multiple_of(tile) - output_len < output_len / 4;
        let (variant, tile) = if taps > MAX_SHORT_TAPS {
            (Variant::Long, MEDIUM_TILE)
        } else if taps >= LARGE_FROM_TAPS
            && suits(LARGE_TILE)
            && tiles(LARGE_TILE) >= 4 * BLOCKS_TO_FILL_A_CHIP
        {
            (Variant::Large, LARGE_TILE)
        } else if suits(MEDIUM_TILE) && tiles(MEDIUM_TILE) >= BLOCKS_TO_FILL_A_CHIP {
            (Variant::Medium, MEDIUM_TILE)
        } else {
            (Variant::Small, SMALL_TILE)
        };
        let per_row = if output_len == 0 { 0 } else { (output_len + MAX_LEAD).div_ceil(tile) };
        Ok(Self {
            variant,
            tiles_per_row: divisor(per_row)?,
            blocks: block_count(&[rows, per_row])?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tile_follows_the_work() {
        let variant = |rows, len, taps| ConvolvePlan::new(rows, len, taps).unwrap().variant;
        assert_eq!(variant(1, 1 << 18, 100), Variant::Small);
        assert_eq!(variant(1 << 20, 100, 100), Variant::Small);
        assert_eq!(variant(1, 1 << 26, 16), Variant::Medium);
        assert_eq!(variant(1, 1 << 26, 100), Variant::Large);
        assert_eq!(variant(1, 10, MAX_SHORT_TAPS + 1), Variant::Long);
    }

    #[test]
    fn too_many_blocks_are_refused() {
        assert!(matches!(ConvolvePlan::new(1 << 31, 1, 3), Err(Error::TooLarge { .. })));
        assert!(matches!(Mode::Full.output_len(usize::MAX, 2), Err(Error::TooLarge { .. })));
    }
}
