use inbounds_kernels::{Block, kernel};

static PTX: inbounds_kernels::abi::Ptx = inbounds_kernels::abi::Ptx::NONE;

#[kernel]
fn leak(block: &mut Block<32>) {
    let escaped = core::cell::Cell::new(0);
    let mut state = block.per_thread(&escaped);
    block.phase_with(&mut state, |thread, cell| cell.set(thread.index()));
}

fn main() {}
