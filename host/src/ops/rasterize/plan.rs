//! The sizes of a rasterisation's launches and temporary arrays.

use inbounds_kernels::ops::rasterize::bins::Bins;
use inbounds_kernels::ops::rasterize::claim::MARK_PITCH;
use inbounds_kernels::ops::rasterize::{TILE, dense, sparse};

pub fn hook(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// The kernel that draws onto the canvas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Painter {
    DenseFew,
    DenseMany,
    /// With this many triangles a block.
    Sparse(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    /// Across and down.
    pub tiles: [usize; 2],
    pub bins: Bins,
    /// The views of one round of launches, which share the temporary arrays with the next round's.
    pub views_at_once: usize,
    pub group_shift: u32,
    /// Whether a launch claims the tiles to clear. Otherwise the whole canvas is cleared.
    pub has_claims: bool,
    pub painter: Painter,
}

impl Plan {
    /// No side of `images` is empty.
    pub fn new([views, height, width]: [usize; 3], vertices: usize, triangles: usize) -> Self {
        let tiles = [width.div_ceil(TILE), height.div_ceil(TILE)];
        let bins = Bins::new([width as i32, height as i32]);
        let words = bins.words() as usize + MARK_PITCH * tiles[0] * tiles[1];
        let view_bytes = 16 * (vertices + triangles) + 4 * words + 8 * height * width;
        let fitting = ((hook("ROUND", 256) << 20) / view_bytes).clamp(1, views);
        let group_shift = fitting.ilog2().min(hook("GROUP", 4) as u32);
        let rounds = views.div_ceil(fitting);
        let views_at_once = views.div_ceil(rounds).next_multiple_of(1 << group_shift).min(views);
        let (pixels, triangles) = (views_at_once * height * width, views_at_once * triangles);
        let painter = if pixels > hook("DENSE", 6) * triangles {
            Painter::Sparse(
                (triangles / hook("BLOCKS", 512))
                    .clamp(1 << group_shift, super::run::sparse_most()),
            )
        } else if triangles < hook("FEW", 1024) * dense::MANY || group_shift < 2 {
            Painter::DenseFew
        } else {
            Painter::DenseMany
        };
        Self {
            tiles,
            bins,
            views_at_once,
            group_shift,
            has_claims: matches!(painter, Painter::Sparse(_))
                && hook("CLAIM", (pixels > (1 << 20) + 8 * triangles).into()) != 0,
            painter,
        }
    }
}
