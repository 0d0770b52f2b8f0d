use inbounds_kernels::{Block, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

#[kernel]
fn diverge(block: &mut Block<32>) {
    let mut is_first = false;
    block.phase(|thread| is_first = thread.index() == 0);
    if is_first {
        block.phase(|_| {});
    }
}

fn main() {}
