//! Matrices in shared memory, and the loop that stages them from global memory.

use super::Half;
use crate::block::{Block, Thread};
use crate::element::{Element, Quad, VECTOR_BYTES};
use crate::index::Index;
use crate::tuning::{SharedMatrix, SharedSlice, opaque};
use crate::view::Input;

/// The 16 bytes that one instruction moves.
pub(crate) type Line = Quad<u32>;

/// A matrix that the threads of a block share. Like [`Shared`](crate::Shared), it is a parameter for which
/// the launch gives no argument. Its elements have at least two bytes.
///
/// With several `STAGES` it is that many matrices, which a [`pipeline`](Block::pipeline) fills in turn.
/// Rows are padded, so that a warp reads quads down a column as quickly as along a row.
#[derive(Clone, Copy)]
pub struct SharedTile<'k, T, const ROWS: usize, const COLUMNS: usize, const STAGES: usize = 1> {
    lines: SharedSlice<'k, Line>,
    marker: core::marker::PhantomData<T>,
}

impl<'k, T: Element, const ROWS: usize, const COLUMNS: usize, const STAGES: usize>
    SharedTile<'k, T, ROWS, COLUMNS, STAGES>
{
    const PER_LINE: usize = {
        assert!(size_of::<T>() >= 2, "the elements of a `SharedTile` take at least two bytes");
        VECTOR_BYTES / size_of::<T>()
    };
    /// Lines from a row to the next. An odd number spreads eight rows over all the banks.
    const PITCH: usize = COLUMNS.div_ceil(Self::PER_LINE) | 1;
    pub(crate) const LINES: usize = {
        assert!(STAGES > 0 && ROWS > 0, "a `SharedTile` has at least one row and one stage");
        STAGES * ROWS * Self::PITCH
    };

    #[inline(always)]
    pub(crate) fn new(lines: SharedSlice<'k, Line>) -> Self {
        Self { lines, marker: core::marker::PhantomData }
    }

    /// The matrix that a pipeline fills for `step`.
    #[inline(always)]
    pub fn at(self, step: usize) -> SharedTile<'k, T, ROWS, COLUMNS> {
        SharedTile::new(self.lines.part(step % STAGES * ROWS * Self::PITCH, ROWS * Self::PITCH))
    }

    /// Fills the step's matrix with the part of `source` that begins at `start`, and with zeros where that
    /// lies outside. It is quickest where the rows of both begin and end on multiples of 16 bytes.
    #[inline(always)]
    pub fn load(self, loader: Loader<'_, STAGES>, source: Input<'_, T, 2>, start: impl Index<2>) {
        let ([top, left], lines) = (start.coordinates(), self.at(loader.step).lines);
        let per_line = Self::PER_LINE;
        let is_in_lines =
            COLUMNS.is_multiple_of(per_line) & (left as usize).is_multiple_of(per_line);
        match source.vectors::<Line>().filter(|_| is_in_lines) {
            Some(source) => {
                let start = [top, left >> per_line.ilog2()];
                loader.copy(source, start, lines, [ROWS, COLUMNS / per_line, Self::PITCH]);
            }
            None => loader.copy(
                source,
                [top, left],
                lines.split(),
                [ROWS, COLUMNS, Self::PITCH * per_line],
            ),
        }
    }
}

impl<'k, T: Element, const ROWS: usize, const COLUMNS: usize> SharedTile<'k, T, ROWS, COLUMNS> {
    /// The rows as elements of `U`, and the position there of `index`.
    #[inline(always)]
    fn locate<U: Element>(self, index: impl Index<2>) -> (SharedSlice<'k, U>, usize) {
        let ([row, column], site) = (index.coordinates(), self.lines.site);
        site.check(row, ROWS);
        site.skip_axes(1).check(column, COLUMNS * size_of::<T>() / size_of::<U>());
        let pitch = Self::PITCH * VECTOR_BYTES / size_of::<U>();
        (self.lines.split(), row as usize * pitch + column as usize)
    }

    /// The element at `index`.
    #[inline(always)]
    pub fn read(self, thread: Thread<'_>, index: impl Index<2>) -> T {
        let (cells, position) = self.locate(index);
        cells.read(thread, position)
    }

    /// Sets the element at `index`.
    #[inline(always)]
    pub fn write(self, thread: Thread<'_>, index: impl Index<2>, value: T) {
        let (cells, position) = self.locate(index);
        cells.write(thread, position, value);
    }

    /// Four elements of a row in one access. `index` is the row, and the first one's column over four.
    #[inline(always)]
    pub fn read_quad(self, thread: Thread<'_>, index: impl Index<2>) -> Quad<T>
    where
        Quad<T>: Element,
    {
        let (cells, position) = self.locate(index);
        cells.read(thread, position)
    }

    /// The tile for the tensor cores, if it holds a factor that has this `corner` and `shape`.
    #[inline(always)]
    pub(super) fn holding(self, corner: [usize; 2], shape: [usize; 2]) -> SharedMatrix<'k, T>
    where
        T: Half,
    {
        self.lines.site.check_span(corner[0] as i64, shape[0], ROWS);
        self.lines.site.skip_axes(1).check_span(corner[1] as i64, shape[1], COLUMNS);
        SharedMatrix::new(self.lines, Self::PITCH as u16)
    }
}

/// One thread's part in loading one step of a [`pipeline`](Block::pipeline).
#[derive(Clone, Copy)]
pub struct Loader<'p, const STAGES: usize> {
    thread: Thread<'p>,
    step: usize,
}

impl<'p, const STAGES: usize> Loader<'p, STAGES> {
    /// The thread that loads.
    #[inline(always)]
    pub fn thread(self) -> Thread<'p> {
        self.thread
    }

    /// The step that is being loaded.
    #[inline(always)]
    pub fn step(self) -> usize {
        self.step
    }

    #[inline(always)]
    fn copy<T: Element>(
        self,
        source: Input<'_, T, 2>,
        [top, left]: [i64; 2],
        target: SharedSlice<'_, T>,
        [rows, columns, pitch]: [usize; 3],
    ) {
        let threads = self.thread.in_block;
        for pass in 0..(rows * columns).div_ceil(threads) {
            let number = pass * threads + self.thread.index();
            if number < rows * columns {
                let [row, column] = [number / columns, number % columns];
                let place =
                    source.place([top.wrapping_add(row as i64), left.wrapping_add(column as i64)]);
                target.copy(self.thread, row * pitch + column, place);
            }
        }
    }
}

impl<const THREADS: usize> Block<'_, THREADS> {
    /// For each step, `load` fills some [`SharedTile`]s, and then `compute` runs phases that read them.
    ///
    /// The tiles have 1 to 4 `STAGES`. With more than one, later steps load while this one is computed,
    /// and no barrier stands between a `load` and the `compute` that follows it.
    /// The copies pass no register on compute capability 8.0 and later. It panics past 2^31 steps.
    #[inline(always)]
    pub fn pipeline<const STAGES: usize>(
        &mut self,
        steps: usize,
        load: impl Fn(Loader<'_, STAGES>) + Sync,
        mut compute: impl FnMut(&mut Self, usize),
    ) {
        const { assert!(matches!(STAGES, 1..=4), "a pipeline has 1 to 4 stages") };
        assert!(steps <= 1 << 31, "a pipeline has at most 2^31 steps");
        // One loop, so that the code of `load` and of `compute` exists once. With a known start, LLVM would
        // copy it for the first rounds.
        let (steps, lead) = (steps as u32, STAGES as u32 - 1);
        for ahead in opaque(0)..steps + lead {
            self.await_copies(STAGES.saturating_sub(2));
            self.phase(
                #[inline(always)]
                |thread| {
                    if ahead < steps {
                        load(Loader { thread, step: ahead as usize });
                    }
                },
            );
            match STAGES {
                1 => self.await_copies(0),
                // The step to compute had landed before the last barrier.
                _ => self.skip_barrier(),
            }
            if ahead >= lead {
                compute(self, (ahead - lead) as usize);
            }
            self.require_barrier();
        }
    }
}
