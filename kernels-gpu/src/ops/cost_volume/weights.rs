//! Loads the upstream gradient into shared memory, as the weights of a stage.

use super::gradient_tile::{GradientTile, Stage};
use super::staging::{Layout, MOST_HELD, Share, larger};
use super::tiling::Footprint;
use crate::float::Float;
use crate::tiles::{Pattern, Span};
use crate::view::access::Read;
use crate::{Element, Quad, Thread};
use core::array::from_fn;

/// A box of the tile's rows, the window's columns and the tile's columns.
#[derive(Clone, Copy)]
pub struct Weights {
    /// Cells between neighbours on those three axes.
    pitches: [usize; 3],
    step: usize,
    /// For an upstream gradient whose pixels lie side by side, and for one whose window does.
    by_pixel: Order,
    by_window: Order,
}

/// The threads cover a smaller box, which they repeat.
#[derive(Clone, Copy)]
struct Order {
    threads: [usize; 3],
    layout: Layout<4>,
}

/// One thread's part of the weights.
#[derive(Clone, Copy)]
pub struct WeightShare<'k, T> {
    share: Share<'k, T, 4, Read>,
    is_by_window: bool,
}

impl Order {
    const fn new(footprint: &Footprint, threads: [usize; 3], pitches: [usize; 3]) -> Self {
        let shape = [footprint.tile[0], footprint.window_columns(), footprint.tile[1]];
        let (mut counts, mut steps, mut axis) = ([0; 3], [0; 3], 0);
        while axis < 3 {
            counts[axis] = shape[axis].div_ceil(threads[axis]) as u8;
            steps[axis] = threads[axis] * pitches[axis];
            axis += 1;
        }
        let moves =
            [[true, false, true, false], [false, true, false, true], [false, false, false, true]];
        let is_wide = footprint.sweeps_groups;
        let pattern = Pattern { counts, moves, live: [true, is_wide, true, is_wide] };
        Self { threads, layout: Layout { pattern, pitches: steps } }
    }

    const fn span(&self, pitches: [usize; 3]) -> usize {
        let (mut span, mut axis) = (1, 0);
        while axis < 3 {
            span += (self.threads[axis] * self.layout.pattern.counts[axis] as usize - 1)
                * pitches[axis];
            axis += 1;
        }
        span
    }

    const fn thread_count(&self) -> usize {
        self.threads[0] * self.threads[1] * self.threads[2]
    }
}

impl Weights {
    pub const fn new(threads: usize, footprint: &Footprint, pitches: [usize; 3]) -> Self {
        let ([rows, width], columns) = (footprint.tile, footprint.window_columns());
        let down = if threads < rows * width { threads / width } else { rows };
        let across = width.div_ceil(width.div_ceil(threads / columns));
        Self {
            pitches,
            step: footprint.step,
            by_pixel: Order::new(footprint, [down, threads / (down * width), width], pitches),
            by_window: Order::new(footprint, [1, columns, across], pitches),
        }
    }

    /// Cells that the threads' patterns span, which may reach past the box.
    pub const fn len(&self) -> usize {
        larger(self.by_pixel.span(self.pitches), self.by_window.span(self.pitches))
    }

    /// The thread's first row, column of the window and column of the tile.
    #[inline(always)]
    fn start<const IS_BY_WINDOW: bool>(&self, thread: usize, is_of_b: bool) -> [usize; 3] {
        let order = if IS_BY_WINDOW { &self.by_window } else { &self.by_pixel };
        let ([rows, windows, columns], thread) =
            (order.threads, thread.min(order.thread_count() - 1));
        if !IS_BY_WINDOW {
            return [thread / columns % rows, thread / (columns * rows), thread % columns];
        }
        // Neighbours start at pixels whose weights lie together, though the pixels of `b` differ.
        let (v, lag) =
            (thread % windows, if is_of_b { columns * self.step - self.step } else { 0 });
        [0, v, (thread / windows + v * lag) % columns]
    }

    /// The thread's part in `stage`, from which the later stages of its sweep follow.
    #[inline(always)]
    pub fn share<'k, T: Float<Wide = f32>>(
        &self,
        thread: usize,
        tile: &GradientTile<'k, T>,
        stage: Stage,
    ) -> WeightShare<'k, T>
    where
        Quad<T>: Element,
    {
        let is_by_window = tile.upstream.is_closer_along(1);
        let share = if is_by_window {
            self.share_from(&self.by_window, self.start::<true>(thread, tile.is_of_b), tile, stage)
        } else {
            self.share_from(&self.by_pixel, self.start::<false>(thread, tile.is_of_b), tile, stage)
        };
        WeightShare { share, is_by_window }
    }

    #[inline(always)]
    fn share_from<'k, T: Float<Wide = f32>>(
        &self,
        order: &Order,
        own: [usize; 3],
        tile: &GradientTile<'k, T>,
        stage: Stage,
    ) -> Share<'k, T, 4, Read>
    where
        Quad<T>: Element,
    {
        let steps = from_fn(|axis| {
            let [row, v, x] = from_fn(|i| if i == axis { order.threads[i] as i32 } else { 0 });
            tile.weight_step([-row, v], [row, x])
        });
        let cursor = tile.upstream.cursor(&order.layout.pattern, tile.weight_in(stage, own), steps);
        Share { cursor, first: (0..3).map(|i| (own[i] * self.pitches[i]) as u32).sum() }
    }

    /// Loads the weights of the first `count` of `ROWS` neighbouring halo rows, each into its `cells`.
    /// `later` is how far the first lies past the share's stage.
    #[inline(always)]
    pub fn load<'k, T: Float<Wide = f32>, const ROWS: usize>(
        &self,
        thread: Thread,
        (tile, share): (&GradientTile<T>, &WeightShare<T>),
        (stage, later): (Stage, Stage),
        cells: impl Fn(usize) -> Span<'k, T>,
    ) where
        Quad<T>: Element,
    {
        // Each branch has its own constants.
        if share.is_by_window {
            self.load_in::<T, ROWS, true>(thread, (tile, &share.share), (stage, later), cells);
        } else {
            self.load_in::<T, ROWS, false>(thread, (tile, &share.share), (stage, later), cells);
        }
    }

    #[inline(always)]
    fn load_in<'k, T: Float<Wide = f32>, const ROWS: usize, const IS_BY_WINDOW: bool>(
        &self,
        thread: Thread,
        (tile, share): (&GradientTile<T>, &Share<T, 4, Read>),
        (stage, later): (Stage, Stage),
        cells: impl Fn(usize) -> Span<'k, T>,
    ) where
        Quad<T>: Element,
    {
        let order = if IS_BY_WINDOW { &self.by_window } else { &self.by_pixel };
        if thread.index() >= order.thread_count() {
            return;
        }
        let [_, first_v, first_x] = self.start::<IS_BY_WINDOW>(thread.index(), tile.is_of_b);
        let ([_, windows, columns], footprint) = (order.threads, tile.footprint);
        let exists = |[_, j, k]: [usize; 3]| {
            (first_v + j * windows < footprint.window_columns())
                & (first_x + k * columns < footprint.tile[1])
        };
        let owns_first = (stage.group + later.group == 0) | (first_v > 0);
        let tests = (exists, |[_, j, _]: [usize; 3]| owns_first | (j > 0));
        // Rows go together while their weights fit the registers.
        let together = (40 / order.layout.pattern.len()).clamp(1, ROWS);
        for batch in 0..ROWS.div_ceil(together) {
            let (mut held, first) = ([[T::zeroed(); MOST_HELD]; ROWS], batch * together);
            for row in first..ROWS.min(first + together) {
                let window =
                    [later.halo_row + row as i32, later.group * tile.footprint.window_pitch as i32];
                let source = (share, tile.weight_step(window, [0; 2]));
                order.layout.request(thread, source, tests, cells(row), &mut held[row]);
            }
            for row in first..ROWS.min(first + together) {
                order.layout.deliver(thread, share, exists, cells(row), &held[row]);
            }
        }
    }
}
