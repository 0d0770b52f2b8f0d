//! The sizes of a rasterisation's launches and temporary arrays.

use inbounds_kernels::ops::rasterize::bins::Bins;
use inbounds_kernels::ops::rasterize::claim::MARK_PITCH;
use inbounds_kernels::ops::rasterize::{STRIP, TILE};

pub fn hook(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    /// Across and down.
    pub tiles: [usize; 2],
    /// The strips of one view's canvas, and the keys of each.
    pub canvas: [usize; 2],
    pub bins: Bins,
    /// The views of one round of launches, which share the temporary arrays with the next round's.
    pub views_at_once: usize,
    pub group_shift: u32,
    /// Whether a launch claims the tiles to clear. Otherwise the whole canvas is cleared.
    pub has_claims: bool,
    /// The triangles, of all views, that a block draws.
    pub triangles_a_block: usize,
    /// The most samples that one thread tests.
    pub most_samples: i32,
}

impl Plan {
    /// No side of `images` is empty.
    pub fn new([views, height, width]: [usize; 3], vertices: usize, triangles: usize) -> Self {
        let tiles = [width.div_ceil(TILE), height.div_ceil(TILE)];
        let canvas = [height.div_ceil(STRIP), width * STRIP];
        let bins = Bins::new([width as i32, height as i32]);
        let words = bins.words() as usize + MARK_PITCH * tiles[0] * tiles[1];
        let view_bytes = 16 * (vertices + triangles) + 4 * words + 8 * canvas[0] * canvas[1];
        let fitting = ((hook("ROUND", 256) << 20) / view_bytes).clamp(1, views);
        let group_shift = fitting.ilog2().min(hook("GROUP", 3) as u32);
        let rounds = views.div_ceil(fitting);
        let views_at_once = views.div_ceil(rounds).next_multiple_of(1 << group_shift).min(views);
        let (pixels, triangles) = (views_at_once * height * width, views_at_once * triangles);
        let is_dense = pixels <= 8 * triangles;
        let most = if is_dense { super::run::draw_threads() } else { hook("MOST", 128) };
        Self {
            tiles,
            canvas,
            bins,
            views_at_once,
            group_shift,
            has_claims: hook("CLAIM", (pixels > (1 << 20) + 8 * triangles).into()) != 0,
            triangles_a_block: (triangles / hook("BLOCKS", 512)).clamp(1 << group_shift, most),
            most_samples: hook("SAMPLES", if is_dense { 32 } else { 4 }) as i32,
        }
    }
}
