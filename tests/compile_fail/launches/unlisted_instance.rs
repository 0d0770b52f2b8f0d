use inbounds::Kernel;
use test_kernels::generic::reverse_runs;

// What a launch evaluates, once its function is compiled for these types.
const _: usize = <reverse_runs<u16, 2> as Kernel>::DECLARATION.threads;

fn main() {}
