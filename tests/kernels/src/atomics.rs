//! Every atomic update on every type, in global and in shared memory.

use crate::THREADS;
use inbounds_kernels::{Block, InOut, Input, Output, Shared, kernel};

macro_rules! kernels {
    ($($name:ident: $integer:ty,)*) => {$(
        /// Each thread adds, lowers, raises and swaps with its value: the four `cells` from `first`, and
        /// then four of shared memory, which start as the next four and end there. `before` receives
        /// what each update returned.
        #[kernel]
        pub fn $name(
            block: &mut Block<THREADS>,
            first: [i64; 2],
            values: Input<$integer, 1>,
            cells: InOut<$integer, 1>,
            before: Output<$integer, 2>,
            shared: Shared<$integer, 4>,
        ) {
            block.phase(|thread| {
                if thread.index() < 4 {
                    shared.write(thread, thread.index(), cells.read(thread, 4 + thread.index()));
                }
            });
            block.phase(|thread| {
                let (own, [global, local]) = (thread.index(), first);
                let (value, keep) = (values.read(own), |cell, old| before.write(thread, [cell, own], old));
                keep(0, cells.atomic_add(thread, global, value));
                keep(1, cells.atomic_min(thread, global + 1, value));
                keep(2, cells.atomic_max(thread, global + 2, value));
                keep(3, cells.atomic_swap(thread, global + 3, value));
                keep(4, shared.atomic_add(thread, local, value));
                keep(5, shared.atomic_min(thread, local + 1, value));
                keep(6, shared.atomic_max(thread, local + 2, value));
                keep(7, shared.atomic_swap(thread, local + 3, value));
            });
            block.phase(|thread| {
                if thread.index() < 4 {
                    cells.write(thread, 4 + thread.index(), shared.read(thread, thread.index()));
                }
            });
        }
    )*};
}

kernels! {
    update_u32: u32,
    update_i32: i32,
    update_u64: u64,
    update_i64: i64,
}
