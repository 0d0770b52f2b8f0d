//! The weights of the backward pass, laid out for tensor cores.

use super::gradient_tile::{GradientTile, Stage};
use super::tiling::Footprint;
use super::weights::{WeightShare, Weights};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::{SharedMatrix, SharedSlice};

/// For each row of a stage's halo and each row of the tile, the matrix of weights from the halo's columns
/// to the tile's. A pixel meets only the partners in its window, so the weights form a band among zeros.
///
/// Only the columns that each 8 pixels meet are stored. Lengths and pitches are in lines of 8 values.
#[derive(Clone, Copy)]
pub struct Bands {
    threads: usize,
    /// From one pixel's weights to the next one's.
    pitch: usize,
    matrix_len: usize,
    /// Of the matrices for one row of the halo.
    row_len: usize,
    pub len: usize,
    pub weights: Weights,
}

#[inline_all]
impl Bands {
    /// Each 8 pixels meet `runs` times 16 partners in each of `halo_rows`.
    pub const fn new(threads: usize, footprint: &Footprint, runs: usize, halo_rows: usize) -> Self {
        let ([rows, columns], pitch) = (footprint.tile, 2 * runs + 1);
        let matrix_len = columns * pitch + columns / 8;
        // Each pixel's band starts one value later than that of the pixel before.
        let weights =
            Weights::new(threads, footprint, [8 * matrix_len, footprint.step, 8 * pitch + 1]);
        let row_len = rows * matrix_len;
        Self { threads, pitch, matrix_len, row_len, len: halo_rows * row_len, weights }
    }

    /// Writes the zeros, which no load then touches.
    pub fn clear(&self, thread: Thread, cells: SharedSlice<Quad<u32>>) {
        for pass in 0..self.len.div_ceil(self.threads) {
            let line = pass * self.threads + thread.index();
            cells.write_if(thread, line.min(self.len - 1), [0; 4], line < self.len);
        }
    }

    /// As for [`Weights::load`]. `cells` has `len` lines, which reach well past the bands.
    pub fn load<T: Half, const HALO_ROWS: usize>(
        &self,
        thread: Thread,
        share: (&GradientTile<T>, &WeightShare<T>),
        stages: [Stage; 2],
        (cells, len): (SharedSlice<Quad<u32>>, usize),
    ) where
        Quad<T>: Element,
    {
        self.weights.load::<T, HALO_ROWS>(thread, share, stages, |halo_row| {
            cells.part(halo_row * self.row_len, len - halo_row * self.row_len).split()
        });
    }

    /// By column of the halo, then by column of the tile.
    pub fn matrix<'k, T: Half>(
        &self,
        cells: SharedSlice<'k, Quad<u32>>,
        [halo_row, row]: [usize; 2],
    ) -> SharedMatrix<'k, T> {
        let lines = cells.part(halo_row * self.row_len + row * self.matrix_len, self.matrix_len);
        SharedMatrix::new(lines, self.pitch as u16).transposed()
    }
}
