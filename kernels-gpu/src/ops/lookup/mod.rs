//! The lookups of RAFT, RAFT-Stereo and IGEV, forward and backward.
//!
//! Both feature maps are first rewritten as (N, cells, channels), with the levels of `b` one after another.
//! The samples of one pixel on one level all blend the same small window of dot products. Neighbouring
//! pixels' windows mostly overlap, so a block multiplies a tile of pixels with the area that holds them all.
//!
//! The host keeps every position that these kernels compute well within an `i32`.

mod areas;
pub mod backward;
pub mod forward;
pub mod pool;
mod scattered;
pub mod tile;
pub mod volume;

use bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;

/// 16 bytes of a cell's channels.
pub type Line = Quad<u32>;

/// A position that lies outside every map, with room to add to it.
const FAR: i32 = 1 << 29;

/// The sizes of a pyramid.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pyramid {
    /// The height and the width of the first level.
    pub sides: [i32; 2],
    /// How many it has.
    pub levels: u32,
    /// 1 if both axes are halved, and 0 if only the width is.
    pub vertical: u32,
}

/// One level of a pyramid.
#[derive(Clone, Copy)]
struct Level {
    /// How often each axis has been halved.
    halvings: [u32; 2],
    sides: [i32; 2],
    /// The cells of the levels before it.
    start: i32,
}

#[inline_all]
impl Pyramid {
    fn level(self, index: u32) -> Level {
        let sides = |i: u32| [self.sides[0] >> (i * self.vertical), self.sides[1] >> i];
        let start = (0..index).map(|i| sides(i)[0] * sides(i)[1]).sum();
        Level { halvings: [index * self.vertical, index], sides: sides(index), start }
    }
}

#[inline_all]
impl Level {
    fn cell(self, [y, x]: [i32; 2]) -> i32 {
        self.start + y * self.sides[1] + x
    }
}

/// What a lookup samples around each coordinate.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sampling {
    /// Multiplies every result.
    pub scale: f64,
    /// Samples on each side of the coordinate.
    pub radius: i32,
    /// The channel of the coordinates by which the results are differentiated, or -1.
    pub slope: i32,
}

/// The cell at or before `coordinate` after so many `halvings`, and the weights of that cell and the next.
/// A NaN lies outside, with weights of NaN.
#[inline_all]
fn locate<R: Real>(coordinate: R, halvings: u32, is_slope: bool) -> (i32, [R; 2]) {
    let (step, far) = (power_of_half::<R>(halvings), R::from(FAR as f32));
    let scaled = coordinate * step;
    let floor = scaled.max(-far).min(far).floor();
    let fraction = if scaled.abs() > far { 0.0.into() } else { scaled - floor };
    let cell = match size_of::<R>() {
        4 => bytemuck::cast::<R, f32>(floor) as i32,
        _ => bytemuck::cast::<R, f64>(floor) as i32,
    };
    (cell, if is_slope { [-step, step] } else { [R::from(1.0) - fraction, fraction] })
}

#[inline_all]
fn power_of_half<R: Real>(exponent: u32) -> R {
    f32::from_bits((127 - exponent) << 23).into()
}

#[inline_all]
fn blend<R: Real>(weights: [R; 2], first: R, second: R) -> R {
    weights[1].mul_add(second, weights[0] * first)
}

/// The values of a line, followed by zeros.
#[inline_all]
fn unpack<T: Element>(line: Line) -> [T; 8] {
    let mut values = [T::zeroed(); 8];
    bytemuck::bytes_of_mut(&mut values)[..16].copy_from_slice(bytemuck::bytes_of(&line));
    values
}

/// `0..count`, as a loop that is not unrolled. That saves registers.
#[inline_all]
fn rolled(count: usize) -> impl Iterator<Item = usize> {
    (0..tuning::opaque(count as u32)).map(move |index| index as usize % count)
}

/// Divides `index` in place, and returns the remainder.
#[inline_all]
fn take_digit(index: &mut u32, base: u32) -> u32 {
    let digit = *index % base;
    *index /= base;
    digit
}
