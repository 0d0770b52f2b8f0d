use inbounds_kernels::{Block, Input, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

#[kernel]
fn write(block: &mut Block<32>, input: Input<f32, 1>) {
    block.phase(|thread| input.write(thread, 0, 1.0));
}

fn main() {}
