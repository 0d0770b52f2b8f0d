//! Loads the upstream gradient into shared memory, as the weights of a stage.

use super::gradient_tile::{GradientTile, Stage};
use super::staging::{Layout, MOST_HELD, Share, is_closer_along, last_cell};
use super::tiling::Footprint;
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{Pattern, Read, SharedSlice, from_fn};

/// Two-byte weights that a thread asks for before it waits for the first.
const IN_FLIGHT: usize = 40;

/// A box of the tile's rows, the window's columns and the tile's columns.
#[derive(Clone, Copy)]
pub struct Weights {
    /// For an upstream gradient whose pixels lie side by side.
    by_pixel: Order,
    /// For one whose window lies side by side.
    by_window: Order,
}

/// The threads cover a smaller box, which they repeat. The last repeats may reach past the whole.
#[derive(Clone, Copy)]
struct Order {
    shape: [usize; 3],
    /// Cells between neighbours on each axis.
    pitches: [usize; 3],
    threads: [usize; 3],
    is_window_first: bool,
    layout: Layout<4>,
}

/// One thread's part of the weights.
#[derive(Clone, Copy)]
pub enum WeightShare<'k, T> {
    Pixels(Share<'k, T, 4, Read>),
    Window(Share<'k, T, 4, Read>),
}

#[inline_all]
impl Weights {
    pub const fn new(threads: usize, footprint: &Footprint, pitches: [usize; 3]) -> Self {
        Self {
            by_pixel: Order::new(threads, footprint, pitches, false),
            by_window: Order::new(threads, footprint, pitches, true),
        }
    }

    /// The thread's part in `stage`, from which the later stages of its sweep follow.
    pub fn share<'k, T: Float<Wide = f32>>(
        &self,
        thread: usize,
        tile: &GradientTile<'k, T>,
        stage: Stage,
    ) -> WeightShare<'k, T>
    where
        Quad<T>: Element,
    {
        if is_closer_along(tile.upstream.strides(), 1) {
            WeightShare::Window(self.by_window.share(thread, tile, stage))
        } else {
            WeightShare::Pixels(self.by_pixel.share(thread, tile, stage))
        }
    }

    /// Loads the weights of `ROWS` neighbouring halo rows, each into its `cells`, which reach well
    /// past the box. `stages` are that of the share, and how far past it the first row lies.
    pub fn load<'k, T: Float<Wide = f32>, const ROWS: usize>(
        &self,
        thread: Thread,
        (tile, share): (&GradientTile<T>, &WeightShare<T>),
        stages: [Stage; 2],
        cells: impl Fn(usize) -> SharedSlice<'k, Quad<T>>,
    ) where
        Quad<T>: Element,
    {
        let scalars = |row: usize| cells(row).split();
        match share {
            WeightShare::Pixels(share) => {
                self.by_pixel.load::<T, ROWS>(thread, (tile, share), stages, scalars)
            }
            WeightShare::Window(share) => {
                self.by_window.load::<T, ROWS>(thread, (tile, share), stages, scalars)
            }
        }
    }
}

#[inline_all]
impl Order {
    const fn new(
        count: usize,
        footprint: &Footprint,
        pitches: [usize; 3],
        is_window_first: bool,
    ) -> Self {
        let ([rows, width], columns) = (footprint.tile, footprint.window_columns());
        let shape = [rows, columns, width];
        let down = if count < rows * width { count / width } else { rows };
        let threads = match is_window_first {
            true => [1, columns, width.div_ceil(width.div_ceil(count / columns))],
            false => [down, count / (down * width), width],
        };
        let (mut counts, mut steps, mut axis) = ([0; 3], [0; 3], 0);
        while axis < 3 {
            counts[axis] = shape[axis].div_ceil(threads[axis]) as u8;
            steps[axis] = threads[axis] * pitches[axis];
            axis += 1;
        }
        let moves =
            [[true, false, true, false], [false, true, false, true], [false, false, false, true]];
        let [_, down, across] = footprint.live_axes();
        let live = [down, across, down, across];
        let layout = Layout {
            pattern: Pattern::new(counts, moves, live),
            pitches: steps,
            last_start: last_cell(threads, pitches),
        };
        Self { shape, pitches, threads, is_window_first, layout }
    }

    const fn thread_count(&self) -> usize {
        self.threads[0] * self.threads[1] * self.threads[2]
    }

    /// The thread's place in the smaller box.
    fn start<T>(&self, thread: usize, tile: &GradientTile<T>) -> [usize; 3] {
        let ([rows, windows, columns], thread) =
            (self.threads, thread.min(self.thread_count() - 1));
        if !self.is_window_first {
            return [thread / columns % rows, thread / (columns * rows), thread % columns];
        }
        // Neighbours start at pixels whose weights lie together, though the pixels of `b` differ.
        let lag = if tile.is_of_b { (columns - 1) * tile.footprint.step } else { 0 };
        [0, thread % windows, (thread / windows + thread % windows * lag) % columns]
    }

    fn share<'k, T: Float<Wide = f32>>(
        &self,
        thread: usize,
        tile: &GradientTile<'k, T>,
        stage: Stage,
    ) -> Share<'k, T, 4, Read>
    where
        Quad<T>: Element,
    {
        let steps = from_fn(|axis| {
            let [row, v, x] = from_fn(|i| if i == axis { self.threads[i] as i32 } else { 0 });
            tile.weight_step([-row, v], [row, x]).map(|step| step as i16)
        });
        let own = self.start(thread, tile);
        let cursor = tile.upstream.cursor(&self.layout.pattern, tile.weight_in(stage, own), steps);
        Share { cursor, first: (0..3).map(|i| (own[i] * self.pitches[i]) as u32).sum() }
    }

    fn load<'k, T: Float<Wide = f32>, const ROWS: usize>(
        &self,
        thread: Thread,
        (tile, share): (&GradientTile<T>, &Share<T, 4, Read>),
        [stage, later]: [Stage; 2],
        cells: impl Fn(usize) -> SharedSlice<'k, T>,
    ) where
        Quad<T>: Element,
    {
        if thread.index() >= self.thread_count() {
            return;
        }
        let own = self.start(thread.index(), tile);
        let exists =
            |index: [usize; 3]| (1..3).all(|i| own[i] + index[i] * self.threads[i] < self.shape[i]);
        let owns_first = (stage.group + later.group == 0) | (own[1] > 0);
        let tests = (exists, |[_, v, _]: [usize; 3]| owns_first | (v > 0));
        let first_v = later.group * tile.footprint.window_pitch as i32;
        let together = (IN_FLIGHT / self.layout.places()).clamp(1, ROWS);
        for batch in 0..ROWS.div_ceil(together) {
            let (mut held, first) = ([[T::zeroed(); MOST_HELD]; ROWS], batch * together);
            for row in first..ROWS.min(first + together) {
                let shift = tile.weight_step([later.halo_row + row as i32, first_v], [0; 2]);
                self.layout.request(thread, (share, shift), tests, cells(row), &mut held[row]);
            }
            for row in first..ROWS.min(first + together) {
                self.layout.deliver(thread, share, exists, cells(row), &held[row]);
            }
        }
    }
}
