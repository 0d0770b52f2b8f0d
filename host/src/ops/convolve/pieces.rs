//! Signals in host memory, which pass through the device in pieces.
//!
//! Several threads each take a piece through a stream of their own, and so through pinned buffers of
//! their own. One piece's copies then overlap another's kernels, and the host's copying is shared out.

use super::arrays::checked_shape;
use super::direct_plan::FEW_LAGS;
use super::sample::Sample;
use super::task::{Boundary, Task, clipped};
use super::types::{Filtered, Route};
use crate::array::{Array, ensure_fills};
use crate::common::{Device, Result, ensure_shape, lock, try_zeros};
use crate::runtime::Stream;
use bytemuck::cast;
use inbounds_kernels::ops::convolve::number::{Stored, Sum};
use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis, Slice};
use std::sync::Mutex;
use std::thread;

/// That of a pinned buffer.
const PIECE_BYTES: usize = 4 << 20;
/// A piece is at least this many filters long, so that little of it is sent twice.
const FILTERS_OF_A_PIECE: usize = 4;
const MAX_THREADS: usize = 8;
/// Of the pieces that are on the device together, unless one is larger.
const MAX_BYTES_IN_FLIGHT: usize = 256 << 20;
/// Of a part of a filter that is longer than the output.
const PART_BYTES: usize = 8 << 20;
const POSITIONS: Axis = Axis(1);

/// Row-major values, to be filtered along the middle axis. The other axes may be single.
#[derive(Clone, Copy, Debug)]
pub struct HostRows<'a, T> {
    /// As many as `shape` has.
    pub values: &'a [T],
    /// The axes before the positions as one, the positions, and the axes after them as one.
    pub shape: [usize; 3],
}

/// Fills `output`, of `shape`, with the task's lags. The device's memory follows the least of the three
/// lengths.
pub fn filter_in_pieces<'a, T: Sample>(
    device: Device,
    inputs: [HostRows<'a, T>; 2],
    task: Task<T>,
    output: &mut [T],
    shape: [usize; 3],
) -> Result<()> {
    let ([signal, filter], outputs) = (inputs, shape[1]);
    ensure_fills("signal", signal.values, &signal.shape)?;
    ensure_fills("filter", filter.values, &filter.shape)?;
    ensure_fills("output", output, &shape)?;
    task.check(signal.shape[1], filter.shape[1], outputs)?;
    ensure_shape(
        ("output", shape),
        ("the result", checked_shape::<3>([&signal.shape, &filter.shape], 1, outputs)?),
    )?;
    if output.is_empty() {
        return Ok(());
    }

    let view = |rows: HostRows<'a, T>| {
        ArrayView3::from_shape(rows.shape, rows.values).expect("it was checked")
    };
    let job = Job { signal: view(signal), filter: view(filter), task, outputs }.narrowed();
    let mut output = ArrayViewMut3::from_shape(shape, output).expect("it was checked");
    // A few lags of two long inputs are the sum of those of the filter's parts. Halves would be rounded
    // at each part, so they stay whole.
    let (taps, part_len) =
        (job.filter.len_of(POSITIONS), (PART_BYTES / size_of::<T>()).max(outputs));
    if taps <= 2 * part_len || task.boundary.is_some() || T::Bits::ROUTE == Route::Widened {
        return job.run(device, output);
    }
    let (mut values, sum_of) =
        (try_zeros(output.len())?, |value: T| cast::<T, T::Bits>(value).to_sum());
    let mut part = ArrayViewMut3::from_shape(shape, &mut values).expect("it has that length");
    output.fill(T::zeroed());
    for (number, filter) in job.filter.axis_chunks_iter(POSITIONS, part_len).enumerate() {
        let skipped = (number * part_len) as i64;
        let first = job.task.first + if job.task.is_convolution { -skipped } else { skipped };
        let (signal, task) = (job.signal.view(), Task { first, ..job.task });
        Job { signal, filter, task, outputs }.narrowed().run(device, part.view_mut())?;
        output.zip_mut_with(&part, |sum, &own| {
            *sum = cast(T::Bits::from_sum(sum_of(*sum).plus(sum_of(own))))
        });
    }
    Ok(())
}

struct Job<'a, T> {
    signal: ArrayView3<'a, T>,
    filter: ArrayView3<'a, T>,
    task: Task<T>,
    outputs: usize,
}

/// The outputs of a piece, and where they start.
type Piece<'a, T> = ([usize; 3], ArrayViewMut3<'a, T>);

/// The most outputs of a piece on each axis. It cuts the last axis last, which keeps it contiguous.
fn piece_shape([before, outputs, after]: [usize; 3], taps: usize, elements: usize) -> [usize; 3] {
    let shortest = outputs.min((FILTERS_OF_A_PIECE * taps).max(64));
    let after = after.min(elements / (shortest + taps)).max(1);
    let most = outputs.min(shortest.max((elements / after).saturating_sub(taps)));
    // A last piece of a few outputs would be summed in another order.
    let is_even = |len: &usize| !(1..=FEW_LAGS[0]).contains(&(outputs % len));
    let outputs = (most..outputs).find(is_even).unwrap_or(outputs);
    [before.min(elements / (after * (outputs + taps))).max(1), outputs, after]
}

fn cut<'a, T>(
    (mut start, view): Piece<'a, T>,
    axis: usize,
    len: usize,
) -> impl Iterator<Item = Piece<'a, T>> {
    let mut rest = Some(view);
    std::iter::from_fn(move || {
        let view = rest.take().filter(|view| !view.is_empty())?;
        let (len, own_start) = (len.min(view.shape()[axis]), start);
        let (piece, later) = view.split_at(Axis(axis), len);
        (rest, start[axis]) = (Some(later), start[axis] + len);
        Some((own_start, piece))
    })
}

fn upload<T: Sample>(stream: &Stream, values: ArrayView3<T>) -> Result<Array<T, 3>> {
    let values = values.as_standard_layout();
    stream.upload(values.dim().into(), values.as_slice().expect("the layout is standard"))
}

impl<T: Sample> Job<'_, T> {
    fn narrowed(self) -> Self {
        let Self { mut signal, mut filter, task, outputs } = self;
        let needed = task.narrowed(signal.len_of(POSITIONS), filter.len_of(POSITIONS), outputs);
        signal.slice_axis_inplace(POSITIONS, needed.samples.into());
        filter.slice_axis_inplace(POSITIONS, needed.taps.into());
        if needed.reverses_taps {
            filter.invert_axis(POSITIONS);
        }
        let (signal, filter) = if needed.is_swapped { (filter, signal) } else { (signal, filter) };
        Self { signal, filter, task: needed.task, outputs }
    }

    fn run(&self, device: Device, output: ArrayViewMut3<T>) -> Result<()> {
        let (shape, taps) = (<[usize; 3]>::from(output.dim()), self.filter.len_of(POSITIONS));
        let most = piece_shape(shape, taps, PIECE_BYTES / size_of::<T>());
        let count = (0..3).map(|axis| shape[axis].div_ceil(most[axis])).product();
        let piece_bytes = most[0] * (most[1] + taps) * most[2] * size_of::<T>();
        let threads = match count {
            1 => 1,
            _ => {
                thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, MAX_THREADS))
            }
        };
        let threads = threads.min(count).min(MAX_BYTES_IN_FLIGHT / piece_bytes).max(1);

        let stream = device.stream()?;
        let shared =
            (self.filter.len() == taps).then(|| upload(&stream, self.filter)).transpose()?;
        let pieces = cut(([0; 3], output), 0, most[0]).flat_map(|slab| cut(slab, 1, most[1]));
        let pieces = Mutex::new(Some(pieces.flat_map(|slab| cut(slab, 2, most[2]))));
        let work = |stream: &Stream| loop {
            let Some(piece) = lock(&pieces).as_mut().and_then(Iterator::next) else {
                return Ok(());
            };
            // A failure stops the other threads too.
            self.filter_piece(stream, shared.as_ref(), piece)
                .inspect_err(|_| *lock(&pieces) = None)?;
        };
        thread::scope(|scope| {
            // A thread that cannot start leaves its share to the others.
            let help =
                || thread::Builder::new().spawn_scoped(scope, || work(&device.stream()?)).ok();
            let helpers: Vec<_> = (1..threads).filter_map(|_| help()).collect();
            let own = work(&stream);
            let others = helpers.into_iter().map(|helper| {
                helper.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
            });
            others.fold(own, Result::and)
        })
    }

    fn filter_piece(
        &self,
        stream: &Stream,
        shared: Option<&Array<T, 3>>,
        (start, mut output): Piece<T>,
    ) -> Result<()> {
        let shape = <[usize; 3]>::from(output.dim());
        let [signal, filter] = [self.signal.view(), self.filter.view()].map(|mut rows| {
            for axis in [0, 2] {
                if rows.shape()[axis] > 1 {
                    rows.slice_axis_inplace(
                        Axis(axis),
                        Slice::from(start[axis]..start[axis] + shape[axis]),
                    );
                }
            }
            rows
        });
        let (samples, taps) = (signal.len_of(POSITIONS), filter.len_of(POSITIONS));
        let mut task = Task { first: self.task.first + start[1] as i64, ..self.task };
        let from = task.window_start(taps);
        let window = from..from + (shape[1] + taps - 1) as i64;
        let inside = clipped(window.clone(), samples);
        let repeats_samples = !matches!(task.boundary, None | Some(Boundary::Constant(_)));
        let signal = if !repeats_samples || inside.len() as i64 == window.end - from {
            task.first -= inside.start as i64;
            upload(stream, signal.slice_axis(POSITIONS, inside.into()))?
        } else if shape[1] == self.outputs {
            upload(stream, signal)?
        } else {
            // The samples that stand beyond an end may lie in another piece.
            task.first -= from;
            let (rule, (before, _, after)) = (task.rule(), signal.dim());
            let extended =
                Array3::from_shape_fn((before, shape[1] + taps - 1, after), |(i, j, k)| {
                    let at = from + j as i64;
                    let is_inside = (0..samples as i64).contains(&at);
                    signal[[
                        i,
                        if is_inside { at } else { rule.source(at, samples as i64) } as usize,
                        k,
                    ]]
                });
            upload(stream, extended.view())?
        };
        let own = shared.is_none().then(|| upload(stream, filter)).transpose()?;
        let filter = shared.or(own.as_ref()).expect("the filter is one or the other");

        let mut result = stream.unwritten(shape)?;
        stream.filter_into([signal.view(), filter.view()], (task, 1), result.view_mut())?;
        match output.as_slice_mut() {
            Some(values) => stream.download_into(&result, values),
            None => {
                let values = stream.download(&result)?;
                output.assign(&ArrayView3::from_shape(shape, &values).expect("it has that shape"));
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_is_bounded_by_the_budget_or_the_filter() {
        let lens = [1, 7, 1000, 1 << 30];
        for (i, taps) in (0..64).flat_map(|i| [1, 100, 1 << 22].map(|taps| (i, taps))) {
            let [before, outputs, after] =
                piece_shape([lens[i / 16], lens[i / 4 % 4], lens[i % 4]], taps, 1 << 20);
            let elements = before * (outputs + taps) * after;
            assert!(
                before * outputs * after > 0 && elements <= (1 << 20).max(5 * taps),
                "{i}, {taps}"
            );
        }
    }
}
