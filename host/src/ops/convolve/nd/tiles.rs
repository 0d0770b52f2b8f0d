//! Chooses the two axes of the tiled kernel and the shape of its tiles, by a count of instructions.

use super::axes::Axes;
use super::problem::Problem;
use crate::ops::shared::divisor;
use inbounds_kernels::ops::convolve::BLOCKS_AHEAD;
use inbounds_kernels::ops::convolve::nd::tiling::{
    BAND, MAX_LINES, MAX_PLANES, MAX_TAPS, ROW_PITCHES, ROWS_IN_FLIGHT, Share, THREADS, Tiling,
    max_cells, run_len,
};
use inbounds_kernels::ops::convolve::nd::window::AXES;
use inbounds_kernels::tuning::WARP;

/// The rows of a chunk set the order of the sums, so they follow from the filter alone.
const MAX_CHUNK_ROWS: usize = 96;

/// One way to cut up the work. Pairs are rows and columns.
#[derive(Clone, Copy, Debug)]
struct Cut {
    is_along_rows: bool,
    tile: [usize; 2],
    planes: usize,
    chunk: [usize; 2],
}

#[derive(Clone, Debug)]
pub(super) struct TilePlan {
    pub axes: Axes,
    pub tiling: Tiling,
    pub blocks: usize,
    /// Of all the threads of a block.
    pub instructions: f64,
}

/// What does not depend on the cut.
struct Job<'a> {
    axes: &'a Axes,
    /// Of the output, with the channels.
    size: [usize; 2],
    items: usize,
    outer_taps: usize,
    is_paired: bool,
    is_single: bool,
    element_bytes: usize,
    max_cells: usize,
    /// The outputs of a thread.
    run: usize,
}

impl TilePlan {
    /// For images of `T` and taps of `W`. `None` where the arrays are past the kernel's limits.
    pub fn new<T, W>(problem: &Problem<W>) -> Option<Self> {
        let each = Axes::candidates(problem).into_iter().filter(Axes::fit_32_bits::<T>).filter_map(
            |axes| {
                let own = &axes.outer[..axes.outer.len().min(AXES)];
                let job = Job {
                    axes: &axes,
                    size: [axes.rows.outputs, axes.columns()[1].0],
                    items: own.iter().map(|span| span.outputs).product(),
                    outer_taps: own.iter().map(|span| span.taps).product(),
                    is_paired: problem.terms.is_paired != 0,
                    is_single: size_of::<W>() == 4,
                    element_bytes: size_of::<T>(),
                    max_cells: max_cells::<W>(),
                    run: run_len::<W>(),
                };
                let costs =
                    job.cuts().map(|cut| (cut, job.instructions(&cut) * job.blocks(&cut) as f64));
                let (cut, total) = costs.min_by(|one, other| one.1.total_cmp(&other.1))?;
                let (tiling, blocks, instructions) =
                    (job.tiling(&cut)?, job.blocks(&cut), job.instructions(&cut));
                let launches: usize =
                    axes.outer.iter().skip(AXES).map(|span| span.outputs).product();
                Some((Self { axes, tiling, blocks, instructions }, total * launches as f64))
            },
        );
        each.min_by(|one, other| one.1.total_cmp(&other.1)).map(|(plan, _)| plan)
    }
}

/// The shortest multiple of `unit` that cuts `len` into as few parts as `most` does.
fn evened(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit).min(most)
}

impl Job<'_> {
    fn cuts(&self) -> impl Iterator<Item = Cut> {
        let Axes { rows, channels, .. } = self.axes;
        let may_turn = self.is_single && rows.taps == 1 && channels.outputs == 1;
        let (run, [height, width]) = (self.run, self.size);
        // Rows of whole sectors matter in a wide image, and a close fit in a narrow one.
        let (unit, most_shares) = if width > 4 * THREADS { (8, 1) } else { (1, 4) };
        let sizes = [1, 2, 3, 4, 8, 16]
            .into_iter()
            .flat_map(move |runs| (1..=most_shares).map(move |shares| (runs, shares)));
        let shapes = sizes.flat_map(move |(runs, shares)| {
            let (along, across) = (run * runs, THREADS / runs / shares);
            let down = (along < 2 * height.max(run) && across >= 2 * unit)
                .then(|| [evened(height, along, run), evened(width, across / unit * unit, unit)]);
            let turned = (may_turn && across >= run && shares == 1)
                .then(|| [evened(height, across / run * run, run), evened(width, along, run)]);
            [(false, down), (true, turned)]
        });
        shapes.filter_map(move |(is_along_rows, tile)| {
            self.filled(Cut { is_along_rows, tile: tile?, planes: 1, chunk: [1; 2] })
        })
    }

    /// With as large a chunk as fits, and then as many planes.
    fn filled(&self, mut cut: Cut) -> Option<Cut> {
        let Axes { rows, pixels, channels, outer } = self.axes;
        let widest = |cut: &Cut| {
            let height = self.staged(cut)[0].next_multiple_of(ROWS_IN_FLIGHT);
            let columns = (self.max_cells / (height + 1)).saturating_sub(1).min(MAX_LINES);
            let halo = columns.checked_sub(cut.tile[1]).filter(|_| height <= MAX_LINES)?;
            Some((halo / channels.outputs + 1).min(MAX_TAPS / cut.chunk[0]))
                .filter(|&most| most > 0)
        };
        cut.chunk[0] =
            if self.is_paired { rows.taps } else { evened(rows.taps, MAX_CHUNK_ROWS, 1) };
        // SciPy's order takes whole rows of taps.
        while !self.is_single
            && !self.is_paired
            && cut.chunk[0] > 1
            && widest(&cut).is_none_or(|most| most < pixels.taps)
        {
            cut.chunk[0] = cut.chunk[0].div_ceil(2);
        }
        cut.chunk[1] = evened(pixels.taps, widest(&cut)?, 1);
        if outer.iter().all(|span| span.filter_stride == 0) {
            let room = (self.max_cells / self.pitches(&cut)[0])
                .min(THREADS * self.run / (cut.tile[0] * cut.tile[1]));
            cut.planes = evened(self.items, room.clamp(1, MAX_PLANES), 1);
        }
        (!self.is_paired || cut.chunk[1] == pixels.taps).then_some(cut)
    }

    fn staged(&self, cut: &Cut) -> [usize; 2] {
        [
            cut.tile[0] + cut.chunk[0] - 1,
            cut.tile[1] + (cut.chunk[1] - 1) * self.axes.channels.outputs,
        ]
    }

    /// An odd pitch between a warp's threads puts them in distinct banks.
    fn pitches(&self, cut: &Cut) -> [usize; 3] {
        let [rows, columns] = self.staged(cut);
        let rows = rows.next_multiple_of(ROWS_IN_FLIGHT);
        if cut.is_along_rows {
            let mut fast = ROW_PITCHES.into_iter().map(|pitch| pitch as usize);
            let pitch = fast.find(|&pitch| pitch >= columns && rows * pitch <= self.max_cells);
            let pitch = pitch.unwrap_or(columns | 1);
            [rows * pitch, pitch, 1]
        } else {
            [columns * (rows | 1), 1, rows | 1]
        }
    }

    /// The columns that are loaded in the first round and after it, each with the threads that share one.
    fn loaders(&self, cut: &Cut) -> [[usize; 2]; 2] {
        let ([rows, columns], runs) = (self.staged(cut), cut.tile[0] / self.run);
        let first = if cut.planes * columns * runs <= THREADS { columns } else { cut.tile[1] };
        [first, columns - first].map(|lanes| {
            [lanes, (THREADS / (cut.planes * lanes).max(1)).clamp(1, rows.div_ceil(ROWS_IN_FLIGHT))]
        })
    }

    fn tiles(&self, cut: &Cut) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(cut.tile[axis]))
    }

    fn chunks(&self, cut: &Cut) -> [usize; 2] {
        [self.axes.rows.taps.div_ceil(cut.chunk[0]), self.axes.pixels.taps.div_ceil(cut.chunk[1])]
    }

    fn blocks(&self, cut: &Cut) -> usize {
        self.tiles(cut).into_iter().fold(self.items.div_ceil(cut.planes), usize::saturating_mul)
    }

    /// The figures are from the compiled kernel. A sector of memory counts as the instructions of its time.
    fn instructions(&self, cut: &Cut) -> f64 {
        const OF_A_SECTOR: f64 = 90.0;
        let ([rows, columns], [height, width]) = (self.staged(cut), cut.tile);
        let in_warps = |threads: usize| threads.next_multiple_of(WARP) as f64;
        let sectors = |rows: usize, columns: usize, stride: isize| {
            let step = (stride.unsigned_abs() * self.element_bytes).min(32);
            (cut.planes * rows * ((columns * step).div_ceil(32) + 1)) as f64
        };
        let [(_, sample_stride), (_, output_stride)] = self.axes.columns();
        let rounds = self.loaders(cut).map(|[lanes, sharers]| {
            in_warps(cut.planes * lanes * sharers)
                * (80 + 54 * rows.div_ceil(ROWS_IN_FLIGHT * sharers)) as f64
        });
        let loading =
            (rounds[0] + rounds[1]).max(OF_A_SECTOR * sectors(rows, columns, sample_stride));
        let (run, taps) = (self.run, cut.chunk[0] * cut.chunk[1]);
        let bands = |count: usize| count.div_ceil(BAND as usize) * (run + 10);
        let each = match (self.is_single, cut.is_along_rows) {
            (false, _) => taps * 6 * run,
            (true, true) => taps * (run + 2) + bands(cut.chunk[1]) + 4 * run,
            (true, false) => taps * (run + 2) + bands(cut.chunk[0]) * cut.chunk[1],
        };
        let (threads, chunks) = (in_warps(cut.planes * height * width / run), self.chunks(cut));
        let storing =
            (threads * 5.0 * run as f64).max(OF_A_SECTOR * sectors(height, width, output_stride));
        let step = loading + threads * each as f64 + (THREADS * 150) as f64;
        step * self.outer_taps as f64 * (chunks[0] * chunks[1]) as f64 + storing
    }

    fn tiling(&self, cut: &Cut) -> Option<Tiling> {
        let Axes { rows, pixels, channels, outer } = self.axes;
        let divisors = |pair: [usize; 2]| Some([divisor(pair[0]).ok()?, divisor(pair[1]).ok()?]);
        let share = |pair| divisors(pair).map(|[lanes, runs]| Share { lanes, runs });
        let ([height, width], staged, chunks) = (cut.tile, self.staged(cut), self.chunks(cut));
        let row_groups = staged[0].div_ceil(ROWS_IN_FLIGHT);
        // Blocks that share sectors run together.
        let is_interleaved = outer.first().is_some_and(|span| {
            span.output_stride.unsigned_abs() < pixels.output_stride.unsigned_abs()
        });
        let storing = share([width, height / self.run])?;
        i32::try_from(self.blocks(cut)).ok()?;
        let ([down, across], blocks) = (self.tiles(cut), BLOCKS_AHEAD * 2 / 3);
        let ahead = match outer.first() {
            _ if is_interleaved => [0; 2],
            Some(span) if down * across <= 4 * blocks => {
                [(blocks.div_ceil(down * across) * cut.planes) as isize * span.sample_stride, 0]
            }
            _ => [0, (blocks.div_ceil(across) * height) as isize],
        };
        Some(Tiling {
            ahead: ahead.map(|distance| distance.try_into().unwrap_or(0)),
            tiles: divisors(self.tiles(cut))?,
            tile: cut.tile.map(|len| len as u32),
            planes: cut.planes as u32,
            interleaved: divisor(if is_interleaved { self.items.div_ceil(cut.planes) } else { 1 })
                .ok()?,
            channels: divisor(channels.outputs).ok()?,
            width: pixels.samples as u32,
            pad: [rows.pad as i32, pixels.pad as i32],
            chunks: divisors(chunks)?,
            chunk: divisors(cut.chunk)?,
            steps: i32::try_from(self.outer_taps.checked_mul(chunks[0] * chunks[1])?).ok()? as u32,
            columns: staged[1] as u32,
            loading: share(self.loaders(cut)[0])?,
            halo: share(self.loaders(cut)[1])?,
            rows: staged[0] as u32,
            row_groups: row_groups as u32,
            pitches: self.pitches(cut).map(|pitch| pitch as u32),
            computing: if cut.is_along_rows { share([height, width / self.run])? } else { storing },
            storing,
            is_along_rows: cut.is_along_rows.into(),
        })
    }
}
