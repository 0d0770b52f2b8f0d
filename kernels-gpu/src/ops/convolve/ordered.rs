//! SumBlock in `f64` that round as those of `scipy.ndimage` do.
//!
//! It truncates a sum to give an integer result, so the last bit matters: the mean of three hundreds
//! may be 99 or 100. It fuses no product, starts from one tap, and pairs the samples under a filter
//! that is even or odd about its middle.

use super::signal::{Extension, Signal};
use inbounds_kernels::prelude::*;
use inbounds_kernels::tuning::Divisor;

/// Outputs of a block.
pub const THREADS: usize = 256;

/// One thread for each output.
#[kernel]
pub fn ordered_f64(
    block: &mut Block<THREADS>,
    signal: Input<f64, 3>,
    filter: Input<f64, 3>,
    output: Output<f64, 3>,
    extension: Extension,
    fill: f64,
    outputs: Divisor,
    rows: Divisor,
) {
    block.phase(|thread| {
        let mut group = thread.global_index() as u32;
        let index = i64::from(outputs.take_digit(&mut group));
        let row = rows.take_digit(&mut group);
        if (group as usize) < output.shape()[0] {
            let signal = Signal { line: signal.at(group).at(row), extension, fill };
            let sum = ordered_sum(signal, filter.at(group).at(row), index);
            output.at(group).at(row).write(thread, index, sum);
        }
    });
}

#[inline(always)]
fn ordered_sum(signal: Signal<f64>, filter: Input<f64, 1>, output: i64) -> f64 {
    let last = filter.len() as i64 - 1;
    let (mut is_even, mut is_odd, mut tap) = (last % 2 == 0, last % 2 == 0, 0);
    while (is_even | is_odd) & (tap < last / 2) {
        let (left, right) = (filter.read(tap), filter.read(last - tap));
        let differs = |gap: f64| gap.abs() > f64::EPSILON;
        (is_even, is_odd) = (is_even & !differs(left - right), is_odd & !differs(left + right));
        tap += 1;
    }
    let start = if is_even | is_odd { last / 2 } else { last };
    let mut sum = signal.get(output + start) * filter.read(start);
    for tap in 0..start {
        let mut samples = signal.get(output + tap);
        if is_even | is_odd {
            let opposite = signal.get(output + last - tap);
            samples += if is_even { opposite } else { -opposite };
        }
        sum += samples * filter.read(tap);
    }
    sum
}
