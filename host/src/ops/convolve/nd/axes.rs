//! Which axes of a problem can be the rows and the columns of the tiled kernel.

use super::problem::{Problem, Span};

/// Leaves the kernel room to add positions in 32 bits.
const MAX_LEN: usize = 1 << 29;

/// The axes of an image, and those around it.
#[derive(Clone, Debug)]
pub(super) struct Axes {
    pub rows: Span,
    pub pixels: Span,
    /// An axis that continues each row between its pixels.
    pub channels: Span,
    pub outer: Vec<Span>,
}

impl Axes {
    /// The length and the stride of a row of the signal, and of the output.
    pub fn columns(&self) -> [(usize, isize); 2] {
        let (pixels, count) = (self.pixels, self.channels.outputs);
        let closest = if count > 1 { self.channels } else { pixels };
        [
            (pixels.samples * count, closest.sample_stride),
            (pixels.outputs * count, closest.output_stride),
        ]
    }

    /// The last two filtered axes, with and without channels, and the last one with the closest other axis.
    pub fn candidates<W>(problem: &Problem<W>) -> Vec<Self> {
        let (line, outer) = problem.line_and_outer();
        let (filtered, mut all) = (problem.filtered.len() - 1, Vec::new());
        let take = |outer: &mut Vec<Span>, at: usize| {
            if outer.get(at).is_some_and(|span| span.filter_stride == 0) {
                outer.remove(at)
            } else {
                Span::SINGLE
            }
        };
        let mut with = |channels: Span, mut outer: Vec<Span>| {
            all.push(Self { rows: take(&mut outer, 0), pixels: line, channels, outer });
        };
        with(Span::SINGLE, outer.clone());
        let mut others = outer;
        let closest = take(&mut others, filtered);
        if closest.outputs > 1
            && closest.output_stride.unsigned_abs() < line.output_stride.unsigned_abs()
        {
            let continues = |stride: isize, inner: isize| {
                inner.checked_mul(closest.outputs as isize) == Some(stride)
            };
            if continues(line.sample_stride, closest.sample_stride)
                && continues(line.output_stride, closest.output_stride)
            {
                with(closest, others.clone());
            }
            all.push(Self { rows: line, pixels: closest, channels: Span::SINGLE, outer: others });
        }
        all
    }

    /// The last filtered axis with the longest unfiltered one, however far apart its pixels lie.
    pub fn across_images<W>(problem: &Problem<W>) -> Option<Self> {
        let (rows, mut outer) = problem.line_and_outer();
        let shared =
            (problem.filtered.len() - 1..outer.len()).filter(|&at| outer[at].filter_stride == 0);
        let pixels = outer.remove(shared.max_by_key(|&at| outer[at].outputs)?);
        Some(Self { rows, pixels, channels: Span::SINGLE, outer })
    }

    pub fn fit_32_bits<T>(&self) -> bool {
        let Self { rows, pixels, .. } = self;
        let own = [(rows.samples, rows.sample_stride), (rows.outputs, rows.output_stride)];
        let is_short = |(len, stride): (usize, isize)| {
            len <= MAX_LEN && stride.unsigned_abs() <= i32::MAX as usize / size_of::<T>()
        };
        own.into_iter().chain(self.columns()).all(is_short)
            && [rows, pixels]
                .iter()
                .all(|span| span.taps.max(span.pad.unsigned_abs() as usize) <= MAX_LEN)
    }
}
