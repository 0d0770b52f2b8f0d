use inbounds_kernels::{Block, Kernel, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

#[kernel(for N in [0])]
fn wide<const N: u128>(_block: &mut Block<1>) {}

const _: usize = <wide<{ 1 << 64 }> as Kernel>::DECLARATION.threads;

fn main() {}
