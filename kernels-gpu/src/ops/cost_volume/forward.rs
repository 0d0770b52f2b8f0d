//! The tiled forward pass in `f32`.
//!
//! Shared-memory bandwidth is the limit. So a thread takes two quads of pixels, one above the other,
//! that meet the same row of `b`; and of each four neighbouring threads, two pairs read the same
//! quads of `b` and two the same of `a`, which the hardware serves in half the time.

use super::Layer;
use super::staging::{Planar, banked, larger};
use super::tiling::{Footprint, Tiling, rounds};
use super::volume_tile::{ALONG_CHANNELS, Line, Lines, VolumeTile};
use crate::tiles::{InputGrids, OutputGrids, Span};
use crate::{Block, Quad, Shared, Thread, fma, kernel};
use core::array::from_fn;

/// Quads in a row of a tile: one 128-byte line.
const QUADS: usize = 8;
/// Rows two apart then lie half the banks apart.
const A_PITCH: usize = QUADS + 2;
/// The most quads of `b` that a thread reads for one channel.
const MAX_REACH: usize = 6;

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    /// From one thread's columns of the window to the next one's.
    own_pitch: usize,
    threads: usize,
    /// Channels of a stage.
    channels: usize,
    buffers: usize,
    halo_rows: usize,
    b_pitch: usize,
    /// A channel holds the halo of `b` and then the tile of `a`.
    plane: usize,
    a: Planar,
    b: Planar,
    results: Lines,
}

impl Design {
    /// A thread takes `own` rows of pixels and columns of the window, and a block `window` rows and
    /// threads across.
    const fn new(
        step: usize,
        rows: usize,
        own: [usize; 2],
        window: [usize; 2],
        [channels, buffers]: [usize; 2],
    ) -> Self {
        let footprint = Footprint {
            tile: [rows, 4 * QUADS],
            step,
            window_rows: window[0],
            lagging_rows: own[0] - 1,
            window_pitch: window[1] * (own[1] - 1),
            channels: 0,
            sweeps_groups: false,
        };
        let threads = QUADS * (rows / own[0]) * window[0] * window[1];
        let (halo_rows, halo_columns) = (window[0] + rows - own[0], footprint.halo_columns());
        // Neighbouring rows of `b` lie half the banks apart, and neighbouring channels one quad.
        let b_pitch = if own[0] == 2 { banked(halo_columns / 4, 4) } else { halo_columns / 4 };
        let plane = banked(halo_rows * b_pitch + rows * A_PITCH, 1);
        Self {
            footprint,
            own_pitch: own[1] - 1,
            threads,
            channels,
            buffers,
            halo_rows,
            b_pitch,
            plane,
            a: Planar::new(threads, [channels, rows, 4 * QUADS], [plane, A_PITCH], ALONG_CHANNELS),
            b: Planar::new(
                threads,
                [channels, halo_rows, halo_columns],
                [plane, b_pitch],
                ALONG_CHANNELS,
            ),
            results: Lines {
                threads,
                count: threads / QUADS,
                columns: own[1],
                column_pitch: QUADS,
                line_pitch: own[1] * QUADS + 2,
            },
        }
    }

    const fn stage_len(&self) -> usize {
        self.channels * self.plane
    }

    const fn shared_len(&self) -> usize {
        larger(self.buffers * self.stage_len(), self.results.count * self.results.line_pitch)
    }

    /// A thread's line and its quad of that.
    #[inline(always)]
    fn share(&self, thread: usize) -> (usize, usize) {
        match thread {
            index if self.footprint.lagging_rows == 0 => (index / QUADS, index % QUADS),
            index => (index / (4 * QUADS) * 4 + index % 4, index / 4 % QUADS),
        }
    }

    /// The upper line of the threads that share `line`.
    #[inline(always)]
    fn upper(&self, line: usize) -> Line {
        let Footprint { tile: [rows, _], window_rows, lagging_rows, .. } = self.footprint;
        if lagging_rows == 0 {
            return Line { row: line % rows, u: 0, v: line / rows * self.own_pitch };
        }
        let (pair, rest) = (line % 2, line / 2);
        let (slot, rest) = (rest % window_rows, rest / window_rows);
        // The lower pair lags by two, so that both read one row of `b`, except where it wraps round.
        let u = if slot >= 2 * pair { slot - 2 * pair } else { slot + window_rows - 2 };
        Line {
            row: rest % (rows / 4) * 4 + 2 * pair,
            u: u as i32,
            v: rest / (rows / 4) * self.own_pitch,
        }
    }
}

macro_rules! kernels {
    ($($(#[$doc:meta])* $design:ident, $name:ident, $blocks:literal:
       $step:literal, $rows:literal, [$own_rows:literal, $own_columns:literal], $window:expr, $stages:expr;)*) => {$(
        $(#[$doc])*
        pub const $design: Design =
            Design::new($step, $rows, [$own_rows, $own_columns], $window, $stages);

        $(#[$doc])*
        #[kernel(min_blocks = $blocks)]
        pub fn $name(
            block: &mut Block<{ $design.threads }>,
            a: InputGrids<f32, 3>,
            b: InputGrids<f32, 3>,
            volume: OutputGrids<f32, 4>,
            layer: Layer,
            tiling: Tiling,
            cells: Shared<Quad, { $design.shared_len() }>,
        ) {
            let tile =
                VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &$design.footprint);
            forward::<_, $own_rows, $own_columns>(block, &$design, &tile, layer.scale as f32, cells.span());
        }
    )*};
}

kernels! {
    /// For 9 x 9.
    DENSE, volume_dense_f32, 3: 1, 4, [2, 9], [10, 1], [8, 2];
    /// For 21 x 21 at step 2.
    SPARSE, volume_sparse_f32, 2: 2, 4, [2, 11], [8, 2], [8, 2];
    /// x
    X1, volume_x1, 4: 1, 4, [2, 9], [10, 1], [8, 2];
    /// x
    X2, volume_x2, 4: 2, 4, [2, 11], [4, 2], [8, 2];
    /// x
    X3, volume_x3, 2: 2, 4, [2, 11], [6, 2], [8, 2];
    /// For one long row.
    ROW, volume_row_f32, 4: 1, 4, [1, 17], [1, 4], [8, 2];
}

#[inline(always)]
fn forward<const THREADS: usize, const OWN_ROWS: usize, const OWN_COLUMNS: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<f32>,
    scale: f32,
    cells: Span<Quad>,
) {
    block.keep_loops_rolled();
    let buffer = |index: usize| cells.part(index * design.stage_len(), design.stage_len());
    let a_start = design.halo_rows * design.b_pitch;
    let [window_rows, window_columns, ..] = tile.volume.shape();

    let [a, b] = tile.regions();
    let shares = block.per_thread_from(
        #[inline(always)]
        |thread| {
            let (line, quad) = design.share(thread);
            let Line { row, u, v } = design.upper(line);
            let has_work = tile.is_in_b(0, row + u as usize)
                & (tile.first_u + u < window_rows + OWN_ROWS as i32 - 1)
                & (tile.first_v + (v as i32) < window_columns);
            let b_quad = quad + v * design.footprint.step / 4;
            let starts =
                [a_start + row * A_PITCH + quad, (row + u as usize) * design.b_pitch + b_quad];
            (design.a.share(thread, a), design.b.share(thread, b), has_work, starts)
        },
    );

    let mut sums = block.per_thread([[[0.0; 4]; OWN_COLUMNS]; OWN_ROWS]);
    for round in rounds(tile.stages(design.channels, design.halo_rows), design.buffers) {
        block.await_copies(design.buffers - 2);
        block.phase_with(
            &mut sums,
            #[inline(always)]
            |thread, sums| {
                let (of_a, of_b, has_work, starts) = shares.own(thread);
                if round.loads {
                    let (shift, cells) =
                        ([round.stage * design.channels as i32, 0, 0], buffer(round.target));
                    design.b.load(thread, of_b, shift, cells);
                    design.a.load(
                        thread,
                        of_a,
                        shift,
                        cells.part(a_start, design.stage_len() - a_start),
                    );
                }
                if round.sums & has_work {
                    accumulate(thread, design, buffer(round.source), *starts, sums);
                }
            },
        );
    }

    // Results pass through shared memory, so that a warp writes whole sectors at any alignment.
    for lower in 0..OWN_ROWS {
        block.phase_with(
            &mut sums,
            #[inline(always)]
            |thread, sums| {
                let (number, quad) = design.share(thread.index());
                let line = lowered(design.upper(number), lower);
                let results = finished(design, tile, (line, quad), sums[lower], scale);
                let first = number * design.results.line_pitch + quad;
                let own = cells.part(first, (OWN_COLUMNS - 1) * QUADS + 1);
                for k in 0..OWN_COLUMNS {
                    own.write(thread, k * QUADS, results[k]);
                }
            },
        );
        block.phase(
            #[inline(always)]
            |thread| {
                let describe = |number| lowered(design.upper(number), lower);
                tile.store_lines(thread, &design.results, cells, describe);
            },
        );
    }
}

/// The line `rows` further down that meets the same row of `b`.
#[inline(always)]
fn lowered(line: Line, rows: usize) -> Line {
    Line { row: line.row + rows, u: line.u - rows as i32, v: line.v }
}

#[inline(always)]
fn accumulate<const OWN_ROWS: usize, const OWN_COLUMNS: usize>(
    thread: Thread,
    design: &Design,
    stage: Span<Quad>,
    [a_start, b_start]: [usize; 2],
    totals: &mut [[Quad; OWN_COLUMNS]; OWN_ROWS],
) {
    let (step, last_plane) = (design.footprint.step, (design.channels - 1) * design.plane);
    let reach = |v: usize| (3 + step * v) / 4;
    let a_quads = stage.part(a_start, last_plane + (OWN_ROWS - 1) * A_PITCH + 1);
    let b_quads = stage.part(b_start, last_plane + reach(OWN_COLUMNS - 1) + 1);
    let mut sums = *totals;
    for channel in 0..design.channels {
        let plane = channel * design.plane;
        let a: [Quad; OWN_ROWS] = from_fn(|row| a_quads.read(thread, plane + row * A_PITCH));
        let mut b = [[0.0; 4]; MAX_REACH];
        for v in 0..OWN_COLUMNS {
            // Each quad is read at its first use, so that it holds no registers before.
            if v == 0 || reach(v) > reach(v - 1) {
                b[reach(v)] = b_quads.read(thread, plane + reach(v));
            }
            for row in 0..OWN_ROWS {
                for i in 0..4 {
                    sums[row][v][i] =
                        fma(a[row][i], b.as_flattened()[i + step * v], sums[row][v][i]);
                }
            }
        }
    }
    *totals = sums;
}

#[inline(always)]
fn finished<const OWN_COLUMNS: usize>(
    design: &Design,
    tile: &VolumeTile<f32>,
    (line, quad): (Line, usize),
    mut sums: [Quad; OWN_COLUMNS],
    scale: f32,
) -> [Quad; OWN_COLUMNS] {
    // Padding times a value that is not finite gives a NaN that does not belong.
    let total = sums.iter().fold([0.0; 4], |total: Quad, sum| from_fn(|i| total[i] + sum[i]));
    if total.iter().sum::<f32>().is_nan() {
        for v in 0..OWN_COLUMNS {
            for i in 0..4 {
                let column = 4 * quad + i;
                let counts = tile.is_in_a(0, line.row)
                    & tile.is_in_a(1, column)
                    & tile.is_in_b(1, column + design.footprint.step * (line.v + v));
                sums[v][i] = if counts { sums[v][i] } else { 0.0 };
            }
        }
    }
    from_fn(|v| from_fn(|i| sums[v][i] * scale))
}
