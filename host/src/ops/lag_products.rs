//! The gradient of a convolution's filter, for the Python package.

use crate::error::ensure_shape;
use crate::launch::block_count;
use crate::ops::divisor;
use crate::{Mode, Result, Stream, View, ViewMut};
use inbounds_kernels::ops::lag_products::{LAGS, lag_products};

impl Stream {
    /// Cuts each row of `upstream`, the gradient of a [`correlate`](Self::correlate), into as many
    /// segments as `partials` has. Summed over its first two axes, `partials` is then the gradient
    /// of the filter.
    #[doc(hidden)]
    pub fn lag_products_into<'a>(
        &self,
        signal: View<'a, f32, 2>,
        upstream: View<'a, f32, 2>,
        mode: Mode,
        partials: ViewMut<'a, f32, 3>,
    ) -> Result<()> {
        let ([rows, samples], [_, segments, taps]) = (signal.shape(), partials.shape());
        let outputs = mode.output_len(samples, taps)?;
        ensure_shape(("upstream", upstream.shape()), ("the output", [rows, outputs]))?;
        ensure_shape(
            ("partials", partials.shape()),
            ("the result", [rows, segments.max(1), taps]),
        )?;
        let (groups, segment_len) = (taps.div_ceil(LAGS), outputs.div_ceil(segments) as u64);
        let (pad, blocks) = (mode.pad(samples, taps), block_count(&[rows, segments, groups])?);
        let arguments =
            (signal, upstream, partials, pad, segment_len, divisor(groups)?, divisor(segments)?);
        self.launch(lag_products, blocks, arguments)
    }
}
