//! The pixels of one block, and the windows that they look at.

use super::{FAR, Level, Pyramid, Sampling, locate, take_digit};
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;

/// Of a tile.
pub(super) const PIXELS: usize = 32;
pub(super) const THREADS: usize = 4 * PIXELS;
/// The side of a patch of samples. A radius above 4 takes several patches.
pub(super) const SAMPLES: usize = 9;
/// The side of the window of cells that a patch blends.
pub(super) const SIDE: usize = SAMPLES + 1;
/// From one pixel's window to the next in a table. An odd number spreads them over the banks.
pub(super) const WINDOW: usize = SIDE * SIDE + 1;

/// A value for each cell of each pixel's window.
pub(super) type Table<'k, R> = Shared<'k, R, { PIXELS * WINDOW }>;

/// All the sizes of a pyramid lookup or a row lookup.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Geometry {
    /// That of `b`.
    pub pyramid: Pyramid,
    /// What is read from it.
    pub sampling: Sampling,
    /// The height and the width of `a`.
    pub sides: [i32; 2],
    /// Of each cell.
    pub lines: i32,
    /// Of both maps.
    pub items: u32,
}

#[inline_all]
impl Geometry {
    /// 4 x 8, or part of one row.
    fn tile_shape(self) -> [u32; 2] {
        [1 << (2 * self.pyramid.vertical), PIXELS as u32 >> (2 * self.pyramid.vertical)]
    }

    /// Down and across `a`.
    pub fn tiles(self) -> [u32; 2] {
        let [rows, columns] = self.tile_shape();
        [(self.sides[0] as u32).div_ceil(rows), (self.sides[1] as u32).div_ceil(columns)]
    }

    /// Down and across a level.
    pub fn samples(self) -> [i32; 2] {
        let reach = 2 * self.sampling.radius;
        [reach * self.pyramid.vertical as i32 + 1, reach + 1]
    }

    /// On each level.
    pub fn patches(self) -> u32 {
        let [down, across] = self.samples().map(|count| (count as u32).div_ceil(SAMPLES as u32));
        down * across
    }
}

/// 32 neighbouring pixels of `a`.
#[derive(Clone, Copy)]
pub(super) struct Tile<'k, R> {
    geometry: Geometry,
    coords: Input<'k, R, 3>,
    corner: [i32; 2],
}

#[inline_all]
impl<'k, R: Real> Tile<'k, R> {
    /// `index` counts the tiles of the item whose `coords` these are.
    pub fn new(geometry: Geometry, coords: Input<'k, R, 3>, mut index: u32) -> Self {
        let column = take_digit(&mut index, geometry.tiles()[1]);
        let [rows, columns] = geometry.tile_shape();
        Self { geometry, coords, corner: [(index * rows) as i32, (column * columns) as i32] }
    }

    /// The row and the column of a pixel, which may lie outside `a`.
    pub fn position(&self, pixel: usize) -> [i32; 2] {
        let (pixel, columns) = (pixel as u32, self.geometry.tile_shape()[1]);
        let [y, x] = [pixel >> columns.trailing_zeros(), pixel & (columns - 1)];
        [self.corner[0] + y as i32, self.corner[1] + x as i32]
    }

    /// A pixel's cell in `a`, or -1.
    pub fn cell(&self, pixel: usize) -> i32 {
        let ([y, x], [height, width]) = (self.position(pixel), self.geometry.sides);
        if (y < height) & (x < width) { y * width + x } else { -1 }
    }

    /// `index` counts the patches of the level.
    pub fn patch(self, level: u32, mut index: u32) -> Patch<'k, R> {
        let (all, side) = (self.geometry.samples(), SAMPLES as i32);
        let column = take_digit(&mut index, (all[1] as u32).div_ceil(SAMPLES as u32));
        let first = [index as i32 * side, column as i32 * side];
        let samples = [(all[0] - first[0]).min(side), (all[1] - first[1]).min(side)];
        Patch { tile: self, level: self.geometry.pyramid.level(level), first, samples }
    }
}

/// Up to 9 x 9 samples of each pixel of a tile, on one level.
#[derive(Clone, Copy)]
pub(super) struct Patch<'k, R> {
    pub tile: Tile<'k, R>,
    pub level: Level,
    /// Its first sample, among those of the level.
    first: [i32; 2],
    pub samples: [i32; 2],
}

/// The cells that one pixel's patch blends.
pub(super) struct Window<R> {
    pub corner: [i32; 2],
    /// For each axis, of a sample's first cell and its second. They include the scale.
    pub weights: [[R; 2]; 2],
}

#[inline_all]
impl<R: Real> Patch<'_, R> {
    /// Of each window. Those of a row lookup are one cell high.
    pub fn window_shape(&self) -> [i32; 2] {
        [self.samples[0] + self.tile.geometry.pyramid.vertical as i32, self.samples[1] + 1]
    }

    pub fn window(&self, pixel: usize) -> Window<R> {
        let (Geometry { pyramid, sampling, .. }, [y, x]) =
            (self.tile.geometry, self.tile.position(pixel));
        let along = |axis: usize| {
            let channel = 1 - axis as i32;
            let coordinate = self.tile.coords.read_or_zero([channel, y, x]);
            let (cell, weights) =
                locate(coordinate, self.level.halvings[axis], sampling.slope == channel);
            (cell - sampling.radius + self.first[axis], weights)
        };
        let (top, down) =
            if pyramid.vertical == 1 { along(0) } else { (y, [1.0.into(), 0.0.into()]) };
        let ((left, across), scale) = (along(1), R::nearest(sampling.scale));
        let corner = [if self.tile.cell(pixel) < 0 { -FAR } else { top }, left];
        Window { corner, weights: [down, [scale * across[0], scale * across[1]]] }
    }

    /// The channel of the result that holds the first sample in a column of the patch. The others follow it.
    pub fn channel(&self, column: i32) -> i32 {
        let [down, across] = self.tile.geometry.samples();
        (self.level.halvings[1] as i32 * across + self.first[1] + column) * down + self.first[0]
    }
}
