//! Blocks, threads and shared memory.

use inbounds_kernels::{Atomic, Block, Coordinate, Element, PerThread, Shared, Thread};

fn block<'k, const N: usize, T: Copy + Send, Body: Fn(Thread<'_>) + Sync>() {
    implements!(Block<'k, N> => Unpin);
    follows_t!(PerThread<T, N>);
    let _: fn(&Block<'k, N>) -> usize = Block::index;
    let _: fn(&Block<'k, N>, T) -> PerThread<T, N> = Block::per_thread::<T>;
    let _: fn(&mut Block<'k, N>, Body) = Block::phase;
}

fn phase_with<'k, const N: usize, T, Body: Fn(Thread<'_>, &mut T) + Sync>() {
    let _: fn(&mut Block<'k, N>, &mut PerThread<T, N>, Body) = Block::phase_with::<T>;
}

fn thread<'p>() {
    implements!(Thread<'p> => Copy + Unpin);
    let _: [fn(Thread<'p>) -> usize; _] = [Thread::index, Thread::global_index];
}

fn shared<'k, T: Element, const LEN: usize, const WIDTH: usize, C: Coordinate>() {
    borrows_t!(Shared<T, N>);
    let _: fn(Shared<'k, T, LEN>, Thread, C) -> T = Shared::read;
    let _: fn(Shared<'k, T, LEN>, Thread, C, T) = Shared::write;
    let _: fn(Shared<'k, T, LEN>, C) -> Shared<'k, T, WIDTH> = Shared::window::<WIDTH>;
}

fn atomics<'k, T: Atomic, const LEN: usize, C: Coordinate>() {
    let _: [fn(Shared<'k, T, LEN>, Thread, C, T) -> T; _] =
        [Shared::atomic_add, Shared::atomic_min, Shared::atomic_max, Shared::atomic_swap];
}
