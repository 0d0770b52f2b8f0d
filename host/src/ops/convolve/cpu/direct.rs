//! The direct method. Each sum has its terms in the GPU's order, and so has its bits.

use super::super::rows::{Rows, Sizes};
use super::lines::{read_signal, value_of, write_line};
use super::sheets::{Cut, SHORT, TILE, read_sheet, write_sheet};
use super::{options_for, piece};
use crate::array::{Array, OrEmpty, ViewMut};
use crate::common::Result;
use crate::runtime::Stream;
use bytemuck::{Pod, Zeroable, cast_slice};
use inbounds_kernels::ops::convolve::lags;
use inbounds_kernels::ops::convolve::number::{Stored, Sum};
use inbounds_kernels::ops::convolve::signal::{Extension, Rule, Signal};
use inbounds_kernels::prelude::*;
use std::any::TypeId;
use std::ops::Range;

/// The sums that are made together: four vectors.
const fn run_len<T: Stored>() -> usize {
    128 / size_of::<T::Sum>()
}

/// Wanted or not.
pub fn computed_outputs<T: Stored>(sizes: &Sizes) -> f64 {
    let together = if sizes.filter_count() == 1 { sizes.rows } else { 1 };
    let runs = (together * sizes.outputs).div_ceil(run_len::<T>());
    (sizes.groups * sizes.rows / together) as f64 * (runs * run_len::<T>()) as f64
}

/// How the taps are summed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Order {
    part_len: u64,
    /// Zero or one.
    is_filter_conjugated: u32,
    /// Whether the order is that of [`lags`]. Zero or one.
    has_shares: u32,
}

/// Adds `taps[j] * samples[i + j * step]` to each `sums[i]`, or to zero for the first taps. The number of
/// sums is a multiple of `RUN`.
#[inline(always)]
fn add_runs<S: Sum, const RUN: usize>(
    sums: &mut [S],
    (samples, step): (&[S], usize),
    (taps, is_first): (&[S], bool),
) {
    for (index, run) in sums.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
        let mut own = if is_first { [S::zeroed(); RUN] } else { *run };
        for (j, &tap) in taps.iter().enumerate() {
            let met = &samples[index * RUN + j * step..][..RUN];
            for i in 0..RUN {
                own[i] = own[i].plus_product(met[i], tap);
            }
        }
        *run = own;
    }
}

/// Adds `taps[i] * samples[i]` to each `sums[i]`.
#[inline(always)]
fn add_each<S: Sum>(sums: &mut [S], samples: &[S], taps: &[S]) {
    let (samples, taps) = (&samples[..sums.len()], &taps[..sums.len()]);
    for i in 0..sums.len() {
        sums[i] = sums[i].plus_product(samples[i], taps[i]);
    }
}

/// Some outputs of the rows that are filtered together.
struct Sheet<'k, T> {
    signal: Input<'k, T, 2>,
    /// The first row, which stands for all in what they share.
    first: Signal<'k, T>,
    filter: Signal<'k, T>,
    outputs: Range<usize>,
    taps: Range<i64>,
}

#[inline_all]
impl<T: Stored> Sheet<'_, T> {
    /// Leaves the sums at the start of the first buffer, with the rows counting faster.
    fn sum<const RUN: usize>(&self, [sums, samples, taps]: &mut [Vec<T::Sum>; 3]) {
        let (rows, zero) = (self.signal.shape()[0], T::Sum::zeroed());
        sums.resize((rows * self.outputs.len()).next_multiple_of(RUN), zero);
        let (most_taps, mut spoils_padding) = ((TILE / rows).max(self.outputs.len()), false);
        for first_tap in self.taps.clone().step_by(most_taps) {
            taps.resize(most_taps.min((self.taps.end - first_tap) as usize), zero);
            read_signal((self.filter, first_tap), taps, |cell, tap| *cell = tap);
            let first = self.outputs.start as i64 + first_tap;
            let len = sums.len() + (taps.len() - 1) * rows;
            let met = match self.in_place(first, len) {
                Some(own) => own,
                None => {
                    samples.resize(len, zero);
                    self.read(first, &mut samples[..rows * (self.outputs.len() + taps.len() - 1)]);
                    &samples[..]
                }
            };
            add_runs::<_, RUN>(sums, (met, rows), (taps, first_tap == self.taps.start));
            spoils_padding |= self.first.extension.rule == Rule::ABSENT
                && !taps.iter().fold(true, |all, tap| all & tap.is_all_finite());
        }
        if spoils_padding {
            self.sum_without_padding(sums);
        }
    }

    /// The same for one row, in the order of [`lags`].
    fn sum_in_shares(&self, [sums, samples, taps]: &mut [Vec<T::Sum>; 3]) {
        const WIDTH: usize = lags::WIDTH;
        let (Range { start, end }, zero) = (self.taps.clone(), T::Sum::zeroed());
        taps.resize((end - start) as usize, zero);
        read_signal((self.filter, start), taps, |cell, tap| *cell = tap);
        samples.resize(self.outputs.len() + taps.len(), zero);
        self.read(self.outputs.start as i64 + start, samples);
        sums.clear();
        for (index, output) in self.outputs.clone().enumerate() {
            let (terms, mut shares) = (self.first.terms(output as i64, start..end), [zero; WIDTH]);
            let (mut tap, end) =
                ((terms.start - start) as usize, (terms.end - start).max(0) as usize);
            while tap < end {
                let (count, met) = ((WIDTH - tap % WIDTH).min(end - tap), &samples[index + tap..]);
                // A whole round has a constant length, and becomes vectors.
                match count {
                    WIDTH => add_each(&mut shares, met, &taps[tap..]),
                    _ => add_each(&mut shares[tap % WIDTH..][..count], met, &taps[tap..]),
                }
                tap += count;
            }
            sums.push(shares.into_iter().fold(zero, Sum::plus));
        }
    }

    /// The `len` samples from `first` where they lie, if they are what a buffer would hold.
    fn in_place(&self, first: i64, len: usize) -> Option<&[T::Sum]> {
        let Signal { line, extension, .. } = self.first;
        let is_plain = TypeId::of::<T>() == TypeId::of::<T::Sum>() && extension.is_conjugated == 0;
        let own = line.try_window(first - extension.pad, [len])?.as_cpu_slice()?;
        (is_plain && self.signal.shape()[0] == 1).then(|| cast_slice(own))
    }

    fn read(&self, first: i64, cells: &mut [T::Sum]) {
        let source = (self.signal, self.first.extension, first);
        read_sheet(source, cells, |own| value_of(self.first, own));
    }

    /// Padding times a tap that is not finite would give a NaN that does not belong.
    fn sum_without_padding(&self, sums: &mut [T::Sum]) {
        for (output, sums) in self.outputs.clone().zip(sums.chunks_mut(self.signal.shape()[0])) {
            if !self
                .first
                .overhangs(output as i64 + self.taps.start, output as i64 + self.taps.end - 1)
            {
                continue;
            }
            for (row, sum) in sums.iter_mut().enumerate() {
                let signal = Signal { line: self.signal.at(row), ..self.first };
                *sum = signal.slow_sum(self.filter, output as i64, self.taps.clone());
            }
        }
    }
}

/// With several parts it writes `partials`, (groups, rows, parts, outputs), and not `output`.
#[kernel(for T in [f16, bf16, f32, f64, Complex<f32>, Complex<f64>, u8, u16, u32, u64])]
fn convolve_in_buffers<T: Stored>(
    block: &mut Block<1>,
    signal: Input<T, 3>,
    filter: Input<T, 3>,
    output: Output<T, 3>,
    partials: Output<T::Sum, 4>,
    extension: Extension,
    fill: T,
    cut: Cut,
    order: Order,
) {
    const RUN: usize = run_len::<T>();
    let ([_, rows, outputs], [_, _, parts, _]) = (output.shape(), partials.shape());
    let shape = [rows.max(partials.shape()[1]), outputs.max(partials.shape()[3])];
    let (share, part_len) = (cut.share(block.index(), shape), order.part_len as usize);
    let (group, part) = (share.rest / parts.max(1), share.rest % parts.max(1));
    let taps = piece(part * part_len, part_len, filter.shape()[2]);
    block.phase(|thread| {
        let mut buffers = Default::default();
        for [start @ [row, first], shape @ [together, len]] in share.sheets() {
            let sheet = Sheet {
                signal: signal.at(group).window([row, 0], [together, signal.shape()[2]]),
                first: Signal { line: signal.at(group).at(row), extension, fill },
                filter: Signal::plain(filter.at(group).at(row), order.is_filter_conjugated),
                outputs: first..first + len,
                taps: taps.start as i64..taps.end as i64,
            };
            match order.has_shares {
                0 => sheet.sum::<RUN>(&mut buffers),
                _ => sheet.sum_in_shares(&mut buffers),
            }
            if parts == 0 {
                write_sheet(
                    thread,
                    output.at(group).window(start, shape),
                    &buffers[0],
                    T::from_sum,
                );
            } else {
                let line = partials.at(group).at(row).at(part).window(first, [len]);
                write_line(thread, line, &buffers[0][..len], |&sum| sum);
            }
        }
    });
}

/// The taps are summed in parts of `part_len`, and if it `has_shares` as the threads of [`lags`] do.
pub fn filter_directly<T: Stored>(
    stream: &Stream,
    (job, sizes): (&Rows<T>, &Sizes),
    (part_len, has_shares): (usize, bool),
    partials: Option<&mut Array<T::Sum, 4>>,
) -> Result<()> {
    let mut views = [job.signal, job.sliding_filter(), job.output];
    if sizes.outputs < SHORT && sizes.rows < sizes.groups.min(SHORT) && partials.is_none() {
        // A block takes rows of one group, and these are too few.
        views = views.map(|view| view.with_layout(view.layout.with_axes_swapped(0, 1)));
    }
    let [signal, filter, output] = views;
    let [groups, rows, outputs] = output.shape();
    let may_cross = filter.layout.strides[1] == 0 && partials.is_none() && !has_shares;
    let most_outputs = if has_shares { 64 * TILE / part_len * outputs } else { TILE };
    let cut = Cut::new([rows, outputs, part_len], sizes.is_interleaved, may_cross, most_outputs);
    let order = Order {
        part_len: part_len as u64,
        has_shares: has_shares.into(),
        is_filter_conjugated: (!job.task.is_convolution).into(),
    };
    let blocks = cut.blocks([groups, sizes.taps.div_ceil(part_len)], [rows, outputs])?;
    let output = OrEmpty(partials.is_none().then_some(ViewMut { view: output, ..job.output() }));
    let (extension, fill) = (job.task.extension(sizes.taps), job.task.fill());
    let partials = OrEmpty(partials.map(Into::into));
    let arguments = (signal, filter, output, partials, extension, fill, cut, order);
    let options = options_for(computed_outputs::<T>(sizes) * (sizes.taps + SHORT) as f64);
    stream.launch_with(options, convolve_in_buffers::<T>, blocks, arguments)
}
