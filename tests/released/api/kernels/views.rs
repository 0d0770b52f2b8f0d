//! Views of global memory.

use super::macros::Particle;
use crate::Auto;
use inbounds_kernels::{
    Atomic, Coordinate, Element, InOut, Index, Input, List, Output, Quad, RaggedInput,
    RaggedOutput, Record, Records, Thread, View,
};

fn aliases<T, const N: usize>(input: Input<T, N>, output: Output<T, N>, both: InOut<T, N>) {
    fn is_view<T, const N: usize, A>(_: View<'_, T, N, A>) {}
    is_view(input);
    is_view(output);
    is_view(both);
}

/// What every kind of view has. `View`'s bound on its kind has no public name to be generic over.
macro_rules! common {
    ($($view:ident),+) => {$(const _: () = {
        fn any_rank<'k, T: Element, const N: usize, I: Index<N>>() {
            borrows_t!($view<T, N>);
            let _: fn($view<'k, T, N>) -> [usize; N] = $view::shape;
            let _: fn($view<'k, T, N>, I) -> bool = $view::contains;
            let _: fn($view<'k, T, N>, I, [usize; N]) -> $view<'k, T, N> = $view::window;
            let _: fn($view<'k, T, N>, I, [usize; N]) -> Option<$view<'k, T, N>> =
                $view::try_window;
        }

        fn line<'k, T: Element>() {
            let _: fn($view<'k, T, 1>) -> usize = $view::len;
            let _: fn($view<'k, T, 1>) -> bool = $view::is_empty;
        }

        fn quads<'k, T: Element, const N: usize>()
        where
            Quad<T>: Element,
        {
            let _: fn($view<'k, T, N>) -> Option<$view<'k, Quad<T>, N>> = $view::quads;
            let _: fn($view<'k, T, 1>) -> (usize, $view<'k, Quad<T>, 1>) = $view::aligned_quads;
        }

        lower_ranks!($view: 2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5);
    };)+};
}

macro_rules! lower_ranks {
    ($view:ident: $($rank:literal => $lower:literal),+) => {$(const _: () = {
        fn check<'k, T: Element, C: Coordinate, I: Index<$lower>>() {
            let _: fn($view<'k, T, $rank>, C) -> $view<'k, T, $lower> = $view::<T, $rank>::at;
            let _: fn($view<'k, T, $rank>, I) -> $view<'k, T, 1> = $view::<T, $rank>::line_or_empty;
        }
    };)+};
}

common!(Input, Output, InOut);

fn accesses<'k, T: Element, const N: usize, I: Index<N>>() {
    let _: [fn(Input<'k, T, N>, I) -> T; _] = [Input::read, Input::read_or_zero];
    let _: fn(InOut<'k, T, N>, Thread, I) -> T = InOut::read;
    let _: [fn(Output<'k, T, N>, Thread, I, T); _] = [Output::write, Output::write_clipped];
    let _: [fn(InOut<'k, T, N>, Thread, I, T); _] = [InOut::write, InOut::write_clipped];
}

fn atomics<'k, T: Atomic, const N: usize, I: Index<N>>() {
    let _: [fn(InOut<'k, T, N>, Thread, I, T) -> T; _] =
        [InOut::atomic_add, InOut::atomic_min, InOut::atomic_max, InOut::atomic_swap];
}

/// Rustdoc lists no methods for these aliases, but a kernel cannot use them without.
fn ragged<'k, T: Element, C: Coordinate>() {
    borrows_t!(RaggedInput<T>);
    borrows_t!(RaggedOutput<T>);
    let _: fn(RaggedInput<'k, T>) -> usize = RaggedInput::rows;
    let _: fn(RaggedInput<'k, T>, C) -> usize = RaggedInput::offset;
    let _: fn(RaggedInput<'k, T>, C) -> Input<'k, T, 1> = RaggedInput::at;
    let _: fn(RaggedOutput<'k, T>) -> usize = RaggedOutput::rows;
    let _: fn(RaggedOutput<'k, T>, C) -> usize = RaggedOutput::offset;
    let _: fn(RaggedOutput<'k, T>, C) -> Output<'k, T, 1> = RaggedOutput::at;
}

fn records<'k, R: Record + 'k, Any: 'k, C: Coordinate>() {
    implements!(Records<'k, Any> => Auto + Copy);
    let _: fn(Records<'k, R>) -> usize = Records::len;
    let _: fn(Records<'k, R>) -> bool = Records::is_empty;
    let _: fn(Records<'k, R>, C) -> _ = Records::at;
    let _: fn(Records<'k, Particle<'static>>, C) -> Particle<'k> = Records::at;
}

fn list<'k, T: Element, const N: usize, C: Coordinate>(
    list: List<'k, T, N>,
) -> impl Iterator<Item = Input<'k, T, N>> + Send + Sync + Unpin {
    borrows_t!(List<T, N>);
    let _: fn(List<'k, T, N>) -> usize = List::len;
    let _: fn(List<'k, T, N>) -> bool = List::is_empty;
    let _: fn(List<'k, T, N>, C) -> Input<'k, T, N> = List::at;
    list.iter()
}
