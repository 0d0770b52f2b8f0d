//! The kernels that measure the hardware's floor.

#![no_std]
#![forbid(unsafe_code)]

use inbounds_kernels::{Block, Output, fma, kernel};

inbounds_kernels::embed_ptx!();

#[kernel]
pub fn empty(_block: &mut Block<32>) {}

pub const THREADS: usize = 256;
const CHAINS: usize = 8;
const STEPS: usize = 32;
/// Floating-point operations of one block in one round of [`multiply_add`].
pub const FLOPS_PER_ROUND: usize = 2 * THREADS * CHAINS * STEPS;

/// Nothing but independent multiply-adds.
#[kernel]
pub fn multiply_add(block: &mut Block<THREADS>, rounds: u32, factor: f32, output: Output<f32, 1>) {
    block.phase(
        #[inline(always)]
        |thread| {
            let mut chains: [f32; CHAINS] = core::array::from_fn(|i| (thread.index() + i) as f32);
            for _ in 0..rounds {
                for _ in 0..STEPS {
                    chains = chains.map(|value| fma(value, factor, 0.3));
                }
            }
            output.write(thread, thread.global_index(), chains.iter().sum());
        },
    );
}
