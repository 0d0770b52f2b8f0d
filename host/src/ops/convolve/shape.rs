//! How a signal and a filter of any ranks fit together.

/// The axis of an array of rank `own` that stands at axis `of_result`, in a result of `rank` that is
/// filtered along `axis`. A line lies along `axis`. Other arrays are aligned at their last axes.
pub(super) fn own_axis(own: usize, [rank, axis]: [usize; 2], of_result: usize) -> Option<usize> {
    if own == 1 { (of_result == axis).then_some(0) } else { (of_result + own).checked_sub(rank) }
}

/// With `outputs` along `axis`, and the other axes broadcast. An error holds the axis that does not fit.
pub(super) fn result_shape<L: Clone + PartialEq + From<usize>>(
    [signal, filter]: [&[L]; 2],
    axis: usize,
    outputs: L,
) -> Result<Vec<L>, usize> {
    let (rank, one) = (signal.len().max(filter.len()), L::from(1));
    let each = (0..rank).map(|i| {
        let len =
            |shape: &[L]| own_axis(shape.len(), [rank, axis], i).map(|own| shape[own].clone());
        match (len(signal), len(filter)) {
            _ if i == axis => Ok(outputs.clone()),
            (Some(len), Some(other)) if len == one => Ok(other),
            (Some(len), Some(other)) if other != one && other != len => Err(i),
            (len, other) => Ok(len.or(other).unwrap_or(one.clone())),
        }
    });
    each.collect()
}
