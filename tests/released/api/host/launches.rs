//! Launches, records, and the values that each accepts.

use crate::Auto;
use crate::kernels::macros::{Particle, Scale, every_parameter, no_arguments, twelve_arguments};
use inbounds::{
    Argument, Arguments, Array, Element, FieldValue, FieldValues, Kernel, RaggedArray, Record,
    RecordArray, Result, Stream, View, ViewMut,
};
use inbounds_kernels::bytemuck::Pod;
use inbounds_kernels::{InOut, Input, List, Output, RaggedInput, RaggedOutput, Records};
use std::borrow::Borrow;
use std::fmt::Debug;

fn launch<'a, K: Kernel, A: Arguments<'a, K::Params>>() {
    let _: fn(&Stream, K, usize, A) -> Result<()> = Stream::launch::<K>;
}

fn records<R: Record, Values: FieldValues<R::Fields>, All: IntoIterator<Item = Values>>() {
    let _: fn(&Stream, All) -> Result<RecordArray<R>> = Stream::upload_records::<R>;
}

fn record_array<R>() {
    implements!(RecordArray<R> => Auto + Debug);
    let _: fn(&RecordArray<R>) -> usize = RecordArray::len;
    let _: fn(&RecordArray<R>) -> bool = RecordArray::is_empty;
}

/// Like `implements!`, for bounds that name the generics in brackets.
macro_rules! accepted {
    ($generics:tt $($value:ty => $bound:path;)+) => {
        $(accepted!(@one $generics $value => $bound);)+
    };
    (@one [$($generics:tt)+] $value:ty => $bound:path) => {
        const _: () = {
            fn check<$($generics)+>(value: $value) -> impl $bound {
                value
            }
        };
    };
}

accepted! {
    ['a, T: Pod + Sync]
    T => Argument<'a, T>;
    T => FieldValue<T>;
}

accepted! {
    ['a, T: Element, const N: usize]
    &'a Array<T, N> => Argument<'a, Input<'static, T, N>>;
    View<'a, T, N> => Argument<'a, Input<'static, T, N>>;
    &'a mut Array<T, N> => Argument<'a, Output<'static, T, N>>;
    ViewMut<'a, T, N> => Argument<'a, Output<'static, T, N>>;
    &'a mut Array<T, N> => Argument<'a, InOut<'static, T, N>>;
    ViewMut<'a, T, N> => Argument<'a, InOut<'static, T, N>>;
    &'a RaggedArray<T> => Argument<'a, RaggedInput<'static, T>>;
    &'a mut RaggedArray<T> => Argument<'a, RaggedOutput<'static, T>>;
    &'a Array<T, N> => FieldValue<Input<'static, T, N>>;
}

accepted! {
    ['a, R: Record + 'static]
    &'a RecordArray<R> => Argument<'a, Records<'static, R>>;
}

accepted! {
    [T: Element, const N: usize, A: Borrow<Array<T, N>>, const LEN: usize]
    &[A] => FieldValue<List<'static, T, N>>;
    &Vec<A> => FieldValue<List<'static, T, N>>;
    &[A; LEN] => FieldValue<List<'static, T, N>>;
}

/// Checks the tuple of all the types, and each shorter one.
macro_rules! tuples {
    () => {
        implements!(() => Arguments<'static, ()>)
    };
    ($first:ty $(, $rest:ty)*) => {
        implements!(($first, $($rest,)*) => Arguments<'static, ($first, $($rest,)*)>);
        implements!(($first, $($rest,)*) => FieldValues<($first, $($rest,)*)>);
        tuples!($($rest),*)
    };
}

fn tuples() {
    tuples!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
}

fn inferred(stream: &Stream, scale: Scale) -> Result<()> {
    let (x, mut y, mut z) = (stream.zeros([1])?, stream.zeros([1, 1])?, stream.zeros([1])?);
    let (rows, mut sums) = (stream.zeros_ragged([1])?, stream.zeros_ragged([1])?);
    let all = stream.upload_records::<Particle>([(0, scale, &x, &[&x])])?;
    stream.launch(every_parameter, 1, (1, scale, &x, &mut y, &mut z, &rows, &mut sums, &all))?;
    let (x, y, z) = (x.view(), y.view_mut(), z.view_mut());
    stream.launch(every_parameter, 1, (1, scale, x, y, z, &rows, &mut sums, &all))?;
    stream.launch(twelve_arguments, 1, (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.0, [0.0; 33]))?;
    stream.launch(no_arguments, 1, ())
}
