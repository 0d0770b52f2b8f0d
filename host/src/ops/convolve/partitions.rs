//! Small chunks through a long filter, on the CPU.
//!
//! The filter and the signal are cut into blocks of one length, and each block is transformed once. The taps
//! after the first block meet only earlier blocks of the signal, so their part of a block of outputs is known
//! before it starts: it is a sum of products of spectra. The caller adds the first block's part.

use bytemuck::{bytes_of, bytes_of_mut, pod_read_unaligned};
use inbounds_kernels::Element;
use rustfft::FftDirection::{Forward, Inverse};
use rustfft::algorithm::Radix4;
use rustfft::{Fft, Length};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

type Point = rustfft::num_complex::Complex<f64>;
/// For each channel. A real one has only the points up to the middle.
type Spectra = Vec<Vec<Point>>;

/// For `f32`, `f64` and their complex numbers.
#[derive(Clone)]
pub(super) struct Partitions {
    /// They never change.
    transforms: Arc<[AssertUnwindSafe<Radix4<f64>>; 2]>,
    /// Of each block of taps after the first.
    gains: Vec<Spectra>,
    /// Of each recent block of samples with the one before it, by its number.
    recent: BTreeMap<usize, Spectra>,
    /// The number of the last block of outputs, and their values in each channel.
    last: Option<(usize, Spectra)>,
}

impl fmt::Debug for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} partitions", self.gains.len() + 1)
    }
}

fn widened<T: Element>(value: &T) -> Point {
    let mut parts = bytes_of(value).chunks(T::LANE_BYTES).map(|part| match T::LANE_BYTES {
        4 => pod_read_unaligned::<f32>(part).into(),
        _ => pod_read_unaligned(part),
    });
    Point::new(parts.next().unwrap_or(0.0), parts.next().unwrap_or(0.0))
}

fn narrowed<T: Element>(point: Point) -> T {
    let mut value = T::zeroed();
    for (bytes, part) in
        bytes_of_mut(&mut value).chunks_mut(T::LANE_BYTES).zip([point.re, point.im])
    {
        match T::LANE_BYTES {
            4 => bytes.copy_from_slice(&(part as f32).to_ne_bytes()),
            _ => bytes.copy_from_slice(&part.to_ne_bytes()),
        }
    }
    value
}

impl Partitions {
    /// Whether they are quicker than one transform of the whole filter.
    pub fn suit(taps: usize, outputs: usize) -> bool {
        taps >= 4096 && (1..=taps / 2).contains(&outputs)
    }

    /// It balances the first block's direct sums against the products of spectra.
    pub fn block_len(taps: usize) -> usize {
        (2 * taps.isqrt()).next_power_of_two()
    }

    pub fn new<T: Element>(taps: &[T], filters: usize) -> Self {
        let len = Self::block_len(taps.len() / filters);
        let transforms =
            [Forward, Inverse].map(|way| AssertUnwindSafe(Radix4::new(2 * len, way))).into();
        let mut own = Self { transforms, gains: Vec::new(), recent: BTreeMap::new(), last: None };
        own.gains = taps
            .chunks(len * filters)
            .skip(1)
            .map(|block| own.spectra(block, filters, 0))
            .collect();
        own
    }

    /// Of `frames` after `lead` frames of zeros.
    fn spectra<T: Element>(&self, frames: &[T], channels: usize, lead: usize) -> Spectra {
        let len = self.transforms[0].len();
        let each = (0..channels).map(|channel| {
            let mut points = vec![Point::ZERO; len];
            let values = frames.iter().skip(channel).step_by(channels);
            points[lead..]
                .iter_mut()
                .zip(values)
                .for_each(|(point, value)| *point = widened(value));
            self.transforms[0].process(&mut points);
            points.truncate(if size_of::<T>() == T::LANE_BYTES { len / 2 + 1 } else { len });
            points
        });
        each.collect()
    }

    /// The later taps' part of the frames at `lags`, given the `samples` that follow `forgotten` frames.
    /// `None` if some is not finite, as a transform spreads that too far.
    pub fn tail<T: Element>(
        &mut self,
        (samples, forgotten): (&[T], usize),
        channels: usize,
        lags: Range<usize>,
    ) -> Option<Vec<T>> {
        let (len, mut tail) =
            (self.transforms[0].len() / 2, Vec::with_capacity(lags.len() * channels));
        for lag in lags {
            let block = lag / len;
            if self.last.as_ref().is_none_or(|(last, _)| *last != block) {
                self.recent = self.recent.split_off(&block.saturating_sub(self.gains.len()));
                for earlier in block.saturating_sub(self.gains.len())..block {
                    if !self.recent.contains_key(&earlier) {
                        // What was forgotten is in no output that is still to come.
                        let end = ((earlier + 1) * len).saturating_sub(forgotten);
                        let frames =
                            &samples[end.saturating_sub(2 * len) * channels..end * channels];
                        let spectra = self.spectra(frames, channels, (2 * len).saturating_sub(end));
                        self.recent.insert(earlier, spectra);
                    }
                }
                self.last = Some((
                    block,
                    (0..channels).map(|channel| self.outputs(block, channel)).collect(),
                ));
            }
            for outputs in &self.last.as_ref()?.1 {
                let point = outputs[len + lag % len] / (2 * len) as f64;
                tail.push(point.norm_sqr().is_finite().then(|| narrowed(point))?);
            }
        }
        Some(tail)
    }

    fn outputs(&self, block: usize, channel: usize) -> Vec<Point> {
        let mut points = vec![Point::ZERO; self.transforms[1].len()];
        for (earlier, spectra) in self.recent.range(..block) {
            let gains = &self.gains[block - earlier - 1];
            let factors = spectra[channel].iter().zip(&gains[channel % gains.len()]);
            points
                .iter_mut()
                .zip(factors)
                .for_each(|(point, (sample, gain))| *point += sample * gain);
        }
        for mirrored in self.gains[0][0].len()..points.len() {
            points[mirrored] = points[points.len() - mirrored].conj();
        }
        self.transforms[1].process(&mut points);
        points
    }
}
