//! What `#[kernel]` and `#[derive(Record)]` accept, and what they make.

#![forbid(unsafe_code)]
#![deny(unused_variables)]

use crate::Auto;
use inbounds_kernels::bytemuck::{Pod, Zeroable};
use inbounds_kernels::{
    Block, InOut, Input, Kernel, List, Output, RaggedInput, RaggedOutput, Record, Records, Shared,
    kernel,
};
use std::fmt::Debug;

const THREADS: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "inbounds_kernels::bytemuck")]
#[repr(C)]
pub struct Scale {
    factor: f32,
}

/// Has each kind of field.
#[derive(Clone, Copy, Record)]
pub struct Particle<'k> {
    /// A doc comment.
    pub column: u32,
    r#type: Scale,
    pub weights: Input<'k, f32, 1>,
    pub series: List<'k, f32, 1>,
}

#[derive(inbounds::Record)]
struct ByTheHost<'any> {
    values: inbounds_kernels::Input<'any, u8, 2>,
}

/// Has each kind of parameter, with shared memory among the others.
#[kernel]
pub fn every_parameter(
    block: &mut Block<THREADS>,
    count: u32,
    scale: Scale,
    x: Input<f32, 1>,
    tile: Shared<f32, THREADS>,
    y: Output<f32, 2>,
    z: InOut<u32, 1>,
    rows: RaggedInput<f32>,
    sums: RaggedOutput<f32>,
    particles: Records<Particle>,
    votes: Shared<u32, { 2 * THREADS }>,
) {
    let mut own = block.per_thread(0.0);
    block.phase_with(&mut own, |thread, own| {
        let particle: Particle = particles.at(thread.index());
        *own = particle.series.at(0).read(0) * particle.r#type.factor + rows.at(0).read(0);
        tile.write(thread, thread.index(), x.read_or_zero(-1) * scale.factor);
    });
    block.phase(
        #[inline(always)]
        |thread| {
            y.write(thread, [0, 0], tile.window::<3>(0).read(thread, 1));
            z.atomic_add(thread, 0, votes.atomic_max(thread, 0, count));
            sums.at(0).write_clipped(thread, 0, 0.0);
        },
    );
}

#[kernel(min_blocks = 2)]
pub(crate) fn no_arguments(_block: &mut Block<1024>, _all: Shared<u8, 65536>) {}

/// The lint is denied, so the attributes must reach the body.
#[kernel(min_blocks = 512 / THREADS)]
#[doc = "A doc attribute."]
#[allow(unused_variables)]
#[rustfmt::skip]
pub fn twelve_arguments(
    block: &mut Block<THREADS>, a: u8, b: u16, c: u32, d: u64, e: usize, f: i8, g: i16, h: i32,
    i: i64, j: isize, k: f64, l: [f32; 33], uncounted: Shared<u8, 1>,
) {}

#[inbounds_kernels::kernel]
fn spelled_out(
    _block: &mut inbounds_kernels::Block<'_, { THREADS / 2 }>,
    mut r#in: inbounds_kernels::Input<'_, f32, 1>,
    _tile: inbounds_kernels::Shared<'_, f32, 1>,
    _records: Records<'_, ByTheHost<'_>>,
) {
    r#in = r#in.window(0, [1]);
    r#in.read(0);
}

macro_rules! stamp {
    ($name:ident, $input:ty, $tile:ty) => {
        #[kernel]
        fn $name(_block: &mut Block<THREADS>, _input: $input, _tile: $tile) {}
    };
}

stamp!(from_a_macro, Input<f32, 1>, Shared<f32, 1>);

fn made() {
    type In = Input<'static, f32, 1>;
    implements!(every_parameter => Kernel + Auto + Copy + Debug);
    implements!(no_arguments => Kernel<Params = ()>);
    implements!(from_a_macro => Kernel<Params = (In,)>);
    implements!(spelled_out => Kernel<Params = (In, Records<'static, ByTheHost<'static>>)>);
    implements!(Particle => Record<Fields = (u32, Scale, In, List<'static, f32, 1>)>);
}
