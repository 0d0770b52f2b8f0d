//! The results that the pairs of rows leave over.

use super::super::patch::Patch;
use super::super::volume_tile::VolumeTile;
use super::design::{CHANNELS, Design, GROUPS, QUADS};
use bytemuck::cast;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{SharedSlice, from_fn};

const COLUMNS: usize = 5;

/// The two rows of a pair meet one row of `b` each that the other does not: the window's first for the
/// upper, and its last for the lower. To spend whole threads on those would take a fifth warp. So each
/// thread also sums two pixels of them, at five columns of the window.
#[derive(Clone, Copy, Default)]
pub struct Ends([[f32; 2]; COLUMNS]);

#[inline_all]
impl Ends {
    /// A thread's line, its first pixel and its first column of the window.
    fn share(thread: Thread) -> [usize; 3] {
        [2 * GROUPS + thread.index() / 32, thread.index() % 32 / 2 * 2, thread.index() % 2 * 4]
    }

    pub fn accumulate(&mut self, thread: Thread, design: &Design, stage: SharedSlice<Quad>) {
        if !design.own.has_ends {
            return;
        }
        let [number, x, first_v] = Self::share(thread);
        let [a_start, b_start] = design.starts(design.line(number));
        let pairs =
            |start| Patch::new(stage.split::<u64>(), start, [CHANNELS, 3], [2 * design.plane, 1]);
        let (a, b) = (pairs(2 * a_start + x / 2), pairs(2 * b_start + (x + first_v) / 2));
        for channel in 0..CHANNELS {
            let a: [f32; 2] = cast(a.read(thread, [channel, 0]));
            let b: [[f32; 2]; 3] = from_fn(|pair| cast(b.read(thread, [channel, pair])));
            for v in 0..COLUMNS {
                self.0[v] = from_fn(|i| fma(a[i], b.as_flattened()[i + v], self.0[v][i]));
            }
        }
    }

    /// Puts them into the block's lines.
    pub fn finish(
        &self,
        thread: Thread,
        design: &Design,
        tile: &VolumeTile<f32>,
        cells: SharedSlice<Quad>,
    ) {
        if !design.own.has_ends {
            return;
        }
        let [number, x, first_v] = Self::share(thread);
        let first = 2 * (number * design.results.line_pitch + first_v * QUADS) + x / 2;
        let own = Patch::new(cells.split::<u64>(), first, [COLUMNS], [2 * QUADS]);
        for v in 0..COLUMNS {
            let counts = |x: usize| tile.is_in_a(1, x) & tile.is_in_b(1, x + first_v + v);
            let values: [f32; 2] = from_fn(|i| tile.result(self.0[v][i], counts(x + i)));
            // Both neighbours have the middle column.
            own.write_if(thread, [v], cast(values), (v > 0) | (first_v == 0));
        }
    }
}
