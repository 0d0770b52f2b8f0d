//! Copies between a line of an array and a plain buffer.

use inbounds_kernels::ops::convolve::number::Stored;
use inbounds_kernels::ops::convolve::signal::{Extension, Rule, Signal};
use inbounds_kernels::prelude::*;

/// Gives `put` each of `cells` with its value of `line`.
#[inline(always)]
pub fn read_line<T: Element, U>(line: Input<T, 1>, cells: &mut [U], put: impl Fn(&mut U, T)) {
    let line = line.window(0, [cells.len()]);
    if let Some(adjacent) = line.as_cpu_slice() {
        for i in 0..cells.len() {
            put(&mut cells[i], adjacent[i]);
        }
    } else {
        for i in 0..cells.len() {
            put(&mut cells[i], line.read(i));
        }
    }
}

/// Like [`read_line`] from index `start` of a line of pixels, with `None` where no sample stands.
#[inline(always)]
pub fn read_pixels<T: Element, U>(
    (line, channels): (Input<T, 1>, usize),
    (rule, start): (Rule, i64),
    cells: &mut [U],
    put: impl Fn(&mut U, Option<T>),
) {
    let (count, len, channels) = (cells.len(), line.len() as i64, channels as i64);
    let [before, within] = [0, len].map(|end| (end - start).clamp(0, count as i64) as usize);
    if before < within {
        let inside = line.window(start + before as i64, [within - before]);
        read_line(inside, &mut cells[before..within], |cell, own| put(cell, Some(own)));
    }
    for beyond in [0..before, within..count] {
        for i in beyond {
            let at = start + i as i64;
            let pixel = rule.find(at.div_euclid(channels), len / channels);
            let source = pixel.map(|pixel| pixel * channels + at.rem_euclid(channels));
            put(&mut cells[i], source.map(|source| line.read_or_zero(source)));
        }
    }
}

/// The same with one channel, from position `first` of a window.
#[inline(always)]
pub fn read_extended<T: Element, U>(
    (line, extension, first): (Input<T, 1>, Extension, i64),
    cells: &mut [U],
    put: impl Fn(&mut U, Option<T>),
) {
    read_pixels((line, 1), (extension.rule, first - extension.pad), cells, put);
}

/// What `signal` has for a sample, or for none.
#[inline(always)]
pub fn value_of<T: Stored>(signal: Signal<T>, sample: Option<T>) -> T::Sum {
    let beyond = if signal.extension.rule == Rule::CONSTANT { signal.fill } else { T::zeroed() };
    signal.value(sample.unwrap_or(beyond))
}

/// Gives `put` each of `cells` with its value of `signal`, from `first` on.
#[inline(always)]
pub fn read_signal<T: Stored, U>(
    (signal, first): (Signal<T>, i64),
    cells: &mut [U],
    put: impl Fn(&mut U, T::Sum),
) {
    read_extended(
        (signal.line, signal.extension, first),
        cells,
        #[inline(always)]
        |cell, own| put(cell, value_of(signal, own)),
    );
}

/// Sets the start of `line` to what `get` makes of `cells`.
#[inline(always)]
pub fn write_line<T: Element, U>(
    thread: Thread,
    line: Output<T, 1>,
    cells: &[U],
    get: impl Fn(&U) -> T,
) {
    let line = line.window(0, [cells.len()]);
    // Stores never become vectors, so the loop's own work is shared among several.
    let (runs, rest) = cells.as_chunks::<8>();
    for (index, run) in runs.iter().enumerate() {
        let own = line.window(8 * index, [8]);
        for i in 0..8 {
            own.write(thread, i, get(&run[i]));
        }
    }
    for i in 0..rest.len() {
        line.write(thread, 8 * runs.len() + i, get(&rest[i]));
    }
}
