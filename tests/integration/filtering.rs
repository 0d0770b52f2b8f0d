//! Runs a convolution of any float or complex type, and compares it with the formula.

use crate::support::{Number, Placement, Poisoned};
use anyhow::Result;
use fastrand::Rng;
use inbounds::filtering::Task;
use inbounds::{Boundary, Complex, Method, Sample, Stream};
use std::fmt::Debug;

type Exact = Complex<f64>;

pub trait Value: Sample + Poisoned {
    /// The relative errors of one rounding in a sum, and of the last one.
    const ROUNDINGS: [f64; 2];
    const IS_COMPLEX: bool;

    fn new(re: f32, im: f32) -> Self;
    fn exact(self) -> Exact;
}

impl<T: Number + Sample> Value for T {
    const ROUNDINGS: [f64; 2] = [T::ROUNDING.min(f32::ROUNDING), T::ROUNDING];
    const IS_COMPLEX: bool = false;

    fn new(re: f32, _: f32) -> Self {
        T::nearest(re)
    }

    fn exact(self) -> Exact {
        Exact::new(self.into(), 0.0)
    }
}

macro_rules! complex_values {
    ($($real:ty),*) => {$(
        impl Value for Complex<$real> {
            const ROUNDINGS: [f64; 2] = [2.0 * <$real>::ROUNDING; 2];
            const IS_COMPLEX: bool = true;

            fn new(re: f32, im: f32) -> Self {
                Complex { re: re.into(), im: im.into() }
            }

            fn exact(self) -> Exact {
                Exact::new(self.re.into(), self.im.into())
            }
        }
    )*};
}

complex_values!(f32, f64);

/// From 1 to `most`, halved up to `halvings` times so that small sizes are common.
pub fn any_len(rng: &mut Rng, most: usize, halvings: usize) -> usize {
    let most = most >> rng.usize(..=halvings);
    rng.usize(1..=most.max(1))
}

pub fn values<T: Value>(rng: &mut Rng, len: usize) -> Vec<T> {
    (0..len).map(|_| T::new(2.0 * rng.f32() - 1.0, 2.0 * rng.f32() - 1.0)).collect()
}

/// Replaces a few values with NaN, infinities, and zeros for those to meet.
pub fn spoil<T: Value>(rng: &mut Rng, values: &mut [T]) {
    for _ in 0..rng.usize(..5).min(values.len()) {
        let value =
            [f32::NAN, f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY, 0.0][rng.usize(..5)];
        values[rng.usize(..values.len())] = T::new(value, if rng.bool() { 0.5 } else { value });
    }
}

pub fn random_boundary<T: Value>(rng: &mut Rng) -> Boundary<T> {
    let constant = Boundary::Constant(T::new([0.0, 0.75, f32::NAN][rng.usize(..3)], 0.25));
    [constant, Boundary::Nearest, Boundary::Wrap, Boundary::Reflect, Boundary::Mirror]
        [rng.usize(..5)]
}

/// The one of `len` samples that stands at `at`.
pub fn source_of<T>(boundary: Option<Boundary<T>>, at: i64, len: usize) -> Option<usize> {
    let (len, folded) = (len as i64, |period: i64, turn: i64| {
        at.rem_euclid(period).min(turn - at.rem_euclid(period))
    });
    Some(match boundary {
        _ if (0..len).contains(&at) => at,
        None | Some(Boundary::Constant(_)) => return None,
        Some(Boundary::Wrap) => at.rem_euclid(len),
        Some(Boundary::Reflect) => folded(2 * len, 2 * len - 1),
        Some(Boundary::Mirror) if len > 1 => folded(2 * len - 2, 2 * len - 2),
        Some(_) => at.clamp(0, len - 1),
    } as usize)
}

pub fn assert_agrees<T: Value>(got: T, (want, tolerance): (Exact, f64), case: impl Debug) {
    let agrees = |got: f64, want: f64| {
        got == want || (got - want).abs() <= tolerance || (got.is_nan() && want.is_nan())
    };
    let own = got.exact();
    let is_right = agrees(own.re, want.re) && (!T::IS_COMPLEX || agrees(own.im, want.im));
    assert!(is_right, "{own}, expected {want}, for {case:?}");
}

/// Row-major values, to be filtered along the middle axis.
pub struct Rows<T>(pub Vec<T>, pub [usize; 3]);

impl<T: Value> Rows<T> {
    pub fn random(rng: &mut Rng, shape: [usize; 3]) -> Self {
        Self(values(rng, shape.iter().product()), shape)
    }

    fn get(&self, i: usize, position: usize, k: usize) -> Exact {
        let [before, len, after] = self.1;
        self.0[(i % before * len + position) * after + k % after].exact()
    }
}

pub struct Case<T> {
    pub signal: Rows<T>,
    pub filter: Rows<T>,
    pub task: Task<T>,
    pub outputs: usize,
}

impl<T: Value> Case<T> {
    pub fn shape(&self) -> [usize; 3] {
        let [signal, filter] = [self.signal.1, self.filter.1];
        [signal[0].max(filter[0]), self.outputs, signal[2].max(filter[2])]
    }

    /// The sample at any position, or `None` where the term is left out.
    fn sample(&self, i: usize, at: i64, k: usize) -> Option<Exact> {
        match (source_of(self.task.boundary, at, self.signal.1[1]), self.task.boundary) {
            (Some(at), _) => Some(self.signal.get(i, at, k)),
            (None, Some(Boundary::Constant(value))) => Some(value.exact()),
            (None, _) => None,
        }
    }

    /// One output, and the error that is allowed there.
    fn formula(&self, i: usize, output: usize, k: usize) -> (Exact, f64) {
        let (lag, taps) = (self.task.first + output as i64, self.filter.1[1]);
        let (mut sum, mut power) = (Exact::new(0.0, 0.0), 1.0);
        for j in 0..taps {
            let (tap, is_convolution) = (self.filter.get(i, j, k), self.task.is_convolution);
            let (tap, at) =
                if is_convolution { (tap, lag - j as i64) } else { (tap.conj(), lag + j as i64) };
            sum += self.sample(i, at, k).map_or(Exact::new(0.0, 0.0), |sample| sample * tap);
            power += if tap.norm_sqr().is_finite() { tap.norm_sqr() } else { 0.0 };
        }
        // What random data leaves, with room for the formula's own rounding in `f64`.
        let [rounding, last] = T::ROUNDINGS;
        let of_fft = if self.task.method == Method::Direct { 0.0 } else { 24.0 * power.sqrt() };
        let of_direct = if self.task.method == Method::Fft { f64::ROUNDING } else { rounding };
        (
            sum,
            rounding * of_fft
                + 4.0 * of_direct * taps as f64
                + last * sum.re.abs().max(sum.im.abs()).min(1e9),
        )
    }

    /// Compares all of a small result, and of a large one its ends and scattered outputs.
    pub fn compare(&self, rng: &mut Rng, got: &[T]) {
        let ([_, outputs, after], taps) = (self.shape(), self.filter.1[1]);
        let probes = (2_000_000 / taps).max(60);
        let scattered = (0..probes).map(|n| match n % 4 {
            0 => n / 4,
            1 => got.len() - 1 - n / 4,
            _ => rng.usize(..got.len()),
        });
        let places: Vec<usize> =
            if got.len() <= probes { (0..got.len()).collect() } else { scattered.collect() };
        assert!(!got.contains(&T::poison()) || size_of::<T>() == 2, "an output was not written");
        for place in places {
            let want =
                self.formula(place / after / outputs, place / after % outputs, place % after);
            assert_agrees(
                got[place],
                want,
                (place, self.signal.1, self.filter.1, outputs, self.task),
            );
        }
    }

    pub fn check(
        &self,
        stream: &Stream,
        rng: &mut Rng,
        place: impl Fn(&mut Rng, [usize; 3]) -> Placement<3>,
    ) -> Result<()> {
        let signal = place(rng, self.signal.1).upload_as(stream, &self.signal.0)?;
        let filter = place(rng, self.filter.1).upload_as(stream, &self.filter.0)?;
        let mut output = place(rng, self.shape()).upload_as(stream, &[])?;
        stream.filter_into([signal.view(), filter.view()], (self.task, 1), output.view_mut())?;
        self.compare(rng, &output.download(stream)?);
        Ok(())
    }
}

pub fn dense(rng: &mut Rng, shape: [usize; 3]) -> Placement<3> {
    Placement::dense(shape, rng.usize(..4))
}
