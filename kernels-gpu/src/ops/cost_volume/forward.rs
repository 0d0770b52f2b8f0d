//! The tiled forward pass in `f32`.
//!
//! A thread takes two quads of pixels, one above the other, that meet the same row of `b`. Of each four
//! neighbouring threads, two pairs read the same quads of `b` and two the same of `a`, which shared
//! memory serves in half the time. A block has four warps, one for each scheduler.

use super::staging::{Planar, banked, larger};
use super::tiling::{Footprint, Tiling, rounds};
use super::volume_tile::{ALONG_CHANNELS, Line, Lines, VolumeTile};
use super::{DENSE, Family, Layer, ROW, SPARSE};
use crate::tiles::{InputGrids, OutputGrids, Span};
use crate::{Block, PerThread, Quad, Shared, Thread, fma, kernel};
use core::array::from_fn;

const THREADS: usize = 128;
const ROWS: usize = 4;
/// Quads in a row of a tile: one 128-byte line.
const QUADS: usize = 8;
/// Rows two apart then lie half the banks apart.
const A_PITCH: usize = QUADS + 2;
/// Channels of a stage. Two stages leave room for four blocks on a multiprocessor.
const CHANNELS: usize = 8;
/// The most quads of `b` that a thread reads for one channel.
const MAX_REACH: usize = 6;

/// The sizes of one kernel.
pub struct Design {
    /// What a block covers.
    pub footprint: Footprint,
    /// A thread's rows of pixels, and its columns of the window.
    own: [usize; 2],
    /// Rows of `b` that the threads of one pair of rows meet.
    slots: usize,
    has_ends: bool,
    halo_rows: usize,
    b_pitch: usize,
    /// A channel holds the halo of `b` and then the tile of `a`.
    plane: usize,
    a: Planar,
    b: Planar,
    results: Lines,
}

/// The two rows of a pair meet one row of `b` each that the other does not: the window's first for the
/// upper, and its last for the lower. To spend whole threads on those would take a fifth warp. So each
/// thread also sums two pixels of them, at five columns of the window.
type Ends = [[f32; 2]; 5];

impl Design {
    const fn new(step: usize, own: [usize; 2], slots: usize, has_ends: bool) -> Self {
        let across = THREADS / (QUADS * (ROWS / own[0]) * slots);
        let window_rows = slots + has_ends as usize;
        let footprint = Footprint {
            tile: [ROWS, 4 * QUADS],
            step,
            window_rows,
            lagging_rows: own[0] - 1 - has_ends as usize,
            window_pitch: across * (own[1] - 1),
            channels: 0,
            sweeps_groups: false,
        };
        let halo =
            [CHANNELS, window_rows + ROWS - 1 - footprint.lagging_rows, footprint.halo_columns()];
        // Neighbouring rows of `b` lie half the banks apart, and neighbouring channels one quad.
        let b_pitch = if own[0] == 2 { banked(halo[2] / 4, 4) } else { halo[2] / 4 };
        let plane = banked(halo[1] * b_pitch + ROWS * A_PITCH, 1);
        Self {
            footprint,
            own,
            slots,
            has_ends,
            halo_rows: halo[1],
            b_pitch,
            plane,
            a: Planar::new(THREADS, [CHANNELS, ROWS, 4 * QUADS], [plane, A_PITCH], ALONG_CHANNELS),
            b: Planar::new(THREADS, halo, [plane, b_pitch], ALONG_CHANNELS),
            results: Lines {
                threads: THREADS,
                count: own[0] * GROUPS + if has_ends { ROWS } else { 0 },
                columns: own[1],
                column_pitch: QUADS,
                line_pitch: own[1] * QUADS + 2,
            },
        }
    }

    const fn stage_len(&self) -> usize {
        CHANNELS * self.plane
    }

    const fn shared_len(&self) -> usize {
        larger(2 * self.stage_len(), self.results.count * self.results.line_pitch)
    }

    /// A thread's group, and its quad of that group's lines.
    #[inline(always)]
    fn share(&self, thread: usize) -> (usize, usize) {
        match self.own[0] {
            1 => (thread / QUADS, thread % QUADS),
            _ => (thread / (4 * QUADS) * 4 + thread % 4, thread / 4 % QUADS),
        }
    }

    /// The block's lines are the upper one of each group, then the lower ones, then the ends.
    #[inline(always)]
    fn line(&self, number: usize) -> Line {
        let (lower, group, pitch) = (number / GROUPS, number % GROUPS, self.own[1] - 1);
        if self.own[0] == 1 {
            return Line { row: group % ROWS, u: 0, v: group / ROWS * pitch };
        }
        if self.has_ends && lower == 2 {
            return Line { row: group, u: (group % 2 * self.slots) as i32, v: 0 };
        }
        // The lower pair lags by two, so that both read one row of `b`, except where it wraps round.
        let (row, rest) = (group % 2 * 2, group / 2);
        let u = (rest + self.slots - row) % self.slots + usize::from(self.has_ends);
        Line { row: row + lower, u: u as i32 - lower as i32, v: rest / self.slots * pitch }
    }

    /// Where the first channel of `line` starts in a stage, in `a` and in `b`.
    #[inline(always)]
    fn starts(&self, Line { row, u, v }: Line) -> [usize; 2] {
        let b_row = (row + u as usize) * self.b_pitch;
        [self.halo_rows * self.b_pitch + row * A_PITCH, b_row + v * self.footprint.step / 4]
    }
}

/// Threads that share lines.
const GROUPS: usize = THREADS / QUADS;

/// The sizes of the kernel for `family`.
pub const fn design(family: Family) -> &'static Design {
    match family {
        DENSE => const { &Design::new(1, [2, 9], 8, true) },
        SPARSE => const { &Design::new(2, [2, 11], 4, false) },
        ROW => const { &Design::new(1, [1, 17], 1, false) },
        _ => panic!("no such kernel"),
    }
}

/// The volume.
#[kernel(for FAMILY in [DENSE, SPARSE, ROW], min_blocks = 4)]
pub fn volume_f32<const FAMILY: Family>(
    block: &mut Block<THREADS>,
    a: InputGrids<f32, 3>,
    b: InputGrids<f32, 3>,
    volume: OutputGrids<f32, 4>,
    layer: Layer,
    tiling: Tiling,
    cells: Shared<Quad, { design(FAMILY).shared_len() }>,
) {
    const DESIGN: &Design = design(FAMILY);
    let tile = VolumeTile::new(block.index(), ([a, b], volume), (layer, tiling), &DESIGN.footprint);
    forward::<{ DESIGN.own[0] }, { DESIGN.own[1] }>(block, DESIGN, &tile, cells.span());
}

#[inline(always)]
fn forward<const OWN_ROWS: usize, const OWN_COLUMNS: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<f32>,
    cells: Span<Quad>,
) {
    block.keep_loops_rolled();
    // Each way to load has a loop of its own, in which it holds fewer registers.
    let mut sums = match tile.has_quads() {
        true => sum_channels::<OWN_ROWS, OWN_COLUMNS>(block, design, tile, true, cells),
        false => sum_channels::<OWN_ROWS, OWN_COLUMNS>(block, design, tile, false, cells),
    };

    // Results pass through shared memory, so that a warp writes whole sectors at any alignment.
    block.phase_with(
        &mut sums,
        #[inline(always)]
        |thread, (sums, ends)| {
            let (group, quad) = design.share(thread.index());
            for lower in 0..OWN_ROWS {
                let number = lower * GROUPS + group;
                let results = finished(design, tile, (design.line(number), quad), sums[lower]);
                let first = number * design.results.line_pitch + quad;
                let own = cells.part(first, (OWN_COLUMNS - 1) * QUADS + 1);
                for k in 0..OWN_COLUMNS {
                    own.write(thread, k * QUADS, results[k]);
                }
            }
            if design.has_ends {
                finish_ends(thread, design, tile, ends, cells.split());
            }
        },
    );
    block.phase(
        #[inline(always)]
        |thread| tile.store_lines(thread, &design.results, cells, |number| design.line(number)),
    );
}

#[inline(always)]
fn sum_channels<const OWN_ROWS: usize, const OWN_COLUMNS: usize>(
    block: &mut Block<THREADS>,
    design: &Design,
    tile: &VolumeTile<f32>,
    in_quads: bool,
    cells: Span<Quad>,
) -> PerThread<([[Quad; OWN_COLUMNS]; OWN_ROWS], Ends), THREADS> {
    let buffer = |index: usize| cells.part(index * design.stage_len(), design.stage_len());
    let (a_start, [a, b]) = (design.halo_rows * design.b_pitch, tile.regions());
    let shares = block.per_thread_from(
        #[inline(always)]
        |thread| {
            let (group, quad) = design.share(thread);
            let line = design.line(group);
            let [rows, columns, ..] = tile.volume.shape();
            let has_work = tile.is_in_b(0, line.row + line.u as usize)
                & (tile.first_u + line.u < rows + OWN_ROWS as i32 - 1)
                & (tile.first_v + (line.v as i32) < columns);
            let starts = design.starts(line).map(|start| start + quad);
            (
                design.a.share(thread, a, in_quads),
                design.b.share(thread, b, in_quads),
                has_work,
                starts,
            )
        },
    );

    let mut sums = block.per_thread(([[[0.0; 4]; OWN_COLUMNS]; OWN_ROWS], Ends::default()));
    for round in rounds(tile.stages(CHANNELS, design.halo_rows), 2) {
        block.await_copies(0);
        block.phase_with(
            &mut sums,
            #[inline(always)]
            |thread, (sums, ends)| {
                let (of_a, of_b, has_work, starts) = shares.own(thread);
                if round.loads {
                    let (shift, cells) =
                        ([round.stage * CHANNELS as i32, 0, 0], buffer(round.target));
                    design.b.load(thread, of_b, shift, cells);
                    design.a.load(
                        thread,
                        of_a,
                        shift,
                        cells.part(a_start, design.stage_len() - a_start),
                    );
                }
                if round.sums & design.has_ends {
                    accumulate_ends(thread, design, buffer(round.source), ends);
                }
                if round.sums & has_work {
                    accumulate(thread, design, buffer(round.source), *starts, sums);
                }
            },
        );
    }
    sums
}

#[inline(always)]
fn accumulate<const OWN_ROWS: usize, const OWN_COLUMNS: usize>(
    thread: Thread,
    design: &Design,
    stage: Span<Quad>,
    [a_start, b_start]: [usize; 2],
    totals: &mut [[Quad; OWN_COLUMNS]; OWN_ROWS],
) {
    let (step, last_plane) = (design.footprint.step, (CHANNELS - 1) * design.plane);
    let reach = |v: usize| (step * v).div_ceil(4);
    // A start is never larger. Saying so proves the check.
    let quads = |start: usize, more: usize| {
        stage.part(start.min(design.plane - 1 - more), last_plane + more + 1)
    };
    let (a_quads, b_quads) =
        (quads(a_start, (OWN_ROWS - 1) * A_PITCH), quads(b_start, reach(OWN_COLUMNS - 1)));
    let mut sums = *totals;
    for channel in 0..CHANNELS {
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

/// A thread's line of the ends, its first pixel and its first column of the window.
#[inline(always)]
fn share_of_ends(thread: Thread) -> [usize; 3] {
    [2 * GROUPS + thread.index() / 32, thread.index() % 32 / 2 * 2, thread.index() % 2 * 4]
}

#[inline(always)]
fn accumulate_ends(thread: Thread, design: &Design, stage: Span<Quad>, ends: &mut Ends) {
    let [number, x, first_v] = share_of_ends(thread);
    let ([a_start, b_start], plane) = (design.starts(design.line(number)), 2 * design.plane);
    let pairs = |start: usize| stage.split::<u64>().part(start, (CHANNELS - 1) * plane + 3);
    let (a, b) = (pairs(2 * a_start + x / 2), pairs(2 * b_start + (x + first_v) / 2));
    for channel in 0..CHANNELS {
        let a: [f32; 2] = bytemuck::cast(a.read(thread, channel * plane));
        let b: [[f32; 2]; 3] = from_fn(|k| bytemuck::cast(b.read(thread, channel * plane + k)));
        for v in 0..ends.len() {
            ends[v] = from_fn(|i| fma(a[i], b.as_flattened()[i + v], ends[v][i]));
        }
    }
}

#[inline(always)]
fn finish_ends(
    thread: Thread,
    design: &Design,
    tile: &VolumeTile<f32>,
    ends: &Ends,
    pairs: Span<u64>,
) {
    let [number, x, first_v] = share_of_ends(thread);
    let pitch = 2 * QUADS;
    let own =
        pairs.part(2 * number * design.results.line_pitch + first_v * pitch + x / 2, 4 * pitch + 1);

    for v in 0..ends.len() {
        let counts = |x: usize| tile.is_in_a(1, x) & tile.is_in_b(1, x + first_v + v);
        let values: [f32; 2] = from_fn(|i| tile.result(ends[v][i], counts(x + i)));
        // Both neighbours have the middle column.
        own.write_if(thread, v * pitch, bytemuck::cast(values), (v > 0) | (first_v == 0));
    }
}

#[inline(always)]
fn finished<const OWN_COLUMNS: usize>(
    design: &Design,
    tile: &VolumeTile<f32>,
    (line, quad): (Line, usize),
    sums: [Quad; OWN_COLUMNS],
) -> [Quad; OWN_COLUMNS] {
    // Where padding has given no NaN, it has given zeros.
    let total = sums.iter().fold([0.0; 4], |total: Quad, sum| from_fn(|i| total[i] + sum[i]));
    if !total.iter().sum::<f32>().is_nan() {
        return from_fn(|v| from_fn(|i| tile.result(sums[v][i], true)));
    }
    let counts = |v: usize, x: usize| {
        let partner = x + design.footprint.step * (line.v + v);
        tile.is_in_a(1, x) & tile.is_in_b(1, partner)
    };
    from_fn(|v| from_fn(|i| tile.result(sums[v][i], counts(v, 4 * quad + i))))
}
