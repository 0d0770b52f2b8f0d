//! Draws a mesh with several pixels to a triangle, or more.
//!
//! A block sets up each triangle with a thread. Then it goes round: a thread for each row finds the
//! samples that it covers, and a thread for each of those draws it. So all lanes are busy whatever the
//! triangles' shapes, and the atomics of a row share their sectors.

use super::depth::{Plane, widened};
use super::index::Corners;
use super::mesh::{Mesh, Shares};
use super::near_edge::{self, MAX_STEPS, NearEdge};
use super::triangle::{Triangle, Vertex};
use super::{STRIP, Scene};
use crate::{Block, InOut, Input, Output, Quad, Shared, Thread, kernel};

/// Also the rows of one round.
const THREADS: usize = 128;
/// The most, of all views, that a block takes. With more, fewer blocks fit to hide their setup.
pub const TRIANGLES: usize = 32;
/// A triangle that spans fewer pixels is drawn here.
pub(super) const MEDIUM: usize = 64;
const _: () = assert!(MEDIUM <= MAX_STEPS && TRIANGLES <= THREADS && THREADS <= 1 << u8::BITS);

/// The quads of a triangle that is set up: three edges, three of its plane, and its place.
const PARTS: usize = 7;
/// The two counters, which run on from round to round.
const ROWS: u32 = 0;
const SAMPLES: u32 = 1;

#[derive(Clone, Copy)]
struct Painter<'k> {
    scene: Scene,
    /// By part, then by triangle.
    setups: Shared<'k, Quad<u32>, { PARTS * TRIANGLES }>,
    /// For each row, its triangle.
    row_owners: Shared<'k, u8, { MEDIUM * TRIANGLES }>,
    rows: Shared<'k, Quad<u32>, THREADS>,
    /// For each sample of this round, its row.
    sample_owners: Shared<'k, u8, { MEDIUM * THREADS }>,
    counters: Shared<'k, u32, 2>,
}

/// What a thread knows of the rounds so far.
#[derive(Clone, Copy)]
struct Progress {
    rows: u32,
    samples: u32,
    has_more: bool,
}

/// `visible` is empty where all triangles are.
#[kernel(min_blocks = 12)]
pub fn draw_sparse(
    block: &mut Block<THREADS>,
    scene: Scene,
    shares: Shares,
    corners: Input<Corners, 1>,
    vertices: Input<Vertex, 1>,
    canvas: InOut<u64, 1>,
    visible: Input<u8, 2>,
    heads: InOut<u32, 1>,
    links: Output<Quad<u32>, 2>,
    setups: Shared<Quad<u32>, { PARTS * TRIANGLES }>,
    row_owners: Shared<u8, { MEDIUM * TRIANGLES }>,
    rows: Shared<Quad<u32>, THREADS>,
    sample_owners: Shared<u8, { MEDIUM * THREADS }>,
    counters: Shared<u32, 2>,
) {
    block.keep_loops_rolled();
    let (own_block, painter) =
        (block.index(), Painter { scene, setups, row_owners, rows, sample_owners, counters });
    block.phase(|thread| {
        if thread.index() < 2 {
            counters.write(thread, thread.index(), 0);
        }
    });
    block.phase(
        #[inline(always)]
        |thread| {
            let (names, is_taken) = shares.of::<1>(scene, own_block, thread);
            if is_taken {
                Mesh { scene, corners, vertices }.if_drawn(
                    thread,
                    (visible, heads),
                    names,
                    #[inline(always)]
                    |triangle| {
                        if triangle.is_within(MEDIUM) {
                            painter.set_up(thread, triangle, names);
                        } else {
                            scene.bins.add(thread, (heads, links), names, triangle.bounds(scene));
                        }
                    },
                );
            }
        },
    );
    let mut progress = block.per_thread(Progress { rows: 0, samples: 0, has_more: false });
    loop {
        block.phase_with(
            &mut progress,
            #[inline(always)]
            |thread, progress| {
                let (row, rows) =
                    (progress.rows + thread.index() as u32, counters.read(thread, ROWS));
                if row < rows {
                    painter.find_samples(thread, row, progress.samples);
                }
                progress.rows += THREADS as u32;
                progress.has_more = progress.rows < rows;
            },
        );
        let has_more = block.any(&progress, |progress| progress.has_more);
        block.phase_with(
            &mut progress,
            #[inline(always)]
            |thread, progress| {
                let (mut sample, count) =
                    (thread.index() as u32, counters.read(thread, SAMPLES) - progress.samples);
                progress.samples += count;
                while sample < count.min((MEDIUM * THREADS) as u32) {
                    painter.draw_sample(thread, sample, canvas);
                    sample += THREADS as u32;
                }
            },
        );
        if !has_more {
            break;
        }
    }
}

impl Painter<'_> {
    #[inline(always)]
    fn kept(self, thread: Thread, part: usize, owner: u32) -> Quad<u32> {
        self.setups.read(thread, part * TRIANGLES + owner as usize % TRIANGLES)
    }

    #[inline(always)]
    fn set_up(self, thread: Thread, triangle: Triangle, [index, view]: [u32; 2]) {
        let keep = |part: usize, quad| {
            self.setups.write(thread, part * TRIANGLES + thread.index() % TRIANGLES, quad)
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
            owners.write(thread, row, thread.index() as u8);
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
    fn draw_sample(self, thread: Thread, sample: u32, canvas: InOut<u64, 1>) {
        let row = usize::from(self.sample_owners.read(thread, sample)) % THREADS;
        let [low_bits, high_bits, start, to_column_and_owner] = self.rows.read(thread, row);
        let [index, _, low, high] = self.kept(thread, 5, to_column_and_owner & 0xff);
        let plane = Plane::unpacked(
            [[0; 4], self.kept(thread, 4, to_column_and_owner & 0xff)],
            [low, high],
        );
        let of_row = f64::from_bits(u64::from(high_bits) << 32 | u64::from(low_bits));
        let column = (to_column_and_owner as i32 >> 8) + sample as i32;
        canvas.atomic_max(
            thread,
            start + column as u32 * STRIP as u32,
            plane.key(of_row, widened(column), index),
        );
    }
}
