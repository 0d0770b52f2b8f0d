//! Arrays, their views, and transfers.

use inbounds::{Array, Element, RaggedArray, Result, Stream, View, ViewMut};
use ndarray::{ArrayBase, Data, Dim, Dimension, IntoDimension};
use std::fmt::Debug;
use std::ops::Range;

fn traits<T: Element, const N: usize>() {
    follows_t!(Array<T, N>);
    follows_t!(View<T, N> => Clone, Copy);
    follows_t!(ViewMut<T, N>);
    follows_t!(RaggedArray<T>);
    implements!(Array<T, N>, View<T, N>, ViewMut<T, N>, RaggedArray<T> => Debug);
}

fn array<T: Element, const N: usize, const M: usize>() {
    let _: fn(&Array<T, N>) -> [usize; N] = Array::shape;
    let _: fn(&Array<T, N>) -> usize = Array::len;
    let _: fn(&Array<T, N>) -> bool = Array::is_empty;
    let _: fn(&Array<T, N>) -> inbounds::Device = Array::device;
    let _: fn(&Array<T, N>) -> View<T, N> = Array::view;
    let _: fn(&mut Array<T, N>) -> ViewMut<T, N> = Array::view_mut;
    let _: fn(&Array<T, N>, usize, [usize; M], [isize; M]) -> Result<View<T, M>> =
        Array::strided::<M>;
    let _: fn(&mut Array<T, N>, usize, [usize; M], [isize; M]) -> Result<ViewMut<T, M>> =
        Array::strided_mut::<M>;
}

fn views<'a, T: Element, const N: usize>() {
    let _: fn(&'a Array<T, N>) -> View<'a, T, N> = View::from;
    let _: fn(&View<'a, T, N>) -> [usize; N] = View::shape;
    let _: fn(View<'a, T, N>, usize, Range<usize>) -> Result<View<'a, T, N>> = View::slice;
    let _: fn(&'a mut Array<T, N>) -> ViewMut<'a, T, N> = ViewMut::from;
    let _: fn(&ViewMut<'a, T, N>) -> [usize; N] = ViewMut::shape;
    let _: fn(ViewMut<'a, T, N>, usize, Range<usize>) -> Result<ViewMut<'a, T, N>> = ViewMut::slice;
}

/// The arguments of one call share a lifetime, so longer borrows must shrink to it.
fn views_are_covariant<'short, 'long: 'short, T, const N: usize>(
    views: (View<'long, T, N>, ViewMut<'long, T, N>),
) -> (View<'short, T, N>, ViewMut<'short, T, N>) {
    views
}

fn transfers<T: Element, const N: usize>() {
    let _: fn(&Stream, [usize; N]) -> Result<Array<T, N>> = Stream::zeros::<T, N>;
    let _: fn(&Stream, &mut Array<T, N>) -> Result<()> = Stream::set_zero::<T, N>;
    let _: fn(&Stream, [usize; N], &[T]) -> Result<Array<T, N>> = Stream::upload::<T, N>;
    let _: fn(&Stream, &[T], &mut Array<T, N>) -> Result<()> = Stream::upload_into::<T, N>;
    let _: fn(&Stream, &Array<T, N>, &mut Array<T, N>) -> Result<()> = Stream::copy::<T, N>;
    let _: fn(&Stream, &Array<T, N>) -> Result<Vec<T>> = Stream::download::<T, N>;
    let _: fn(&Stream, &Array<T, N>, &mut [T]) -> Result<()> = Stream::download_into::<T, N>;
}

fn ragged<T: Element, Lengths: IntoIterator<Item = usize>, Row: AsRef<[T]>>() {
    let _: fn(&Stream, Lengths) -> Result<RaggedArray<T>> = Stream::zeros_ragged::<T>;
    let _: fn(&Stream, &[Row]) -> Result<RaggedArray<T>> = Stream::upload_ragged::<T>;
    let _: fn(&Stream, &RaggedArray<T>) -> Result<Vec<Vec<T>>> = Stream::download_ragged::<T>;
    let _: fn(&RaggedArray<T>) -> &Array<T, 1> = RaggedArray::values;
}

fn lengths<T: Element>(
    rows: &RaggedArray<T>,
) -> impl ExactSizeIterator<Item = usize> + Clone + crate::Auto {
    rows.lengths()
}

fn from_ndarray<T: Element, const N: usize, S: Data<Elem = T>>()
where
    Dim<[usize; N]>: Dimension,
{
    let _: fn(&Stream, &ArrayBase<S, Dim<[usize; N]>>) -> Result<Array<T, N>> =
        Stream::upload_ndarray::<T, N>;
}

fn to_ndarray<T: Element, const N: usize>()
where
    Dim<[usize; N]>: Dimension,
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
{
    let _: fn(&Stream, &Array<T, N>) -> Result<ndarray::Array<T, Dim<[usize; N]>>> =
        Stream::download_ndarray::<T, N>;
}
