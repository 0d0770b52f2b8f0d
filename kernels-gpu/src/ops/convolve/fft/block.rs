//! The transform of a block's points, in three passes through shared memory.
//!
//! A thread takes points that are `THREADS`, then 16, then 1 apart. In each phase it writes only the
//! cells that it read, so one barrier parts two passes.

use super::super::number::{RealSum, Sum};
use super::butterfly::{self, Column, Points, RADIX, STAGES, root, times};
use super::segments::scale;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{SharedSlice, opaque};

/// A spare cell after every run of points keeps each pass's accesses in distinct banks.
const RUN_PITCH: usize = RADIX + 1;

/// Threads of a block, whose points then take 32 KiB.
pub const fn threads<R>() -> usize {
    (32 << 10) / (RADIX * size_of::<Complex<R>>())
}

/// The points of a block, and a root of the second pass for each thread.
pub(super) const fn cell_count<R>() -> usize {
    (RUN_PITCH + 1) * threads::<R>()
}

#[derive(Clone, Copy)]
pub(super) struct Transform<'k, R, const THREADS: usize> {
    pub cells: SharedSlice<'k, Complex<R>>,
    /// Of the first pass. With fewer than [`STAGES`], the block holds several shorter transforms.
    pub stages: u32,
}

#[inline_all]
impl<'k, R: RealSum, const THREADS: usize> Transform<'k, R, THREADS> {
    const SECOND_STAGES: u32 = THREADS.ilog2() - STAGES;

    /// The phase before either method below. Point `i * THREADS + thread` is the `i`th of `points`.
    pub fn begin(self, thread: Thread, mut points: Points<R>) {
        let index = thread.index() as u32;
        let frequency = (index >> STAGES).reverse_bits() >> (32 - Self::SECOND_STAGES);
        let phase = (frequency * (index % RADIX as u32)) << (32 - THREADS.ilog2());
        self.cells.write(thread, RUN_PITCH * THREADS + thread.index(), root(phase));
        self.column(index).forward(&mut points);
        self.first(thread).write(thread, points);
    }

    /// As if the thread had begun with points that were `factor` times as large.
    pub fn rescale(self, thread: Thread, factor: f32) {
        let mut points = self.first(thread).read(thread);
        scale(&mut points, factor);
        self.first(thread).write(thread, points);
    }

    /// `finish` gets a thread's part of the spectrum, in an order that only depends on the length.
    pub fn forward(self, block: &mut Block<THREADS>, finish: impl Fn(Thread, Points<R>) + Sync) {
        block.phase(|thread| {
            let mut points = self.second(thread).read(thread);
            butterfly::forward(&mut points, Self::SECOND_STAGES);
            self.twiddle(thread, &mut points, false);
            self.second(thread).write(thread, points);
        });
        block.phase(|thread| {
            let mut points = self.third(thread).read(thread);
            butterfly::forward(&mut points, STAGES);
            finish(thread, points);
        });
    }

    /// The circular convolution of the points with a filter, or with `is_correlation` their
    /// circular correlation. `spectrum` gives what `forward` gave for the filter, over the length.
    pub fn filter(
        self,
        block: &mut Block<THREADS>,
        (spectrum, is_correlation): (impl Fn(usize) -> Complex<R> + Sync, bool),
        store: impl Fn(Thread, Points<R>) + Sync,
    ) {
        self.forward(block, |thread, mut points| {
            for i in 0..RADIX {
                let gain = spectrum(i * THREADS + thread.index());
                points[i] = times(points[i], gain.conjugate_if(is_correlation));
            }
            butterfly::inverse(&mut points, STAGES);
            self.third(thread).write(thread, points);
        });
        block.phase(|thread| {
            let mut points = self.second(thread).read(thread);
            self.twiddle(thread, &mut points, true);
            butterfly::inverse(&mut points, Self::SECOND_STAGES);
            self.second(thread).write(thread, points);
        });
        block.phase(|thread| {
            let mut points = self.first(thread).read(thread);
            // To keep the first pass's factors until here would take 30 registers.
            self.column(opaque(thread.index() as u32)).inverse(&mut points);
            store(thread, points);
        });
    }

    fn column(self, index: u32) -> Column {
        Column { index, log2_pitch: THREADS.ilog2(), stages: self.stages }
    }

    fn twiddle(self, thread: Thread, points: &mut Points<R>, is_inverse: bool) {
        let roots =
            self.cells.part(RUN_PITCH * THREADS + thread.index() % RADIX, THREADS - RADIX + 1);
        let rows = THREADS / RADIX;
        for row in 1..rows {
            let factor = roots.read(thread, row * RADIX).conjugate_if(is_inverse);
            for run in 0..RADIX / rows {
                points[run * rows + row] = times(points[run * rows + row], factor);
            }
        }
    }

    fn first(self, thread: Thread) -> Cells<'k, R> {
        self.line(thread.index() + thread.index() / RADIX, THREADS / RADIX * RUN_PITCH)
    }

    fn second(self, thread: Thread) -> Cells<'k, R> {
        self.line(thread.index() / RADIX * RADIX * RUN_PITCH + thread.index() % RADIX, RUN_PITCH)
    }

    fn third(self, thread: Thread) -> Cells<'k, R> {
        self.line(thread.index() * RUN_PITCH, 1)
    }

    fn line(self, start: usize, pitch: usize) -> Cells<'k, R> {
        Cells { all: self.cells, start: start as u32, pitch: pitch as u32 }
    }
}

/// Where a thread's points lie in one pass.
#[derive(Clone, Copy)]
struct Cells<'k, R> {
    all: SharedSlice<'k, Complex<R>>,
    start: u32,
    pitch: u32,
}

#[inline_all]
impl<R: RealSum> Cells<'_, R> {
    fn read(self, thread: Thread) -> Points<R> {
        self.all.read_stepped(thread, self.start, self.pitch)
    }

    fn write(self, thread: Thread, points: Points<R>) {
        self.all.write_stepped(thread, self.start, self.pitch, points);
    }
}
