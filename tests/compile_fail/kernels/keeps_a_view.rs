use inbounds_kernels::{Block, Input, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

#[kernel]
fn keep(_block: &mut Block<32>, _input: Input<'static, f32, 1>) {}

fn main() {}
