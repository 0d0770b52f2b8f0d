//! A kernel on an array of structs, each of which holds a list of device arrays.

#![no_std]
#![forbid(unsafe_code)]

use inbounds_kernels::{Block, InOut, List, Record, Records, kernel};

inbounds_kernels::embed_ptx!();

pub const THREADS: usize = 128;

#[derive(Record)]
pub struct Particle<'k> {
    /// The particle's column of the totals.
    pub column: u32,
    pub series: List<'k, f32, 1>,
}

/// Adds `value + 1` for each value of each series of each particle.
#[kernel]
pub fn add_series(block: &mut Block<THREADS>, particles: Records<Particle>, totals: InOut<f32, 2>) {
    block.phase(|thread| {
        if thread.global_index() >= particles.len() {
            return;
        }
        let particle = particles.at(thread.global_index());
        for series in particle.series.iter() {
            for i in 0..series.len() {
                let cell = [i, particle.column as usize];
                totals.write(thread, cell, totals.read(thread, cell) + series.read(i) + 1.0);
            }
        }
    });
}
