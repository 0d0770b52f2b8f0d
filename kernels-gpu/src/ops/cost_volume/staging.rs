//! Moves a box of planes, rows and columns between an image of any strides and shared memory.

use super::tiling::Tiling;
use crate::tiles::{Grid, Place, Span, Walk};
use crate::view::access::{Access, Read, Write};
use crate::{Element, Quad, Thread};
use core::array::from_fn;

pub const PLANES: usize = 0;
pub const ROWS: usize = 1;
pub const COLUMNS: usize = 2;

/// To start a walk costs about as many instructions as this many of its steps.
const SETUP_STEPS: usize = 5;
/// The most steps of a walk along each axis. The compiler holds the offset of each row in registers.
const MAX_STEPS: [usize; 3] = [16, 6, 16];
/// Where the planes lie side by side, neighbouring threads take this many bytes of them: a sector.
const SECTOR: usize = 32;

/// Where a box lies in an image.
#[derive(Clone, Copy)]
pub struct Region<'k, T, A> {
    image: Grid<'k, T, 3, A>,
    origin: [i32; 3],
    spacing: [i32; 3],
}

impl<'k, T: Element, A: Access> Region<'k, T, A>
where
    Quad<T>: Element,
{
    #[inline(always)]
    pub fn new(image: Grid<'k, T, 3, A>, plane: i32, [y, x]: [i32; 2], tiling: &Tiling) -> Self {
        let [down, across] = tiling.spacing.map(|spacing| spacing.get() as i32);
        Self { image, origin: [plane, y, x], spacing: [1, down, across] }
    }

    /// The same box in quads along `axis`, if its alignment allows.
    #[inline(always)]
    pub fn quads_along(self, axis: usize) -> Option<Region<'k, Quad<T>, A>> {
        let Self { image, origin, spacing } = self;
        let is_aligned = (origin[axis] % 4 == 0) & (spacing[axis] == 1);
        let origin = from_fn(|i| if i == axis { origin[i] >> 2 } else { origin[i] });
        image.quads_along(axis).filter(|_| is_aligned).map(|image| Region {
            image,
            origin,
            spacing,
        })
    }
}

/// A box in shared memory, and the walks along one axis by which a block's threads cover it.
#[derive(Clone, Copy)]
pub struct Walks {
    pitches: [usize; 3],
    threads: usize,
    axis: usize,
    /// The box in which the walks start. Its side on `axis` is also their step.
    starts: [usize; 3],
    count: usize,
}

impl Walks {
    /// The cheapest walks whose step is at least `least_step`.
    pub const fn new(
        threads: usize,
        shape: [usize; 3],
        pitches: [usize; 3],
        axis: usize,
        least_step: usize,
    ) -> Self {
        let mut best = Self { pitches, threads, axis, starts: shape, count: 1 };
        let mut step = shape[axis];
        while step >= least_step && shape[axis] / step <= MAX_STEPS[axis] {
            let mut candidate = Self { count: shape[axis] / step, ..best };
            candidate.starts[axis] = step;
            if shape[axis].is_multiple_of(step) && candidate.cost() <= best.cost() {
                best = candidate;
            }
            step -= 1;
        }
        best
    }

    const fn total(&self) -> usize {
        self.starts[0] * self.starts[1] * self.starts[2]
    }

    const fn cost(&self) -> usize {
        self.total().div_ceil(self.threads) * (SETUP_STEPS + self.count)
    }

    /// Visits each of this thread's walks, with its part of `cells` and the pitch within that.
    #[inline(always)]
    fn each<T: Element, A: Access>(
        &self,
        thread: Thread,
        (region, is_planes_first): (Region<T, A>, bool),
        cells: Span<T>,
        visit: impl Fn(Span<T>, usize, Walk<T, 3, A>),
    ) {
        let ([planes, _, columns], axis) = (self.starts, self.axis);
        let pitch = self.starts[axis] * self.pitches[axis];
        let step = from_fn(|i| (i == axis).then_some(self.starts[i] as i32 * region.spacing[i]));
        let mut walk = thread.index() as u32;
        while walk < self.total() as u32 {
            let [planes, columns] = [planes as u32, columns as u32];
            let (row, rest) = (walk / (planes * columns), walk % (planes * columns));
            let start = match is_planes_first {
                true => [rest % planes, row, rest / planes],
                false => [rest / columns, row, rest % columns],
            };
            let first: u32 = (0..3).map(|i| start[i] * self.pitches[i] as u32).sum();
            let own = cells.part(first, (self.count - 1) * pitch + 1);
            let start = from_fn(|i| region.origin[i] + start[i] as i32 * region.spacing[i]);
            visit(own, pitch, region.image.walk(start, step));
            walk += self.threads as u32;
        }
    }

    /// Starts to copy the box into `cells`, with zeros outside the image.
    #[inline(always)]
    pub fn load<T: Element>(
        &self,
        thread: Thread,
        source: (Region<T, Read>, bool),
        cells: Span<T>,
    ) {
        self.each(
            thread,
            source,
            cells,
            #[inline(always)]
            |own, pitch, walk| copy_walk(thread, (own, pitch), self.count, |k| walk.at(k)),
        );
    }

    #[inline(always)]
    fn store<T: Element>(&self, thread: Thread, target: (Region<T, Write>, bool), cells: Span<T>) {
        self.each(
            thread,
            target,
            cells,
            #[inline(always)]
            |own, pitch, walk| {
                for k in 0..self.count {
                    walk.at(k).write_clipped(thread, own.read(thread, k * pitch));
                }
            },
        );
    }
}

/// A box whose rows are contiguous in shared memory. It moves in quads where the image allows, and
/// otherwise neighbouring threads take the elements that are neighbours in the image.
#[derive(Clone, Copy)]
pub struct Planar {
    quads: Walks,
    scalars: Walks,
}

impl Planar {
    /// The two pitches, of planes and of rows, are in quads.
    pub const fn new<T>(
        threads: usize,
        shape: [usize; 3],
        pitches: [usize; 2],
        axis: usize,
    ) -> Self {
        let ([planes, rows, columns], [plane, row]) = (shape, pitches);
        let least_step = if axis == PLANES { SECTOR / size_of::<T>() } else { 1 };
        Self {
            quads: Walks::new(threads, [planes, rows, columns / 4], [plane, row, 1], axis, 1),
            scalars: Walks::new(threads, shape, [4 * plane, 4 * row, 1], axis, least_step),
        }
    }

    /// As for [`Walks::load`].
    #[inline(always)]
    pub fn load<T: Element>(&self, thread: Thread, source: Region<T, Read>, cells: Span<Quad<T>>)
    where
        Quad<T>: Element,
    {
        match source.quads_along(COLUMNS) {
            Some(quads) => self.quads.load(thread, (quads, false), cells),
            None => {
                let is_planes_first = source.image.is_closer_along(PLANES);
                self.scalars.load(thread, (source, is_planes_first), cells.split());
            }
        }
    }

    /// Copies `cells` to the part of the box that lies in the image.
    #[inline(always)]
    pub fn store<T: Element>(&self, thread: Thread, target: Region<T, Write>, cells: Span<Quad<T>>)
    where
        Quad<T>: Element,
    {
        match target.quads_along(COLUMNS) {
            Some(quads) => self.quads.store(thread, (quads, false), cells),
            None => {
                let is_planes_first = target.image.is_closer_along(PLANES);
                self.scalars.store(thread, (target, is_planes_first), cells.split());
            }
        }
    }
}

/// Starts to copy `count` places to cells that lie `pitch` apart.
#[inline(always)]
pub fn copy_walk<'k, T: Element>(
    thread: Thread,
    (cells, pitch): (Span<T>, usize),
    count: usize,
    place: impl Fn(usize) -> Place<'k, T, Read>,
) {
    /// The longest walk of any kernel.
    const MOST: usize = 41;
    if size_of::<T>() >= 4 {
        for k in 0..count {
            cells.copy(thread, k * pitch, place(k));
        }
        return;
    }
    // Smaller elements pass through registers. All are asked for before the first is needed.
    let mut values = [T::zeroed(); MOST];
    for k in 0..count {
        values[k] = place(k).read_or_zero();
    }
    for k in 0..count {
        cells.write(thread, k * pitch, values[k]);
    }
}

/// The least pitch of at least `len` that leaves `remainder` in 8. Eight quads span the banks.
pub const fn banked(len: usize, remainder: usize) -> usize {
    len + (remainder + 8 - len % 8) % 8
}

pub const fn larger(one: usize, other: usize) -> usize {
    if one > other { one } else { other }
}
