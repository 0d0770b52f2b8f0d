//! The sizes of a rasterisation's launches and temporary arrays.

use inbounds_kernels::ops::rasterize::bins::Bins;

pub fn hook(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    /// Across and down.
    pub tiles: [usize; 2],
    pub bins: Bins,
    /// The views of one round of launches, which share the temporary arrays with the next round's.
    pub views_at_once: usize,
    pub group_shift: u32,
    /// The shape of one view's canvas, which only a dense mesh has.
    pub canvas: Option<[usize; 2]>,
}

impl Plan {
    /// No side of `images` is empty.
    pub fn new([views, height, width]: [usize; 3], vertices: usize, triangles: usize) -> Self {
        let (w, h, threads) = super::run::variant_shape();
        let tiles = [width.div_ceil(w), height.div_ceil(h)];
        let bins = Bins::new(
            tiles.map(|count| count as u32),
            triangles,
            [w.ilog2(), h.ilog2()],
            threads as u32,
            hook("SPARE", 8),
        );
        let is_dense = height * width <= hook("DENSE", 6) * triangles;
        let canvas_bytes = if is_dense { 8 * height * width } else { 0 };
        let view_bytes = 16 * (vertices + triangles) + 4 * bins.heads() + canvas_bytes;
        let fitting = ((hook("ROUND", 256) << 20) / view_bytes).clamp(1, views);
        let group_shift = fitting.ilog2().min(hook("GROUP", 3) as u32);
        let rounds = views.div_ceil(fitting);
        let views_at_once = views.div_ceil(rounds).next_multiple_of(1 << group_shift).min(views);
        Self {
            tiles,
            bins,
            views_at_once,
            group_shift,
            canvas: is_dense.then_some([height, width]),
        }
    }
}
