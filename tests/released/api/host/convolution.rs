//! Convolution and correlation in one dimension.

use crate::Auto;
use inbounds::{
    Array, Boundary, Complex, Convolution, Convolution1d, Device, Element, Method, Mode,
    PreparedFilter, RaggedArray, Result, Sample, Stream, StreamingFilter, Taps, View, ViewMut,
    bf16, f16, reference,
};
use std::fmt::Debug;

fn samples<T: Sample>() {
    implements!(T => Element);
    implements!(f16, bf16, f32, f64, Complex<f32>, Complex<f64> => Sample);
    implements!(u8, u16, u32, u64, i8, i16, i32, i64 => Sample);
}

fn options(first: i64, count: usize) {
    implements!(Mode, Method, Convolution => Auto + Copy + Debug + Eq);
    let _: [Mode; _] = [Mode::Full, Mode::Same, Mode::Valid, Mode::Lags { first, count }];
    let _: fn(Mode, usize, usize) -> Result<usize> = Mode::output_len;
    let _: [Method; _] = [Method::Auto, Method::Direct, Method::Fft, Method::default()];
    let _: [fn(Mode) -> Convolution; _] = [Convolution::new, Convolution::from];
    let _: fn(Convolution, Method) -> Convolution = Convolution::method;
    let _: fn(Convolution, usize) -> Convolution = Convolution::axis;
}

fn options_1d<T>() {
    follows_t!(Boundary<T> => Clone, Copy, Debug, PartialEq);
    follows_t!(Convolution1d<T> => Clone, Copy, Debug, PartialEq);
    let _: fn(T) -> Boundary<T> = Boundary::Constant;
    let _: [Boundary<T>; _] =
        [Boundary::Nearest, Boundary::Wrap, Boundary::Reflect, Boundary::Mirror];
    let _: [fn(Boundary<T>) -> Convolution1d<T>; _] = [Convolution1d::new, Convolution1d::from];
    let _: fn(Convolution1d<T>, isize) -> Convolution1d<T> = Convolution1d::origin;
    let _: fn(Convolution1d<T>, Method) -> Convolution1d<T> = Convolution1d::method;
    let _: fn(Convolution1d<T>, usize) -> Convolution1d<T> = Convolution1d::axis;
}

fn taps<'a, T: Element, const M: usize>() {
    follows_t!(Taps<T, N> => Clone, Copy);
    follows_t!(PreparedFilter<T>);
    implements!(PreparedFilter<T> => Debug);
    let _: fn(View<'a, T, M>) -> Taps<'a, T, M> = Taps::from;
    let _: fn(&'a Array<T, M>) -> Taps<'a, T, M> = Taps::from;
    let _: fn(&'a PreparedFilter<T>) -> Taps<'a, T, 1> = Taps::from;
}

fn on_slices<T: Sample, O: Into<Convolution>, O1d: Into<Convolution1d<T>>>() {
    let _: [fn(&[T], &[T], O) -> Result<Vec<T>>; _] =
        [inbounds::convolve::<T>, inbounds::correlate::<T>];
    let _: [fn(&[T], &[T], O1d) -> Result<Vec<T>>; _] =
        [inbounds::convolve1d::<T>, inbounds::correlate1d::<T>];
}

fn on_a_stream<'a, T: Sample, const N: usize, const M: usize, X, H, O, O1d, Y>()
where
    X: Into<View<'a, T, N>>,
    H: Into<Taps<'a, T, M>>,
    O: Into<Convolution>,
    O1d: Into<Convolution1d<T>>,
    Y: Into<ViewMut<'a, T, N>>,
{
    let _: fn(&Stream, &[T]) -> Result<PreparedFilter<T>> = Stream::prepare_filter::<T>;
    let _: [fn(&Stream, X, H, O) -> Result<Array<T, N>>; _] =
        [Stream::convolve::<T, N, M>, Stream::correlate::<T, N, M>];
    let _: [fn(&Stream, X, H, O, Y) -> Result<()>; _] =
        [Stream::convolve_into::<T, N, M>, Stream::correlate_into::<T, N, M>];
    let _: [fn(&Stream, X, H, O1d) -> Result<Array<T, N>>; _] =
        [Stream::convolve1d::<T, N, M>, Stream::correlate1d::<T, N, M>];
    let _: [fn(&Stream, X, H, O1d, Y) -> Result<()>; _] =
        [Stream::convolve1d_into::<T, N, M>, Stream::correlate1d_into::<T, N, M>];
}

/// A new conversion could leave these calls ambiguous, which the generic ones above would not show.
fn inferred(
    stream: &Stream,
    x: &Array<f32, 2>,
    h: &Array<f32, 1>,
    y: &mut Array<f32, 2>,
) -> Result<()> {
    stream.convolve(x, h, Mode::Same)?;
    stream.convolve(x, &stream.prepare_filter(&[1.0])?, Convolution::new(Mode::Same))?;
    stream.convolve_into(x.view(), h.view(), Mode::Same, y.view_mut())?;
    stream.convolve1d(x, Taps::from(x), Convolution1d::new(Boundary::Constant(0.0)))?;
    stream.convolve1d_into(x, h, Boundary::Wrap, y)?;
    inbounds::convolve(&[1.0], &[1.0], Mode::Full)?;
    inbounds::convolve1d(&[1], &[1], Boundary::Reflect)?;
    Ok(())
}

fn ragged<'a, H: Into<View<'a, f32, 1>>>() {
    let _: [fn(&Stream, &'a RaggedArray<f32>, H, Mode) -> Result<RaggedArray<f32>>; _] =
        [Stream::convolve_ragged, Stream::correlate_ragged];
}

fn streaming<T: Sample, O: Into<Convolution>>() {
    follows_t!(StreamingFilter<T> => Clone, Debug);
    let _: fn(Device, &[T], usize, O) -> Result<StreamingFilter<T>> = StreamingFilter::new;
    let _: fn(&mut StreamingFilter<T>, &[T]) -> Result<Vec<T>> = StreamingFilter::push;
    let _: fn(StreamingFilter<T>) -> Result<Vec<T>> = StreamingFilter::finish;
}

fn references<T: Copy + Into<f64>>() {
    let _: [fn(&[T], &[T], Mode) -> Result<Vec<f64>>; _] =
        [reference::convolve::<T>, reference::correlate::<T>];
    let _: [fn(&[T], &[T], Boundary<T>, isize) -> Result<Vec<f64>>; _] =
        [reference::convolve1d::<T>, reference::correlate1d::<T>];
}
