//! The direct method along several axes. Each sum has its terms in the GPU's order, and so has its bits.
//!
//! A block copies the samples under its tile into a patch. There the rows lie end to end, so a run of sums may
//! pass from one row to the next, and a narrow image fills the vectors too.

use super::lines::{read_pixels, write_line};
use super::sheets::{MOST_PRODUCTS, SHORT, TILE};
use super::{options_for, piece, take_piece};
use crate::array::{View, ViewMut};
use crate::common::{Result, block_count};
use crate::runtime::Stream;
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::ops::convolve::nd::pixel::Pixel;
use inbounds_kernels::ops::convolve::nd::window::{Outer, Terms};
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::ops::convolve::signal::Rule;
use inbounds_kernels::prelude::*;
use std::ops::Range;

/// Of a tile. Longer rows would leave room for few, and most of a patch would be copied twice.
const MOST_COLUMNS: usize = 512;

/// Of an image and its result.
pub trait Patched: Element {
    /// The type of the taps and of the sums.
    type Weight: Sum;

    fn widened(self) -> Self::Weight;

    fn narrowed(sum: Self::Weight) -> Self;

    fn plus_term(sum: Self::Weight, sample: Self::Weight, tap: Self::Weight) -> Self::Weight;
}

macro_rules! patched {
    (fused: $($fused:ty),*; as_scipy: $($pixel:ty),*) => {
        $(#[inline_all]
        impl Patched for $fused {
            type Weight = Self;

            fn widened(self) -> Self {
                self
            }

            fn narrowed(sum: Self) -> Self {
                sum
            }

            fn plus_term(sum: Self, sample: Self, tap: Self) -> Self {
                sum.plus_product(sample, tap)
            }
        })*
        $(#[inline_all]
        impl Patched for $pixel {
            type Weight = f64;

            fn widened(self) -> f64 {
                self.to_weight()
            }

            fn narrowed(sum: f64) -> Self {
                Self::from_weight(sum)
            }

            fn plus_term(sum: f64, sample: f64, tap: f64) -> f64 {
                sum + sample * tap
            }
        })*
    };
}

patched!(fused: f32, Complex<f32>, Complex<f64>, u32, u64; as_scipy: f64, u8, u16);

/// The sums that are made together: eight vectors.
const fn run_len<T: Patched>() -> usize {
    256 / size_of::<T::Weight>()
}

/// How a filter meets an image. Pairs are rows and pixels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Footprint {
    pub pad: [i64; 2],
    pub channels: usize,
    /// The taps are summed chunk by chunk. In a chunk they go by bands of rows, and in a band by columns.
    pub chunk: [usize; 2],
    pub band: usize,
}

impl Footprint {
    /// With the taps in row-major order.
    pub fn by_rows(pad: [i64; 2], channels: usize, taps_of_a_row: usize) -> Self {
        let most = (2 * MOST_COLUMNS).div_ceil(channels);
        let chunk = if taps_of_a_row <= most { [SHORT, taps_of_a_row] } else { [1, most] };
        Self { pad, channels, chunk, band: 1 }
    }
}

/// A tile of one image.
struct Patch<T: Patched> {
    footprint: Footprint,
    terms: Terms,
    rule: Rule,
    fill: T::Weight,
    /// Of the outputs. A column is one channel of a pixel.
    tile: [Range<usize>; 2],
    /// Between the rows of the cells, and of the sums.
    pitch: usize,
    cells: Vec<T::Weight>,
    /// Each with its distance in the cells from the first.
    taps: Vec<(usize, T::Weight)>,
    sums: Vec<T::Weight>,
}

#[inline_all]
impl<T: Patched> Patch<T> {
    /// Adds the terms of one plane of the filter. Beyond the ends of an outer axis there is no `image`.
    fn add_plane<const RUN: usize>(
        &mut self,
        image: Option<Input<T, 2>>,
        filter: Input<T::Weight, 2>,
    ) {
        let (Footprint { pad, channels, chunk, .. }, [height, width]) =
            (self.footprint, filter.shape());
        for top in (0..height).step_by(chunk[0]) {
            for left in (0..width).step_by(chunk[1]) {
                let own = [piece(top, chunk[0], height), piece(left, chunk[1], width)];
                let corner = [
                    (self.tile[0].start + top) as i64 - pad[0],
                    self.tile[1].start as i64 + (left as i64 - pad[1]) * channels as i64,
                ];
                let rows = self.tile[0].len() + own[0].len() - 1;
                self.cells.resize(rows * self.pitch + RUN, Zeroable::zeroed());
                self.read_cells(image, corner, rows);
                let are_finite = self.read_taps(filter, own);
                match image.filter(|_| self.rule == Rule::ABSENT && !are_finite) {
                    None => self.add_runs::<RUN>(),
                    Some(image) => self.add_without_padding(image.shape(), corner),
                }
            }
        }
    }

    fn read_cells(&mut self, image: Option<Input<T, 2>>, [top, left]: [i64; 2], rows: usize) {
        let (rule, fill, is_conjugated) =
            (self.rule, self.fill, self.terms.is_signal_conjugated != 0);
        let value = |own: Option<T>| own.map_or(fill, T::widened).conjugate_if(is_conjugated);
        for (row, cells) in (top..).zip(self.cells.chunks_exact_mut(self.pitch).take(rows)) {
            if let Some(image) = image
                && let Some(source) = rule.find(row, image.shape()[0] as i64)
            {
                let line = (image.at(source), self.footprint.channels);
                read_pixels(line, (rule, left), cells, |cell, own| *cell = value(own));
            } else {
                cells.fill(value(None));
            }
        }
    }

    /// Whether all are finite.
    fn read_taps(
        &mut self,
        filter: Input<T::Weight, 2>,
        [rows, pixels]: [Range<usize>; 2],
    ) -> bool {
        let Footprint { channels, band, .. } = self.footprint;
        self.taps.clear();
        for first in rows.clone().step_by(band) {
            for pixel in pixels.clone() {
                for row in piece(first, band, rows.end) {
                    let tap = filter.read([row, pixel]);
                    let cell = (row - rows.start) * self.pitch + (pixel - pixels.start) * channels;
                    if !self.terms.is_gap(tap) {
                        self.taps
                            .push((cell, tap.conjugate_if(self.terms.is_filter_conjugated != 0)));
                    }
                }
            }
        }
        self.taps.iter().all(|(_, tap)| tap.is_all_finite())
    }

    fn add_runs<const RUN: usize>(&mut self) {
        let (mut first, width) = (0, self.tile[1].len());
        while first < self.tile[0].len() * self.pitch {
            let (run, cells) = (&mut self.sums[first..][..RUN], &self.cells[first..]);
            let mut own = [T::Weight::zeroed(); RUN];
            own.copy_from_slice(run);
            for &(cell, tap) in self.taps.iter() {
                let met = &cells[cell..][..RUN];
                for i in 0..RUN {
                    own[i] = T::plus_term(own[i], met[i], tap);
                }
            }
            run.copy_from_slice(&own);
            first += RUN;
            if first % self.pitch >= width {
                first = first.next_multiple_of(self.pitch);
            }
        }
    }

    /// Padding times a tap that is not finite would give a NaN that does not belong.
    fn add_without_padding(&mut self, shape: [usize; 2], corner: [i64; 2]) {
        for &(cell, tap) in self.taps.iter() {
            let [rows, columns] =
                [(0, cell / self.pitch), (1, cell % self.pitch)].map(|(i, lead)| {
                    let (first, len) = (corner[i] + lead as i64, self.tile[i].len() as i64);
                    let [start, end] = [0, shape[i] as i64].map(|end| (end - first).clamp(0, len));
                    start as usize..end as usize
                });
            for first in rows.map(|row| row * self.pitch + columns.start) {
                let sums = &mut self.sums[first..][..columns.len()];
                for (sum, &sample) in sums.iter_mut().zip(&self.cells[first + cell..]) {
                    *sum = T::plus_term(*sum, sample, tap);
                }
            }
        }
    }
}

/// A block takes a `tile` of items, rows and columns.
#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64])]
fn sum_patches<T: Patched>(
    block: &mut Block<1>,
    signal: Input<T, 3>,
    filter: Input<T::Weight, 3>,
    output: Output<T, 3>,
    outer: Outer,
    footprint: Footprint,
    terms: Terms,
    fill: T::Weight,
    tile: [usize; 3],
) {
    const RUN: usize = run_len::<T>();
    let ([_, height, width], mut rest) = (output.shape(), block.index());
    let columns = take_piece(&mut rest, tile[2], width);
    let rows = take_piece(&mut rest, tile[1], height);
    let items = take_piece(&mut rest, tile[0], outer.items as usize);
    let pitch = columns.len() + (footprint.chunk[1] - 1) * footprint.channels;
    block.phase(|thread| {
        let mut patch = Patch {
            footprint,
            terms,
            rule: outer.rule,
            fill,
            tile: [rows.clone(), columns.clone()],
            pitch,
            cells: Vec::new(),
            taps: Vec::new(),
            sums: Vec::new(),
        };
        for item in items.clone() {
            patch.sums.clear();
            patch.sums.resize(rows.len() * pitch + RUN, Zeroable::zeroed());
            for tap in 0..outer.taps {
                let found = outer.find(item as u32, tap);
                if found.signal >= 0 || outer.rule != Rule::ABSENT {
                    let image = (found.signal >= 0).then(|| signal.at(found.signal));
                    patch.add_plane::<RUN>(image, filter.at(found.filter));
                }
            }
            let image = output.at(outer.find(item as u32, 0).output);
            for (row, sums) in rows.clone().zip(patch.sums.chunks(pitch)) {
                let line = image.at(row).window(columns.start, [columns.len()]);
                write_line(thread, line, &sums[..columns.len()], |&sum| T::narrowed(sum));
            }
        }
    });
}

/// The arrays are items, rows and columns, of which `outer` finds the items.
pub fn sum_in_patches<T: Patched>(
    stream: &Stream,
    (signal, filter, output): (View<T, 3>, View<T::Weight, 3>, ViewMut<T, 3>),
    (outer, footprint): (Outer, Footprint),
    (terms, fill): (Terms, T::Weight),
) -> Result<()> {
    let ([_, height, width], [_, rows, pixels]) = (output.view.shape(), filter.shape());
    let (shape, taps) =
        ([outer.items as usize, height, width], outer.taps as usize * rows * pixels);
    let (mut tile, mut room) = ([1; 3], (MOST_PRODUCTS / taps).clamp(run_len::<T>(), 2 * TILE));
    for axis in (0..3).rev() {
        let most = if axis == 2 && height > 1 { room.min(MOST_COLUMNS) } else { room };
        tile[axis] = shape[axis].div_ceil(shape[axis].div_ceil(most));
        room /= tile[axis];
    }
    let blocks = block_count(&[0, 1, 2].map(|axis| shape[axis].div_ceil(tile[axis])))?;
    let options = options_for(shape.iter().product::<usize>() as f64 * (taps + SHORT) as f64);
    let arguments = (signal, filter, output, outer, footprint, terms, fill, tile);
    stream.launch_with(options, sum_patches::<T>, blocks, arguments)
}
