//! Resampling with a short filter. Each sum has its terms in the GPU's order, and so has its bits.
//!
//! The rows are cut into pieces of whole periods, which all use the taps alike. A sheet holds several side by side.
//! Where that copy would cost more than the sums, or a sheet has no room for a hop, the samples are read in place.

use super::super::rows::Sizes;
use super::lines::{read_extended, write_line};
use super::{options_for, piece};
use crate::array::{View, ViewMut};
use crate::common::{Result, block_count};
use crate::runtime::Stream;
use bytemuck::{Pod, Zeroable};
use inbounds_kernels::ops::convolve::number::Sum;
use inbounds_kernels::ops::convolve::polyphase::{Phase, Phases, with_positive_zero};
use inbounds_kernels::ops::convolve::signal::{Extension, Rule};
use inbounds_kernels::prelude::*;
use std::ops::Range;

/// Of the phases of a row, and in a sheet of a hop and of a phase's taps.
const MAX_LEN: usize = 1024;
/// The samples or the outputs of a piece, unless the filter asks for more.
const PIECE: usize = 128;
/// Of a piece, so that Ctrl-C soon ends a block.
const MOST_PRODUCTS: usize = 1 << 20;
/// Of a block.
const SHEETS: usize = 8;

/// The pieces of a sheet: four vectors.
const fn lanes<T>() -> usize {
    128 / size_of::<T>()
}

/// How the rows are cut.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pieces {
    /// Of a piece.
    periods: u32,
    /// Whether the pieces count through the rows first. Zero or one.
    is_interleaved: u32,
    /// Whether the samples are read where they lie. Zero or one.
    is_in_place: u32,
}

impl Pieces {
    /// `None` where the GPU's kernel is the better one, or its order depends on its blocks.
    pub fn new<T>(sizes: &Sizes, plan: &Phases) -> Option<Self> {
        let [period, hop, taps] =
            [plan.period, plan.hop.get(), plan.most_taps()].map(|count| count as usize);
        // An output in place costs as much as copying four samples more than it meets.
        let is_sparse = hop >= period * (taps + 4);
        let is_in_place = is_sparse || hop > MAX_LEN;
        if is_in_place && !is_sparse && sizes.outputs > MAX_LEN {
            return None;
        }
        let (longest, most_taps) = match is_in_place {
            true => (period, usize::MAX),
            false => (period.max(hop), MAX_LEN),
        };
        let phases = period.min(sizes.outputs);
        let is_short =
            phases <= MAX_LEN && taps <= most_taps.min(MOST_PRODUCTS / phases.max(PIECE));
        // Few periods beside the taps would spend the time in copying samples.
        let wanted = (PIECE / longest).max(2 * taps / hop.max(period));
        let in_row = sizes.outputs.div_ceil(period);
        let shared_out = in_row.div_ceil(lanes::<T>().div_ceil(sizes.groups * sizes.rows));
        let periods = in_row.div_ceil(in_row.div_ceil(wanted.clamp(1, shared_out)));
        (is_short && plan.has_one_order()).then_some(Self {
            periods: periods as u32,
            is_interleaved: sizes.is_interleaved.into(),
            is_in_place: is_in_place.into(),
        })
    }

    /// The numbers of a block's pieces, and a function from one to its group, its row and its first period.
    #[inline(always)]
    fn of_block<T>(
        self,
        block: usize,
        [groups, rows, outputs]: [usize; 3],
        period: usize,
    ) -> (Range<usize>, impl Fn(usize) -> [usize; 3] + Copy) {
        let (periods, count) = (self.periods as usize, SHEETS * lanes::<T>());
        let in_row = outputs.div_ceil(periods * period);
        let place = move |index: usize| match self.is_interleaved {
            0 => [index / in_row / rows, index / in_row % rows, index % in_row * periods],
            _ => [index / rows / in_row, index % rows, index / rows % in_row * periods],
        };
        (piece(block * count, count, groups * rows * in_row), place)
    }
}

/// A phase, and its taps in the order of the sum, each with its sample's distance from the phase's start.
type Terms<T> = (Phase, Vec<(usize, T)>);

/// Those of each phase that a row of so many `outputs` has.
fn terms_of<T: Sum>(filter: Input<T, 1>, plan: &Phases, outputs: usize) -> Vec<Terms<T>> {
    let of_phase = |phase: Phase| {
        let mut terms = Vec::with_capacity(phase.taps as usize);
        plan.for_each_term((filter, phase), 0..phase.taps, |at, tap| {
            terms.push((at as usize, tap));
            true
        });
        (phase, terms)
    };
    (0..plan.period).take(outputs).map(|index| of_phase(plan.phase(index))).collect()
}

/// `COUNT` outputs of one phase. `read` gives an output's sample at a distance from its first.
#[inline(always)]
fn sums_of<T: Sum, const COUNT: usize>(
    terms: &[(usize, T)],
    read: impl Fn(usize, usize) -> T,
) -> [T; COUNT] {
    let mut sums = [T::zeroed(); COUNT];
    for &(at, tap) in terms {
        for i in 0..COUNT {
            sums[i] = sums[i].plus_product(read(i, at), tap);
        }
    }
    for sum in &mut sums {
        *sum = with_positive_zero(*sum);
    }
    sums
}

/// The first of `samples` is the one at `lowest` in the first period.
#[inline(always)]
fn sum_sheet<T: Sum, const LANES: usize>(
    sums: &mut [[T; LANES]],
    (samples, lowest): (&[[T; LANES]], i64),
    (phases, hop): (&[Terms<T>], usize),
) {
    for (period, sums) in sums.chunks_mut(phases.len()).enumerate() {
        for (sum, (phase, terms)) in sums.iter_mut().zip(phases) {
            let met = &samples[period * hop + (phase.start - lowest) as usize..];
            *sum = sums_of(terms, |lane, at| met[at][lane]);
        }
    }
}

#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>])]
fn resample_in_buffers<T: Sum>(
    block: &mut Block<1>,
    signal: Input<T, 3>,
    filter: Input<T, 1>,
    output: Output<T, 3>,
    plan: Phases,
    pieces: Pieces,
) {
    const LANES: usize = lanes::<T>();
    let [.., outputs] = output.shape();
    let [period, hop, periods] =
        [plan.period, plan.hop.get(), pieces.periods].map(|own| own as usize);
    let len = (periods * period).min(outputs);
    let (own, place) = pieces.of_block::<T>(block.index(), output.shape(), period);
    block.phase(|thread| {
        let phases = terms_of(filter, &plan, outputs);
        let ends =
            phases.iter().flat_map(|(phase, _)| [phase.start, phase.start + i64::from(phase.taps)]);
        let [lowest, end] = [ends.clone().min(), ends.max()].map(Option::unwrap_or_default);
        let mut samples = vec![[T::zeroed(); LANES]; (end - lowest) as usize + (periods - 1) * hop];
        let mut sums = vec![[T::zeroed(); LANES]; len];
        let extension = Extension { pad: -lowest, rule: Rule::ABSENT, is_conjugated: 0 };
        for first in own.clone().step_by(LANES) {
            let sheet = piece(first, LANES, own.end).map(place);
            for (lane, [group, row, first]) in (0..LANES).zip(sheet.clone()) {
                let source = (signal.at(group).at(row), extension, (first * hop) as i64);
                read_extended(source, &mut samples, |cells, own| {
                    cells[lane] = own.unwrap_or(T::zeroed())
                });
            }
            sum_sheet(&mut sums, (&samples, lowest), (&phases, hop));
            let has_nan = sums.as_flattened().iter().fold(false, |any, sum| any | sum.has_nan());
            for (lane, [group, row, first]) in (0..LANES).zip(sheet) {
                let (signal, span) =
                    (signal.at(group).at(row), piece(first * period, len, outputs));
                for index in (0..span.len()).take_while(|_| has_nan) {
                    let (mut phase, sum) = (phases[index % period].0, &mut sums[index][lane]);
                    phase.start += ((first + index / period) * hop) as i64;
                    if sum.has_nan() && phase.overhangs(signal.len()) {
                        *sum = plan.unpadded_sum([signal, filter], phase);
                    }
                }
                let line = output.at(group).at(row).window(span.start, [span.len()]);
                write_line(thread, line, &sums[..span.len()], |sums| sums[lane]);
            }
        }
    });
}

#[kernel(for T in [f32, f64, Complex<f32>, Complex<f64>])]
fn resample_in_place<T: Sum>(
    block: &mut Block<1>,
    signal: Input<T, 3>,
    filter: Input<T, 1>,
    output: Output<T, 3>,
    plan: Phases,
    pieces: Pieces,
) {
    // The sums that are made together, so that none waits for its last term.
    const RUN: usize = 4;
    let [.., outputs] = output.shape();
    let (period, hop) = (plan.period as usize, plan.hop.get() as usize);
    let (own, place) = pieces.of_block::<T>(block.index(), output.shape(), period);
    block.phase(|thread| {
        let phases = terms_of(filter, &plan, outputs);
        for [group, row, first] in own.clone().map(place) {
            let (signal, output) = (signal.at(group).at(row), output.at(group).at(row));
            let span = piece(first * period, pieces.periods as usize * period, outputs);
            for (mut at, &(mut phase, ref terms)) in span.clone().zip(&phases) {
                phase.start += (first * hop) as i64;
                while at < span.end {
                    let count = if at + (RUN - 1) * period < span.end
                        && let Some(met) =
                            signal.try_window(phase.start, [(RUN - 1) * hop + terms.len()])
                    {
                        let sums = sums_of::<T, RUN>(terms, |i, at| met.read(i * hop + at));
                        (0..RUN).for_each(|i| output.write(thread, at + i * period, sums[i]));
                        RUN
                    } else {
                        let read = |_, at: usize| signal.read_or_zero(phase.start + at as i64);
                        // A filter that is longer than the row meets mostly padding.
                        let sum = match (terms.len() <= signal.len()).then(|| sums_of(terms, read))
                        {
                            Some([sum]) if !sum.has_nan() => sum,
                            _ => plan.unpadded_sum([signal, filter], phase),
                        };
                        output.write(thread, at, sum);
                        1
                    };
                    at += count * period;
                    phase.start += (count * hop) as i64;
                }
            }
        }
    });
}

/// The arrays are groups, rows and positions.
pub fn resample_in_pieces<T: Sum>(
    stream: &Stream,
    (signal, filter, output): (View<T, 3>, View<T, 1>, ViewMut<T, 3>),
    (plan, pieces): (Phases, Pieces),
) -> Result<()> {
    let [groups, rows, outputs] = output.view.shape();
    let count = groups * rows * outputs.div_ceil((pieces.periods * plan.period) as usize);
    let options = options_for((groups * rows * outputs) as f64 * f64::from(plan.taps[0] + 32));
    let blocks = block_count(&[count.div_ceil(SHEETS * lanes::<T>())])?;
    let arguments = (signal, filter, output, plan, pieces);
    match pieces.is_in_place {
        0 => stream.launch_with(options, resample_in_buffers::<T>, blocks, arguments),
        _ => stream.launch_with(options, resample_in_place::<T>, blocks, arguments),
    }
}
