use inbounds_kernels::{Block, Shared, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

// `#[test]` removes the function, which leaves the macro's call to the one below.
#[kernel]
#[test]
fn small(_block: &mut Block<1>, _cells: Shared<u32, 4>) {}

fn __body(block: &mut Block<1>, cells: Shared<u32, { 1 << 30 }>) {
    block.phase(|thread| cells.write(thread, (1 << 30) - 1, 1));
}

fn main() {}
