//! Matrices in shared memory, and the loop that stages them from global memory.

use super::{Operand, Span};
use crate::block::{Block, Thread};
use crate::element::{Element, Quad, VECTOR_BYTES};
use crate::index::Index;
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
    pub(super) lines: Span<'k, Line>,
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
    pub(crate) const LINES: usize = STAGES * ROWS * Self::PITCH;

    #[inline(always)]
    pub(crate) fn new(lines: Span<'k, Line>) -> Self {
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
    fn locate<U: Element>(self, index: impl Index<2>) -> (Span<'k, U>, usize) {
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
        cells.read_once(thread, position)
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
        cells.read_once(thread, position)
    }

    /// The factor of the tensor cores that has this `shape` and `corner`.
    #[inline(always)]
    pub(super) fn operand(
        self,
        corner: [usize; 2],
        shape: [usize; 2],
        has_terms_across: bool,
    ) -> Operand {
        self.lines.site.check_span(corner[0] as i64, shape[0], ROWS);
        self.lines.site.skip_axes(1).check_span(corner[1] as i64, shape[1], COLUMNS);
        assert!(corner[1].is_multiple_of(Self::PER_LINE), "a product's column is no multiple of 8");
        let down = const { 8 * Self::PITCH } as u16;
        Operand {
            start: corner[0] * Self::PITCH + corner[1] / Self::PER_LINE,
            line_pitch: Self::PITCH as u16,
            later_terms: if has_terms_across { 1 } else { down },
            later_rows: if has_terms_across { down } else { 0 },
            is_line_of_terms: has_terms_across,
        }
    }
}

/// One thread's part in loading one step of a [`pipeline`](Block::pipeline).
#[derive(Clone, Copy)]
pub struct Loader<'p, const STAGES: usize> {
    thread: Thread<'p>,
    step: usize,
}

impl<const STAGES: usize> Loader<'_, STAGES> {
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
        target: Span<'_, T>,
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
    /// The tiles have 1 to 4 `STAGES`. With more than one, later steps load while this one is computed.
    /// The copies pass no register on compute capability 8.0 and later.
    #[inline(always)]
    pub fn pipeline<const STAGES: usize>(
        &mut self,
        steps: usize,
        load: impl Fn(Loader<'_, STAGES>) + Sync,
        mut compute: impl FnMut(&mut Self, usize),
    ) {
        const { assert!(matches!(STAGES, 1..=4), "a pipeline has 1 to 4 stages") };
        // One loop, so that the code of `load` and of `compute` exists once.
        for ahead in 0..steps.saturating_add(STAGES - 1) {
            self.await_copies(STAGES.saturating_sub(2));
            self.phase(
                #[inline(always)]
                |thread| {
                    if ahead < steps {
                        load(Loader { thread, step: ahead });
                    }
                },
            );
            match STAGES {
                1 => self.await_copies(0),
                // The step to compute had landed before the last barrier.
                _ => self.skip_barrier(),
            }
            if let Some(step) = ahead.checked_sub(STAGES - 1) {
                compute(self, step);
            }
            self.require_barrier();
        }
    }
}
