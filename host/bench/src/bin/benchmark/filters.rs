//! The convolution workloads.

use crate::data::{Dtype, Run, compare, random};
use anyhow::{Result, ensure};
use inbounds::{Complex, Convolution, Method, Mode, Sample, Stream, bf16, f16, reference};
use serde::Serialize;

/// A convolution in mode `same`, of shape (rows, samples, channels) along its middle axis.
#[derive(Clone, Copy, Serialize)]
pub struct Filter {
    pub shape: [usize; 3],
    pub taps: usize,
    pub dtype: Dtype,
    /// Elements before the signal in its array.
    pub offset: usize,
    /// The first lag and their number, in place of the mode.
    pub lags: Option<(i64, usize)>,
    /// Which of them peers.py times: `all` or `none`.
    pub peers: &'static str,
    #[serde(skip)]
    pub method: Method,
}

impl Filter {
    fn new(shape: [usize; 3], taps: usize) -> Self {
        Self {
            shape,
            taps,
            dtype: Dtype::F32,
            offset: 0,
            lags: None,
            peers: "all",
            method: Method::Auto,
        }
    }

    pub fn input_bytes(self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.bytes()
    }
}

pub fn standard() -> Vec<(String, Filter)> {
    let long = |taps| (format!("convolve 2^26, {taps} taps"), Filter::new([1, 1 << 26, 1], taps));
    let mut all = Vec::from([16, 32, 100, 1025, 8193].map(long));
    let equal = Filter { peers: "none", ..Filter::new([1, 1 << 24, 1], 1 << 24) };
    all.extend(
        [
            ("4096 x 16384, 65 taps", Filter::new([4096, 16384, 1], 65)),
            ("2^18, 100 taps", Filter::new([1, 1 << 18, 1], 100)),
            ("2^24 with 2^24", Filter { peers: "all", ..equal }),
            ("2^24 with 2^24, 101 lags", Filter { lags: Some(((1 << 24) - 51, 101)), ..equal }),
        ]
        .map(|(name, filter)| (format!("convolve {name}"), filter)),
    );
    all
}

/// About 2^24 samples, of odd length and at an unaligned start. Every other filter has peers.
pub fn sweep() -> Vec<(String, Filter)> {
    const TAPS: [usize; 25] = [
        1,
        2,
        3,
        5,
        9,
        17,
        33,
        49,
        65,
        97,
        129,
        257,
        513,
        1025,
        2049,
        3073,
        4097,
        8193,
        16_385,
        32_769,
        65_537,
        131_073,
        262_145,
        524_289,
        1 << 20,
    ];
    let kinds = [
        ("f32", Dtype::F32, 1),
        ("f64", Dtype::F64, 1),
        ("c64", Dtype::C64, 1),
        ("c128", Dtype::C128, 1),
        ("f16", Dtype::F16, 1),
        ("2 channels", Dtype::F32, 2),
        ("64 channels", Dtype::F32, 64),
    ];
    let mut all = Vec::new();
    for (name, dtype, channels) in kinds {
        let shape = [1, (1 << 24) / channels + 1, channels];
        for (i, taps) in TAPS.into_iter().enumerate().filter(|&(_, taps)| taps <= shape[1]) {
            let peers = if i % 2 == 0 && dtype != Dtype::F16 { "all" } else { "none" };
            let filter = Filter { dtype, offset: 1, peers, ..Filter::new(shape, taps) };
            all.push((format!("sweep {name}, {taps} taps"), filter));
        }
    }
    all
}

pub fn verified(stream: &Stream, filter: Filter) -> Result<Run> {
    fn real<T: Into<f64>>(value: T) -> [f64; 2] {
        [value.into(), 0.0]
    }
    fn complex<T: Into<f64>>(value: Complex<T>) -> [f64; 2] {
        [value.re.into(), value.im.into()]
    }
    match filter.dtype {
        Dtype::F32 => typed(stream, filter, |value| value, real),
        Dtype::F64 => typed(stream, filter, f64::from, real),
        Dtype::F16 => typed(stream, filter, f16::from_f32, real),
        Dtype::Bf16 => typed(stream, filter, bf16::from_f32, real),
        Dtype::C64 => typed(stream, filter, |v| Complex::new(v, (7.0 * v).fract()), complex),
        Dtype::C128 => typed(
            stream,
            filter,
            |v| Complex::<f64>::new(v.into(), (7.0 * v).fract().into()),
            complex,
        ),
    }
}

/// The reference covers both ends and the middle of the first and last row.
fn typed<T: Sample>(
    stream: &Stream,
    job: Filter,
    make: fn(f32) -> T,
    parts: fn(T) -> [f64; 2],
) -> Result<Run> {
    let Filter { shape: shape @ [rows, samples, channels], taps, offset, .. } = job;
    let values = |len, seed| random(len, seed).into_iter().map(make).collect::<Vec<_>>();
    let (signal, filter) = (values(offset + rows * samples * channels, 1), values(taps, 2));
    let (x, h) = (stream.upload([signal.len()], &signal)?, stream.upload([taps], &filter)?);
    let (first, count) = job.lags.unwrap_or(((taps as i64 - 1) / 2, samples));
    let mode = if job.lags.is_some() { Mode::Lags { first, count } } else { Mode::Same };
    let how = Convolution::new(mode).axis(1).method(job.method);
    let mut y =
        stream.upload([rows, count, channels], &vec![make(f32::NAN); rows * count * channels])?;
    let strides = [samples * channels, channels, 1].map(|stride| stride as isize);
    stream.convolve_into(x.strided(offset, shape, strides)?, &h, how, &mut y)?;
    let got = stream.download(&y)?;
    ensure!(got.iter().all(|&value| parts(value)[0].is_finite()), "an output was not written");

    let probe = (10_000_000 / taps).clamp(4, 4000).min(count);
    let split = |values: &mut dyn Iterator<Item = &T>| {
        values.map(|&v| parts(v).into()).unzip::<f64, f64, Vec<_>, Vec<_>>()
    };
    let (h_re, h_im) = split(&mut filter.iter());
    let (mut own, mut want) = (Vec::new(), Vec::new());
    for (row, channel) in [(0, 0), (rows - 1, channels - 1)] {
        for start in [0, (count - probe) / 2, count - probe] {
            let lag = first as usize + start;
            let (from, to) = (lag.saturating_sub(taps), samples.min(lag + probe));
            let line = signal[offset + (row * samples + from) * channels + channel..].iter();
            let (x_re, x_im) = split(&mut line.step_by(channels).take(to - from));
            let lags = Mode::Lags { first: (lag - from) as i64, count: probe };
            let [a, b, c, d] = [(&x_re, &h_re), (&x_im, &h_im), (&x_re, &h_im), (&x_im, &h_re)]
                .map(|(x, h)| reference::convolve(x, h, lags));
            let (a, b, c, d) = (a?, b?, c?, d?);
            want.extend((0..probe).flat_map(|i| [a[i] - b[i], c[i] + d[i]]));
            own.extend(
                (0..probe).flat_map(|i| parts(got[(row * count + start + i) * channels + channel])),
            );
        }
    }
    compare(&own, &want, size_of::<T>())?;
    Ok(Box::new(move |stream| {
        stream.convolve_into(x.strided(offset, shape, strides)?, &h, how, &mut y)
    }))
}
