//! Draws a few triangles of medium size onto the canvas, with a whole block.
//!
//! A thread sets up each. Then the block goes round: a thread for each row finds the samples that it
//! covers, and a thread for each of those draws it. So all lanes are busy whatever the triangles' shapes,
//! and the atomics of a row share their sectors.

use super::depth::{Plane, widened};
use super::near_edge::{self, MAX_STEPS, NearEdge};
use super::triangle::Triangle;
use super::{STRIP, Scene};
use crate::{Block, InOut, PerThread, Quad, Shared, Thread};

/// Also the rows of one round.
pub const THREADS: usize = 128;
/// The most at once. With more, fewer blocks fit to hide their setup.
pub const TRIANGLES: usize = 32;
/// A medium triangle spans fewer pixels.
pub const MEDIUM: usize = 64;
const _: () = assert!(MEDIUM <= MAX_STEPS && TRIANGLES <= THREADS && THREADS <= 1 << u8::BITS);

/// The quads of a triangle that is set up: three edges, three of its plane, and its place.
const PARTS: usize = 7;
/// The counters. The first two run on from round to round.
const ROWS: u32 = 0;
const SAMPLES: u32 = 1;
const PLACES: u32 = 2;

/// Of the quads that a [`Painter`] needs.
pub const QUADS: usize = PARTS * TRIANGLES + THREADS;
/// Of the bytes.
pub const OWNERS: usize = MEDIUM * (TRIANGLES + THREADS);

#[derive(Clone, Copy)]
pub struct Painter<'k> {
    scene: Scene,
    canvas: InOut<'k, u64, 1>,
    /// By part, then by triangle.
    setups: Shared<'k, Quad<u32>, { PARTS * TRIANGLES }>,
    /// For each row, its triangle.
    row_owners: Shared<'k, u8, { MEDIUM * TRIANGLES }>,
    rows: Shared<'k, Quad<u32>, THREADS>,
    /// For each sample of this round, its row.
    sample_owners: Shared<'k, u8, { MEDIUM * THREADS }>,
    counters: Shared<'k, u32, 3>,
}

/// What a thread knows of the rounds so far.
#[derive(Clone, Copy)]
struct Progress {
    rows: u32,
    samples: u32,
    has_more: bool,
}

impl<'k> Painter<'k> {
    #[inline(always)]
    pub fn new(
        scene: Scene,
        canvas: InOut<'k, u64, 1>,
        (quads, owners, counters): (
            Shared<'k, Quad<u32>, QUADS>,
            Shared<'k, u8, OWNERS>,
            Shared<'k, u32, 3>,
        ),
    ) -> Self {
        let (setups, rows) = (quads.window(0), quads.window(PARTS * TRIANGLES));
        let (row_owners, sample_owners) = (owners.window(0), owners.window(MEDIUM * TRIANGLES));
        Self { scene, canvas, setups, row_owners, rows, sample_owners, counters }
    }

    /// Comes before the phase that sets triangles up.
    #[inline(always)]
    pub fn start(self, block: &mut Block<THREADS>) {
        block.phase(|thread| {
            if thread.index() < 3 {
                self.counters.write(thread, thread.index(), 0);
            }
        });
    }

    /// Draws a triangle for each thread that has one `pending`. `find` gives it, and its index and view.
    #[inline(always)]
    pub fn draw_pending(
        self,
        block: &mut Block<THREADS>,
        pending: &mut PerThread<bool, THREADS>,
        find: impl Fn(Thread) -> (Triangle, [u32; 2]) + Sync,
    ) {
        while block.any_own(pending, |&is_pending| is_pending) {
            self.start(block);
            block.phase_with(
                pending,
                #[inline(always)]
                |thread, is_pending| {
                    let place = self.counters.atomic_add(thread, PLACES, u32::from(*is_pending));
                    if *is_pending & (place < TRIANGLES as u32) {
                        let (triangle, names) = find(thread);
                        self.set_up(thread, place, triangle, names);
                        *is_pending = false;
                    }
                },
            );
            self.draw(block);
        }
    }

    /// Draws those that are set up.
    #[inline(always)]
    pub fn draw(self, block: &mut Block<THREADS>) {
        let mut progress = block.per_thread(Progress { rows: 0, samples: 0, has_more: false });
        loop {
            block.phase_with(
                &mut progress,
                #[inline(always)]
                |thread, progress| {
                    let (row, rows) =
                        (progress.rows + thread.index() as u32, self.counters.read(thread, ROWS));
                    if row < rows {
                        self.find_samples(thread, row, progress.samples);
                    }
                    progress.rows += THREADS as u32;
                    progress.has_more = progress.rows < rows;
                },
            );
            let has_more = block.any_own(&progress, |progress| progress.has_more);
            block.phase_with(
                &mut progress,
                #[inline(always)]
                |thread, progress| {
                    let (mut sample, count) = (
                        thread.index() as u32,
                        self.counters.read(thread, SAMPLES) - progress.samples,
                    );
                    progress.samples += count;
                    while sample < count.min((MEDIUM * THREADS) as u32) {
                        self.draw_sample(thread, sample);
                        sample += THREADS as u32;
                    }
                },
            );
            if !has_more {
                break;
            }
        }
    }

    #[inline(always)]
    fn kept(self, thread: Thread, part: usize, owner: u32) -> Quad<u32> {
        self.setups.read(thread, part * TRIANGLES + owner as usize % TRIANGLES)
    }

    /// `place` is below [`TRIANGLES`].
    #[inline(always)]
    pub fn set_up(self, thread: Thread, place: u32, triangle: Triangle, [index, view]: [u32; 2]) {
        let keep = |part: usize, quad| {
            self.setups.write(thread, part * TRIANGLES + place as usize % TRIANGLES, quad)
        };
        let plane = Plane::of::<true>(triangle, self.scene);
        keep(3, plane.packed()[0]);
        keep(4, plane.packed()[1]);
        keep(5, [index, 0, plane.range[0].to_bits(), plane.range[1].to_bits()]);
        let bounds = triangle.bounds(self.scene);
        let (edges, area) = NearEdge::of::<true>(triangle, self.scene, bounds.first);
        for part in 0..3 {
            keep(part, edges[part].packed());
        }
        let ([width, height], [left, top]) = (bounds.size(), bounds.first);
        let rows = if area == 0 { 0 } else { height as u32 };
        let first_row = self.counters.atomic_add(thread, ROWS, rows);
        keep(6, [(top << 16 | left) as u32, width as u32, first_row, view]);
        let owners = self.row_owners.span().part(first_row, rows as usize);
        for row in 0..rows {
            owners.write(thread, row, place as u8);
        }
    }

    /// Keeps the row's part of the plane, and what turns a sample's number into its column.
    #[inline(always)]
    fn find_samples(self, thread: Thread, row: u32, earlier_samples: u32) {
        let owner = self.row_owners.read(thread, row as usize % (MEDIUM * TRIANGLES)).into();
        let [first_pixel, width, first_row, view] = self.kept(thread, 6, owner);
        let (down, mut columns) = (row - first_row, 0..width as i32);
        for part in 0..3 {
            columns = near_edge::clip(columns, self.kept(thread, part, owner), down as i32);
        }
        let count = (columns.end - columns.start).max(0) as u32;
        let first = self.counters.atomic_add(thread, SAMPLES, count) - earlier_samples;
        let plane = Plane::unpacked([self.kept(thread, 3, owner), [0; 4]], [0; 2]);
        let of_row = plane.sum.of_row(((first_pixel >> 16) + down) as i32).to_bits();
        let shift = (columns.start as u32).wrapping_sub(first);
        let start = self.scene.place_on_canvas(view, [0, (first_pixel >> 16) as i32 + down as i32]);
        let to_column = (first_pixel & 0xffff).wrapping_add(shift);
        self.rows.write(
            thread,
            thread.index(),
            [of_row as u32, (of_row >> 32) as u32, start, to_column << 8 | owner],
        );
        let owners = self.sample_owners.span().part(first, count as usize);
        for sample in 0..count {
            owners.write(thread, sample, thread.index() as u8);
        }
    }

    #[inline(always)]
    fn draw_sample(self, thread: Thread, sample: u32) {
        let row = usize::from(self.sample_owners.read(thread, sample)) % THREADS;
        let [low_bits, high_bits, start, to_column_and_owner] = self.rows.read(thread, row);
        let [index, _, low, high] = self.kept(thread, 5, to_column_and_owner & 0xff);
        let plane = Plane::unpacked(
            [[0; 4], self.kept(thread, 4, to_column_and_owner & 0xff)],
            [low, high],
        );
        let of_row = f64::from_bits(u64::from(high_bits) << 32 | u64::from(low_bits));
        let column = (to_column_and_owner as i32 >> 8) + sample as i32;
        self.canvas.atomic_max(
            thread,
            start + column as u32 * STRIP as u32,
            plane.key(of_row, widened(column), index),
        );
    }
}
