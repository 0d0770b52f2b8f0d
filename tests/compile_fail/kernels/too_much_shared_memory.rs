use inbounds_kernels::{Block, Shared, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

#[kernel]
fn hoard(_block: &mut Block<32>, _first: Shared<u8, 65536>, _second: Shared<u8, 1>) {}

fn main() {}
