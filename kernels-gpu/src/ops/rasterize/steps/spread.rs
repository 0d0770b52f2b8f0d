//! Shares out a tile's values among the vertices.
//!
//! A thread walks down one channel of one column, and adds to the gradient only where the triangle changes. The
//! channels of a vertex are neighbours, so their atomics share a sector.

use super::sample::Number;
use super::sums::Sums;
use super::tile::{HEIGHT, PIXELS, Shown, THREADS, Tile, Triples, WIDTH, is_covered, number_of};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::from_fn;

/// A value for each thread in each row.
pub const VALUES: usize = HEIGHT * THREADS;

#[derive(Clone, Copy)]
pub struct Spreader<'k, T> {
    pub tile: Tile<'k>,
    pub sums: Sums<'k, T>,
    pub shown: Shared<'k, Shown, PIXELS>,
    pub weights: Triples<'k, T>,
    /// By row, then by thread. Neither these nor the weights are read for the background.
    pub values: Shared<'k, T, VALUES>,
}

#[inline_all]
impl<T: Number> Spreader<'_, T> {
    /// A thread's column and channel, in the round that starts at this element of a row.
    fn place(self, thread: Thread, first: u32) -> Option<[i32; 2]> {
        let mut column = first + thread.index() as u32;
        let channel = self.tile.frame.channels.take_digit(&mut column);
        (column < WIDTH as u32).then_some([column as i32, channel])
    }

    /// Takes the elements of each row from `first`. Each thread first calls `load` with its column and channel.
    pub fn round(
        self,
        block: &mut Block<THREADS>,
        first: u32,
        load: impl Fn(Thread, [i32; 2]) + Sync,
    ) {
        let Self { tile, sums, values, .. } = self;
        let shown_at = |thread: Thread, pixel| self.shown.read(thread, number_of(pixel));
        block.phase(|thread| {
            let Some(place @ [column, channel]) = self.place(thread, first) else { return };
            load(thread, place);
            let (mut run, mut terms) = (shown_at(thread, [column, 0]), [T::zeroed(); 3]);
            for row in 0..tuning::opaque(HEIGHT as u32).min(HEIGHT as u32) as usize {
                let pixel = [column, row as i32];
                let shown = shown_at(thread, pixel);
                if shown[3] != run[3] {
                    if is_covered(run) {
                        sums.add(thread, run, channel, terms);
                    }
                    (run, terms) = (shown, [T::zeroed(); 3]);
                }
                if is_covered(shown) {
                    let weights = self.weights.read(thread, pixel);
                    let value = values.read(thread, row * THREADS + thread.index());
                    terms = from_fn(|i| weights[i].mul_add(value, terms[i]));
                }
            }
            (0..3).for_each(|i| values.write(thread, i * THREADS + thread.index(), terms[i]));
        });
        // The last runs are joined across the columns, or a huge triangle's atomics would queue.
        block.phase(|thread| {
            let Some([mut column, channel]) = self.place(thread, first) else { return };
            let last_of = |column: i32| shown_at(thread, [column, HEIGHT as i32 - 1]);
            let (run, channels) = (last_of(column), tile.frame.channels.get() as usize);
            let has_left = (column > 0) & (thread.index() >= channels);
            if !is_covered(run) || has_left && last_of(column - 1)[3] == run[3] {
                return;
            }
            let (mut other, mut terms) = (thread.index(), [T::zeroed(); 3]);
            while (other < THREADS) & (column < WIDTH as i32) && last_of(column)[3] == run[3] {
                terms = from_fn(|i| terms[i] + values.read(thread, i * THREADS + other));
                (other, column) = (other + channels, column + 1);
            }
            sums.add(thread, run, channel, terms);
        });
    }
}
