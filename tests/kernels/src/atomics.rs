//! Every atomic update on every type, in global and in shared memory.

use crate::THREADS;
use core::ops::Mul;
use inbounds_kernels::prelude::*;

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

/// Each thread adds its value to `cells[0]`, and to a cell of shared memory that ends in `cells[1]`.
#[kernel(for T in [f16, bf16, f32, f64])]
pub fn add_floats<T: Float>(
    block: &mut Block<THREADS>,
    values: Input<T, 1>,
    cells: InOut<T, 1>,
    shared: Shared<T, 1>,
) {
    block.phase(|thread| {
        if thread.index() == 0 {
            shared.write(thread, 0, T::narrow(0.0.into()));
        }
    });
    block.phase(|thread| {
        cells.atomic_add(thread, 0, values.read(thread.global_index()));
        shared.atomic_add(thread, 0, values.read(thread.global_index()));
    });
    block.phase(|thread| {
        if thread.index() == 0 {
            cells.atomic_add(thread, 1, shared.read(thread, 0));
        }
    });
}

/// Multiplies the `cell` by every thread's value, with a loop of compare-and-swap.
#[kernel(for T in [u32, i64, f32, f64])]
pub fn multiply<T: AtomicNumber + PartialEq + Mul<Output = T>>(
    block: &mut Block<THREADS>,
    values: Input<T, 1>,
    cell: InOut<T, 1>,
) {
    block.phase(|thread| {
        let value = values.read(thread.global_index());
        let mut expected = value;
        loop {
            let found = cell.atomic_compare_swap(thread, 0, expected, expected * value);
            if found == expected {
                break;
            }
            expected = found;
        }
    });
}
