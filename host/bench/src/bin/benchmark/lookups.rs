//! One pyramid lookup of RAFT: 256 channels, 4 levels and radius 4.

use crate::data::{Dtype, Run, compare, random};
use anyhow::{Result, bail};
use inbounds::{Lookup, Stream, bf16, f16, reference};
use inbounds_kernels::Float;
use serde::Serialize;
use std::f32::consts::TAU;

const CHANNELS: usize = 256;
const LEVELS: usize = 4;
const RADIUS: usize = 4;
const SAMPLES: usize = LEVELS * (2 * RADIUS + 1) * (2 * RADIUS + 1);
/// The pixels that are compared with the reference.
const CHECKED: usize = 16;

#[derive(Clone, Copy, Serialize)]
pub struct Flow {
    /// The batch, the height and the width.
    pub shape: [usize; 3],
    pub dtype: Dtype,
    pub is_rough: bool,
}

pub fn standard() -> Vec<(String, Flow)> {
    let sizes = [
        ("train", [6, 46, 62]),
        ("Sintel", [1, 55, 128]),
        ("1080p", [1, 135, 240]),
        ("4K", [1, 270, 480]),
    ];
    let kinds = [
        ("", Dtype::F32, false),
        (", rough", Dtype::F32, true),
        (", f16", Dtype::F16, false),
        (", bf16", Dtype::Bf16, false),
    ];
    let each = |(size, shape)| {
        kinds.map(|(kind, dtype, is_rough)| {
            (format!("lookup {size}{kind}"), Flow { shape, dtype, is_rough })
        })
    };
    sizes.into_iter().flat_map(each).collect()
}

impl Flow {
    /// The bytes and the products.
    pub fn least_work(self) -> (usize, usize) {
        let pixels: usize = self.shape.iter().product();
        let features = (pixels + pixels * 4 / 3) * CHANNELS * self.dtype.bytes();
        let products = pixels * LEVELS * (2 * RADIUS + 2).pow(2) * CHANNELS;
        (features + 4 * pixels * (2 + SAMPLES), if self.dtype == Dtype::F32 { products } else { 0 })
    }

    /// Each pixel's own place, plus a 4 x 6 field of noise that is enlarged, plus noise of its own if rough.
    fn coordinates(self) -> Vec<f32> {
        let ([batch, height, width], mut rng) = (self.shape, fastrand::Rng::with_seed(3));
        let mut normal = || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (TAU * rng.f32()).cos();
        let shares = |pixel: usize, pixels: usize, knots: usize| {
            let at = ((pixel as f32 + 0.5) * knots as f32 / pixels as f32 - 0.5)
                .clamp(0.0, knots as f32 - 1.0);
            (0..knots).map(move |knot| (1.0 - (at - knot as f32).abs()).max(0.0))
        };
        let mut coords = Vec::new();
        for plane in 0..2 * batch {
            let field = [[0; 6]; 4].map(|row| row.map(|_| 4.0 * normal()));
            for (y, x) in (0..height * width).map(|pixel| (pixel / width, pixel % width)) {
                let across =
                    |row: &[f32; 6]| shares(x, width, 6).zip(row).map(|(w, v)| w * v).sum::<f32>();
                let smooth: f32 =
                    shares(y, height, 4).zip(&field).map(|(w, row)| w * across(row)).sum();
                coords.push(
                    [x, y][plane % 2] as f32
                        + smooth
                        + if self.is_rough { 8.0 * normal() } else { 0.0 },
                );
            }
        }
        coords
    }
}

pub fn verified(stream: &Stream, flow: Flow) -> Result<Run> {
    match flow.dtype {
        Dtype::F32 => verified_in::<f32>(stream, flow),
        Dtype::F16 => verified_in::<f16>(stream, flow),
        Dtype::Bf16 => verified_in::<bf16>(stream, flow),
        other => bail!("no lookup is timed in {other:?}"),
    }
}

fn verified_in<T: Float<Wide = f32> + Into<f64>>(stream: &Stream, flow: Flow) -> Result<Run> {
    let ([batch, height, width], lookup) = (flow.shape, Lookup::pyramid(LEVELS, RADIUS));
    let (shape, pixels) = (|channels| [batch, channels, height, width], height * width);
    let [a, b] = [1, 2].map(|seed| {
        random(batch * CHANNELS * pixels, seed).into_iter().map(T::narrow).collect::<Vec<_>>()
    });
    let (maps, places) = (
        [stream.upload(shape(CHANNELS), &a)?, stream.upload(shape(CHANNELS), &b)?],
        flow.coordinates(),
    );
    let (features, coords) =
        (stream.feature_pyramid(&maps[0], &maps[1], &lookup)?, stream.upload(shape(2), &places)?);
    let mut out = stream.upload(shape(SAMPLES), &vec![f32::NAN; batch * SAMPLES * pixels])?;
    stream.lookup_into(&features, &coords, &mut out)?;

    fn spread<V: Copy>(values: &[V], planes: usize, pixels: usize) -> Vec<V> {
        let of_plane = |plane: usize| {
            (0..CHECKED).map(move |k| values[plane * pixels + k * (pixels - 1) / (CHECKED - 1)])
        };
        (0..planes).flat_map(of_plane).collect()
    }
    let places: Vec<_> = spread(&places, 2, pixels).into_iter().map(f64::from).collect();
    let (a, b) = (&spread(&a, CHANNELS, pixels), &b[..CHANNELS * pixels]);
    let want = reference::lookup(
        (a, [1, CHANNELS, 1, CHECKED]),
        (b, [1, CHANNELS, height, width]),
        &places,
        &lookup,
    )?;
    compare(&spread(&stream.download(&out)?, SAMPLES, pixels), &want, size_of::<T>())?;
    Ok(Box::new(move |stream| stream.lookup_into(&features, &coords, &mut out)))
}
