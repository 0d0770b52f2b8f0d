//! Loops over all the elements of arrays, with vector loads and stores where the arrays allow them.

use crate::access::{Readable, Writable};
use crate::block::{Block, Thread};
use crate::element::{Run, Storable, VECTOR_BYTES};
use crate::index::element_count;
use crate::view::View;

/// The runs that a fold loads together.
const AHEAD: usize = 4;

mod sealed {
    use super::Thread;

    /// A run is `LEN` adjacent elements.
    pub trait Arrays<const N: usize>: Copy + Sync {
        type Item: Copy;
        /// Of the largest element.
        const BYTES: usize;

        fn shape_of(arrays: Self) -> [usize; N];
        /// Stops the thread if an array has another shape.
        fn check_shape(arrays: Self, shape: [usize; N]);
        fn item(arrays: Self, thread: Thread<'_>, index: [usize; N]) -> Self::Item;
        /// How many vector loads can reach.
        fn runs<const LEN: usize>(arrays: Self) -> usize;
        fn run<const LEN: usize>(arrays: Self, thread: Thread<'_>, run: usize)
        -> [Self::Item; LEN];
    }
}
use crate::tuning::from_fn;
use sealed::Arrays;

/// What [`Block::map`] reads: an [`Input`](crate::Input), an [`InOut`](crate::InOut), or a tuple of up to
/// four of them that have one shape. The function then gets a tuple of elements.
pub trait Elements<const N: usize>: Arrays<N> {}

impl<T: Arrays<N>, const N: usize> Elements<N> for T {}

impl<T: Storable, const N: usize, A: Readable> Arrays<N> for View<'_, T, N, A> {
    type Item = T;
    const BYTES: usize = size_of::<T>();

    #[inline(always)]
    fn shape_of(view: Self) -> [usize; N] {
        view.shape()
    }

    #[inline(always)]
    fn check_shape(view: Self, shape: [usize; N]) {
        view.check_shape(shape);
    }

    #[inline(always)]
    fn item(view: Self, thread: Thread<'_>, index: [usize; N]) -> T {
        view.load(thread, index)
    }

    #[inline(always)]
    fn runs<const LEN: usize>(view: Self) -> usize {
        view.runs::<LEN>().len()
    }

    #[inline(always)]
    fn run<const LEN: usize>(view: Self, thread: Thread<'_>, run: usize) -> [T; LEN] {
        view.runs::<LEN>().load(thread, run).0.map(T::from_stored)
    }
}

macro_rules! tuples {
    ($(($($type:ident $array:ident),*)),*) => {$(
        impl<$($type: Arrays<N>,)* const N: usize> Arrays<N> for ($($type,)*) {
            type Item = ($($type::Item,)*);
            // Sizes are powers of two.
            const BYTES: usize = 1 << (0 $(| $type::BYTES)*).ilog2();

            #[inline(always)]
            fn shape_of(arrays: Self) -> [usize; N] {
                Arrays::shape_of(arrays.0)
            }

            #[inline(always)]
            fn check_shape(($($array,)*): Self, shape: [usize; N]) {
                $(Arrays::check_shape($array, shape);)*
            }

            #[inline(always)]
            fn item(($($array,)*): Self, thread: Thread<'_>, index: [usize; N]) -> Self::Item {
                ($(Arrays::item($array, thread, index),)*)
            }

            #[inline(always)]
            fn runs<const LEN: usize>(($($array,)*): Self) -> usize {
                usize::MAX$(.min(Arrays::runs::<LEN>($array)))*
            }

            #[inline(always)]
            fn run<const LEN: usize>(
                ($($array,)*): Self,
                thread: Thread<'_>,
                run: usize,
            ) -> [Self::Item; LEN] {
                $(let $array = Arrays::run::<LEN>($array, thread, run);)*
                from_fn(#[inline(always)] |i| ($($array[i],)*))
            }
        }
    )*};
}

tuples!((A a, B b), (A a, B b, C c), (A a, B b, C c, D d));

/// Evaluates `$body` with `LEN` as the longest run of such elements that one instruction moves.
macro_rules! in_runs {
    ($bytes:expr, $body:expr) => {
        in_runs!(@among $bytes, $body, 1 => 1, 2 => 2, 4 => 4, _ => 8)
    };
    (@among $bytes:expr, $body:expr, $($most:pat => $len:literal),*) => {
        match const { VECTOR_BYTES / $bytes } {
            $($most => {
                const LEN: usize = $len;
                $body
            })*
        }
    };
}

impl<const THREADS: usize> Block<'_, THREADS> {
    /// A phase that sets each element of `target` to `function` of the same one of `source`.
    ///
    /// All the blocks of the launch share the work, so any number of them is right. A thread for every
    /// 16 bytes is fastest. Different shapes are an `OutOfBounds` error. Which block writes an element
    /// depends on strides and alignment, so reading `target` later in the same launch is a race.
    #[inline(always)]
    pub fn map<S: Elements<N>, T: Storable, const N: usize>(
        &mut self,
        source: S,
        target: View<'_, T, N, impl Writable>,
        function: impl Fn(S::Item) -> T + Sync,
    ) {
        let step = self.count() * THREADS;
        self.phase(
            #[inline(always)]
            |thread| {
                Share { thread, first: thread.global_index(), step }.map(source, target, &function)
            },
        );
    }
}

impl<'p> Thread<'p> {
    #[inline(always)]
    fn share_of_block(self) -> Share<'p> {
        Share { thread: self, first: self.index(), step: self.in_block }
    }

    /// Like [`Block::map`], but the threads of this one block share the work, as for one row of a matrix.
    #[inline(always)]
    pub fn map<S: Elements<N>, T: Storable, const N: usize>(
        self,
        source: S,
        target: View<'_, T, N, impl Writable>,
        function: impl Fn(S::Item) -> T,
    ) {
        self.share_of_block().map(source, target, &function);
    }

    /// Folds this thread's share of `source`, as `Iterator::fold` does. Between them, the threads of the
    /// block visit each element once. Which thread does so does not depend on strides or alignment.
    #[inline(always)]
    pub fn fold<S: Elements<N>, B, const N: usize>(
        self,
        source: S,
        initial: B,
        function: impl Fn(B, S::Item) -> B,
    ) -> B {
        S::check_shape(source, S::shape_of(source));
        in_runs!(S::BYTES, self.share_of_block().fold::<LEN, _, _, N>(source, initial, &function))
    }
}

/// The elements, or the runs, that one thread takes.
#[derive(Clone, Copy)]
struct Share<'p> {
    thread: Thread<'p>,
    first: usize,
    step: usize,
}

impl Share<'_> {
    #[inline(always)]
    fn map<S: Elements<N>, T: Storable, const N: usize>(
        self,
        source: S,
        target: View<'_, T, N, impl Writable>,
        function: &impl Fn(S::Item) -> T,
    ) {
        S::check_shape(source, target.shape());
        let done = in_runs!(
            1 << (S::BYTES | size_of::<T>()).ilog2(),
            LEN * self.map_runs::<LEN, _, _, N>(source, target, function)
        );
        let mut number = done + self.first;
        while number < element_count(target.shape()) {
            let index = index_of(number, target.shape());
            target.write(self.thread, index, function(S::item(source, self.thread, index)));
            number += self.step;
        }
    }

    /// Returns how many runs all the threads cover.
    #[inline(always)]
    fn map_runs<const LEN: usize, S: Elements<N>, T: Storable, const N: usize>(
        self,
        source: S,
        target: View<'_, T, N, impl Writable>,
        function: &impl Fn(S::Item) -> T,
    ) -> usize {
        let (target, mut run) = (target.runs::<LEN>(), self.first);
        let runs = S::runs::<LEN>(source).min(target.len());
        while run < runs {
            let items = S::run::<LEN>(source, self.thread, run);
            let results = from_fn(
                #[inline(always)]
                |i| T::into_stored(function(items[i])),
            );
            target.write(self.thread, run, Run(results));
            run += self.step;
        }
        runs
    }

    #[inline(always)]
    fn fold<const LEN: usize, S: Elements<N>, B, const N: usize>(
        self,
        source: S,
        mut result: B,
        function: &impl Fn(B, S::Item) -> B,
    ) -> B {
        let (shape, mut run) = (S::shape_of(source), self.first);
        // Several loads are in flight at once.
        while run + (AHEAD - 1) * self.step < S::runs::<LEN>(source) {
            let runs: [_; AHEAD] = from_fn(
                #[inline(always)]
                |k| S::run::<LEN>(source, self.thread, run + k * self.step),
            );
            for item in runs.as_flattened() {
                result = function(result, *item);
            }
            run += AHEAD * self.step;
        }
        while run < S::runs::<LEN>(source) {
            for item in S::run::<LEN>(source, self.thread, run) {
                result = function(result, item);
            }
            run += self.step;
        }
        let mut number = run * LEN;
        while number < element_count(shape) {
            result = function(result, S::item(source, self.thread, index_of(number, shape)));
            number += if (number + 1).is_multiple_of(LEN) { (self.step - 1) * LEN + 1 } else { 1 };
        }
        result
    }
}

/// Of the element that has this `number` in row-major order.
#[inline(always)]
fn index_of<const N: usize>(mut number: usize, shape: [usize; N]) -> [usize; N] {
    let mut index = [0; N];
    for axis in (0..N).rev() {
        // The GPU divides slowly.
        (number, index[axis]) = match axis == 0 || number < shape[axis] {
            true => (0, number),
            false => (number / shape[axis], number % shape[axis]),
        };
    }
    index
}
