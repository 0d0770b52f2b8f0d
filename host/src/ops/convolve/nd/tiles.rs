//! Chooses the two axes of the tiled kernel and the shape of its tiles, by a count of instructions.

use super::problem::{Problem, Span};
use crate::ops::shared::divisor;
use inbounds_kernels::ops::convolve::nd::tiling::{
    MAX_LINES, MAX_PLANES, MAX_TAPS, ROWS_IN_FLIGHT, Share, Tiling, max_cells, max_outputs,
};
use inbounds_kernels::ops::convolve::nd::window::AXES;
use inbounds_kernels::tuning::WARP;

/// Leaves the kernel room to add positions in 32 bits.
const MAX_LEN: usize = 1 << 29;
/// The rows of a chunk set the order of the sums, so they follow from the filter alone.
const MAX_CHUNK_ROWS: usize = 96;

/// The axes of an image, and those around it.
#[derive(Clone, Debug)]
pub(super) struct Axes {
    pub rows: Span,
    pub pixels: Span,
    /// An axis that continues each row between its pixels.
    pub channels: Span,
    pub outer: Vec<Span>,
}

impl Axes {
    /// The length and the stride of a row of the signal, and of the output.
    pub fn columns(&self) -> [(usize, isize); 2] {
        let (pixels, count) = (self.pixels, self.channels.outputs);
        let closest = if count > 1 { self.channels } else { pixels };
        [
            (pixels.samples * count, closest.sample_stride),
            (pixels.outputs * count, closest.output_stride),
        ]
    }

    /// The last two filtered axes, with and without channels, and the last one with the closest other axis.
    fn candidates<W>(problem: &Problem<W>) -> Vec<Self> {
        let (line, outer) = problem.line_and_outer();
        let (filtered, mut all) = (problem.filtered.len() - 1, Vec::new());
        let take = |outer: &mut Vec<Span>, at: usize| {
            if outer.get(at).is_some_and(|span| span.filter_stride == 0) {
                outer.remove(at)
            } else {
                Span::SINGLE
            }
        };
        let mut with = |channels: Span, mut outer: Vec<Span>| {
            all.push(Self { rows: take(&mut outer, 0), pixels: line, channels, outer });
        };
        with(Span::SINGLE, outer.clone());
        let mut others = outer;
        let closest = take(&mut others, filtered);
        if closest.outputs > 1
            && closest.output_stride.unsigned_abs() < line.output_stride.unsigned_abs()
        {
            let continues = |stride: isize, inner: isize| {
                inner.checked_mul(closest.outputs as isize) == Some(stride)
            };
            if continues(line.sample_stride, closest.sample_stride)
                && continues(line.output_stride, closest.output_stride)
            {
                with(closest, others.clone());
            }
            all.push(Self { rows: line, pixels: closest, channels: Span::SINGLE, outer: others });
        }
        all
    }

    fn fit_32_bits<T>(&self) -> bool {
        let Self { rows, pixels, .. } = self;
        let own = [(rows.samples, rows.sample_stride), (rows.outputs, rows.output_stride)];
        let is_short = |(len, stride): (usize, isize)| {
            len <= MAX_LEN && stride.unsigned_abs() <= i32::MAX as usize / size_of::<T>()
        };
        own.into_iter().chain(self.columns()).all(is_short)
            && [rows, pixels]
                .iter()
                .all(|span| span.taps.max(span.pad.unsigned_abs() as usize) <= MAX_LEN)
    }
}

/// One way to cut up the work. Pairs are rows and columns.
#[derive(Clone, Copy, Debug)]
struct Cut {
    run: usize,
    is_along_rows: bool,
    tile: [usize; 2],
    planes: usize,
    chunk: [usize; 2],
}

#[derive(Clone, Debug)]
pub(super) struct TilePlan {
    pub axes: Axes,
    pub tiling: Tiling,
    /// The outputs of a thread.
    pub run: usize,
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
    max_outputs: usize,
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
                    max_outputs: max_outputs::<W>(),
                };
                let costs =
                    job.cuts().map(|cut| (cut, job.instructions(&cut) * job.blocks(&cut) as f64));
                let (cut, total) = costs.min_by(|one, other| one.1.total_cmp(&other.1))?;
                let (tiling, blocks, instructions) =
                    (job.tiling(&cut)?, job.blocks(&cut), job.instructions(&cut));
                let launches: usize =
                    axes.outer.iter().skip(AXES).map(|span| span.outputs).product();
                Some((
                    Self { axes, tiling, run: cut.run, blocks, instructions },
                    total * launches as f64,
                ))
            },
        );
        each.min_by(|one, other| one.1.total_cmp(&other.1)).map(|(plan, _)| plan)
    }
}

fn tweak(name: &str) -> Option<usize> {
    std::env::var(name).ok()?.parse().ok()
}

/// The shortest multiple of `unit` that cuts `len` into as few parts as `most` does.
fn evened(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit).min(most)
}

impl Job<'_> {
    fn cuts(&self) -> impl Iterator<Item = Cut> {
        let Axes { rows, channels, .. } = self.axes;
        let may_turn = self.is_single && rows.taps == 1 && channels.outputs == 1;
        let run = if self.is_single { tweak("RUN").unwrap_or(32) } else { 16 };
        let shapes = (0..=(self.max_outputs / run / 8).ilog2())
            .filter(|&log2| tweak("LOG2").is_none_or(|own| own == log2 as usize))
            .flat_map(move |log2| {
                let (along, across) = (run << log2, self.max_outputs / (run << log2));
                let down = [
                    evened(self.size[0], along, run),
                    evened(self.size[1], across, 8).min(self.size[1]),
                ];
                let turned = (may_turn && across >= run)
                    .then(|| [evened(self.size[0], across, run), evened(self.size[1], along, run)]);
                [(false, Some(down)), (true, turned)]
            });
        shapes.filter_map(move |(is_along_rows, tile)| {
            self.filled(Cut { run, is_along_rows, tile: tile?, planes: 1, chunk: [1; 2] })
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
                .min(self.max_outputs / (cut.tile[0] * cut.tile[1]));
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
            [rows * (columns | 1), columns | 1, 1]
        } else {
            [columns * (rows | 1), 1, rows | 1]
        }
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
        const OF_A_SECTOR: f64 = 120.0;
        let ([rows, columns], [height, width]) = (self.staged(cut), cut.tile);
        let in_warps = |threads: usize| threads.next_multiple_of(WARP) as f64;
        let sectors = |rows: usize, columns: usize, stride: isize| {
            let step = (stride.unsigned_abs() * self.element_bytes).min(32);
            (cut.planes * rows * ((columns * step).div_ceil(32) + 1)) as f64
        };
        let [(_, sample_stride), (_, output_stride)] = self.axes.columns();
        let loading =
            in_warps(cut.planes * columns) * (60 + 45 * rows.div_ceil(ROWS_IN_FLIGHT)) as f64;
        let loading = loading.max(OF_A_SECTOR * sectors(rows, columns, sample_stride));
        let (run, taps) = (cut.run, cut.chunk[0] * cut.chunk[1]);
        let each = match (self.is_single, cut.is_along_rows) {
            (false, _) => taps * 6 * run,
            (true, true) => taps * (run + 4) + 4 * run,
            (true, false) => taps * (run + 4) + cut.chunk[1] * (2 * run + 15),
        };
        let (threads, chunks) = (in_warps(cut.planes * height * width / run), self.chunks(cut));
        let storing =
            (threads * 5.0 * run as f64).max(OF_A_SECTOR * sectors(height, width, output_stride));
        let step = loading + threads * each as f64 + (self.max_outputs / run * 150) as f64;
        step * self.outer_taps as f64 * (chunks[0] * chunks[1]) as f64 + storing
    }

    fn tiling(&self, cut: &Cut) -> Option<Tiling> {
        let Axes { rows, pixels, channels, outer } = self.axes;
        let divisors = |pair: [usize; 2]| Some([divisor(pair[0]).ok()?, divisor(pair[1]).ok()?]);
        let share = |pair| divisors(pair).map(|[lanes, runs]| Share { lanes, runs });
        let ([height, width], staged, chunks) = (cut.tile, self.staged(cut), self.chunks(cut));
        let row_groups = staged[0].div_ceil(ROWS_IN_FLIGHT);
        let sharers = (self.max_outputs / cut.run / (cut.planes * staged[1])).clamp(1, row_groups);
        // Blocks that share sectors run together.
        let is_interleaved = outer.first().is_some_and(|span| {
            span.output_stride.unsigned_abs() < pixels.output_stride.unsigned_abs()
        });
        let storing = share([width, height / cut.run])?;
        i32::try_from(self.blocks(cut)).ok()?;
        Some(Tiling {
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
            loading: share([staged[1], sharers])?,
            rows: staged[0] as u32,
            row_groups: row_groups as u32,
            pitches: self.pitches(cut).map(|pitch| pitch as u32),
            computing: if cut.is_along_rows { share([height, width / cut.run])? } else { storing },
            storing,
            is_along_rows: cut.is_along_rows.into(),
        })
    }
}
