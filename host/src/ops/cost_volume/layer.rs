//! The parameters of a correlation layer, and their limits.

use crate::array::{Length, element_count};
use crate::common::{Error, Result};
use inbounds_kernels::ops::cost_volume::{Axis, Layer};

/// With these two limits, every position that a kernel computes fits an `i32`.
const MAX_PARAMETER: usize = 1 << 14;
const MAX_SIDE: usize = 1 << 29;
/// Channels and batch items are counted in an `i32` too, with room for a partial tile.
const MAX_COUNT: usize = 1 << 30;

/// The parameters of a correlation layer. Each pair is `[rows, columns]`.
///
/// ```text
/// volume[n,u,v,y,x] = scale * sum over c, j, i of a[n,c,Y,X] * b[n,c, Y + first + u*step, X + first + v*step]
/// Y = y*stride - padding + j*dilation, for j < kernel_size, and likewise X
/// ```
///
/// Terms that lie outside the image are left out. A call checks the parameters.
///
/// ```
/// let flownet_c = inbounds::CostVolume::new([21, 21]).step([2, 2]).scale(1.0 / 256.0);
/// assert_eq!(flownet_c.output_shape([8, 256, 48, 64])?, [8, 21, 21, 48, 64]);
/// # Ok::<(), inbounds::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct CostVolume {
    pub(super) window: [usize; 2],
    first: Option<[isize; 2]>,
    pub(super) step: [isize; 2],
    pub(super) kernel_size: [usize; 2],
    pub(super) stride: [usize; 2],
    pub(super) padding: [isize; 2],
    pub(super) dilation: [usize; 2],
    scale: f64,
    /// Whether the scale is also divided by the number of channels.
    is_mean: bool,
}

impl CostVolume {
    /// A centred window of this many displacements, comparing single pixels at every position.
    pub fn new(window: [usize; 2]) -> Self {
        let ones = [1; 2];
        Self {
            window,
            first: None,
            step: [1; 2],
            kernel_size: ones,
            stride: ones,
            padding: [0; 2],
            dilation: ones,
            scale: 1.0,
            is_mean: false,
        }
    }

    /// The layer of FlowNet2, PWC-Net and ARFlow, with its arguments in their order. It averages over
    /// the channels and the kernel, whose size must be odd.
    pub fn flownet(
        pad_size: usize,
        kernel_size: usize,
        max_displacement: usize,
        stride1: usize,
        stride2: usize,
    ) -> Result<Self> {
        ensure_within("pad_size", pad_size, 0)?;
        ensure_within("kernel_size", kernel_size, 1)?;
        ensure_within("max_displacement", max_displacement, 0)?;
        ensure_within("stride1", stride1, 1)?;
        ensure_within("stride2", stride2, 1)?;
        if kernel_size.is_multiple_of(2) {
            return Err(Error::invalid(
                "kernel_size",
                format!("is {kernel_size}, but must be odd"),
            ));
        }
        let layer = Self::new([2 * (max_displacement / stride2) + 1; 2])
            .step([stride2 as isize; 2])
            .kernel_size([kernel_size; 2])
            .stride([stride1; 2])
            .padding([pad_size as isize - max_displacement as isize; 2])
            .scale(1.0 / (kernel_size * kernel_size) as f64);
        Ok(Self { is_mean: true, ..layer })
    }

    /// The layer of spatial-correlation-sampler. Its `kernel_size`, `stride`, `padding` and `dilation`
    /// are the methods of those names.
    pub fn sampler(patch_size: [usize; 2], dilation_patch: [usize; 2]) -> Self {
        Self::new(patch_size).step(dilation_patch.map(|step| step.try_into().unwrap_or(isize::MAX)))
    }

    /// The layer of mmcv. Its other arguments are as for [`sampler`](Self::sampler).
    pub fn mmcv(max_displacement: usize, dilation_patch: usize) -> Self {
        Self::sampler([max_displacement.saturating_mul(2) | 1; 2], [dilation_patch; 2])
    }

    /// One row of displacements from `first` to `last`, which may be the smaller. With `a` the left
    /// image, `stereo(0, -191)` gives the disparities 0 to 191 in order.
    pub fn stereo(first: isize, last: isize) -> Self {
        Self::new([1, first.abs_diff(last).saturating_add(1)])
            .first_displacement([0, first])
            .step([1, if last < first { -1 } else { 1 }])
    }

    /// The first displacement. The default centres the window: `-step * ((window - 1) / 2)`.
    pub fn first_displacement(self, first: [isize; 2]) -> Self {
        Self { first: Some(first), ..self }
    }

    /// From one displacement to the next, in either direction. The default is 1.
    pub fn step(self, step: [isize; 2]) -> Self {
        Self { step, ..self }
    }

    /// Pixels summed for each output. The default is 1.
    pub fn kernel_size(self, kernel_size: [usize; 2]) -> Self {
        Self { kernel_size, ..self }
    }

    /// Pixels between outputs. The default is 1.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// Zeros on each side of the image; negative values crop it. The default is 0.
    pub fn padding(self, padding: [isize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// Pixels between those that are summed. The default is 1.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// Multiplies every output. The default is 1. It replaces the mean of [`flownet`](Self::flownet).
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, is_mean: false, ..self }
    }

    /// The volume's shape, `[N, window rows, window columns, height, width]`, for inputs of shape
    /// `[N, C, H, W]`. It fails on a bad parameter, or on a size past a limit.
    pub fn output_shape(&self, input_shape: [usize; 4]) -> Result<[usize; 5]> {
        self.validate()?;
        Self::ensure_within_limits(&input_shape)?;
        let [batch, _, height, width] = input_shape;
        let sides = self.output_sides([height.into(), width.into()], self.is_mean)?;
        let [height, width] = sides.map(|side| side.size().unwrap_or_default());
        let shape = [batch, self.window[0], self.window[1], height, width];
        element_count(&shape, size_of::<f32>()).map(|_| shape)
    }

    /// The volume's height and width. With `is_flownet` an error names that layer's arguments.
    pub(super) fn output_sides(
        &self,
        [height, width]: [Length; 2],
        is_flownet: bool,
    ) -> Result<[Length; 2]> {
        let side = |axis: usize, len: Length| {
            let (padding, span) =
                (self.padding[axis], self.dilation[axis] * (self.kernel_size[axis] - 1) + 1);
            let room = len.clone() + Length::Known(2 * padding as i128 - span as i128);
            match room.known() {
                None | Some(0..) => Ok(room / self.stride[axis] + 1),
                _ if len == 0.into() => Ok(len),
                Some(lacking) if is_flownet => Err(Error::invalid(
                    "pad_size",
                    format!(
                        "must be at least {} larger, or `max_displacement` that much smaller, for an image \
                         side of {len} and a `kernel_size` of {span}",
                        (1 - lacking) / 2
                    ),
                )),
                Some(_) => Err(Error::invalid(
                    "kernel_size",
                    format!(
                        "spans {span} pixels, more than an image side of {len} with padding {padding}"
                    ),
                )),
            }
        };
        Ok([side(0, height)?, side(1, width)?])
    }

    pub(super) fn validate(&self) -> Result<()> {
        let sizes = [
            ("window", self.window),
            ("kernel_size", self.kernel_size),
            ("stride", self.stride),
            ("dilation", self.dilation),
        ];
        for (argument, pair) in sizes {
            if pair.iter().any(|size| !(1..=MAX_PARAMETER).contains(size)) {
                return Err(Error::invalid(
                    argument,
                    format!("is {pair:?}, but must lie in 1..={MAX_PARAMETER}"),
                ));
            }
        }
        if self.step.iter().any(|step| !(1..=MAX_PARAMETER).contains(&step.unsigned_abs())) {
            let problem =
                format!("is {:?}, but its size must lie in 1..={MAX_PARAMETER}", self.step);
            return Err(Error::invalid("step", problem));
        }
        for (argument, pair) in
            [("padding", self.padding), ("first_displacement", self.first.unwrap_or_default())]
        {
            if pair.iter().any(|offset| offset.unsigned_abs() > MAX_PARAMETER) {
                let problem =
                    format!("is {pair:?}, but must lie in -{MAX_PARAMETER}..={MAX_PARAMETER}");
                return Err(Error::invalid(argument, problem));
            }
        }
        if !self.scale.is_finite() {
            return Err(Error::invalid("scale", format!("is {}, but must be finite", self.scale)));
        }
        Ok(())
    }

    /// For the shape of an input.
    pub(super) fn ensure_within_limits(shape: &[usize]) -> Result<()> {
        let limits = [
            ("batch size", MAX_COUNT),
            ("channel count", MAX_COUNT),
            ("height", MAX_SIDE),
            ("width", MAX_SIDE),
        ];
        match shape.iter().copied().zip(limits).find(|(len, (_, limit))| len > limit) {
            Some((len, (name, limit))) => {
                Err(Error::TooLarge { what: format!("a {name} of {len}"), limit: limit as u64 })
            }
            None => element_count(shape, size_of::<f32>()).map(drop),
        }
    }

    /// Valid once `output_shape` has accepted the parameters, as is `for_kernel`.
    pub(super) fn first(&self) -> [isize; 2] {
        let centred = |axis: usize| -self.step[axis] * ((self.window[axis] - 1) / 2) as isize;
        self.first.unwrap_or_else(|| [0, 1].map(centred))
    }

    pub(super) fn scale_for(&self, channels: usize) -> f64 {
        self.scale / if self.is_mean { channels.max(1) as f64 } else { 1.0 }
    }

    /// The same window with positive steps. The volume's axes must be reversed to match.
    pub(super) fn for_kernel<T>(&self, channels: usize) -> Result<Layer> {
        let scale = self.scale_for(channels);
        let is_lost = (scale as f32).is_infinite() || (scale as f32 == 0.0 && scale != 0.0);
        if is_lost && size_of::<T>() < size_of::<f64>() {
            let problem = format!("is {scale:e}, which f32 cannot represent");
            return Err(Error::invalid("scale", problem));
        }
        let [y, x] = [0, 1].map(|axis| {
            let (first, step) = (self.first()[axis], self.step[axis]);
            Axis {
                kernel_size: self.kernel_size[axis] as i32,
                stride: self.stride[axis] as i32,
                padding: self.padding[axis] as i32,
                dilation: self.dilation[axis] as i32,
                first: first.min(first + (self.window[axis] - 1) as isize * step) as i32,
                step: step.abs() as i32,
            }
        });
        Ok(Layer { y, x, scale })
    }
}

fn ensure_within(argument: &'static str, value: usize, least: usize) -> Result<()> {
    if !(least..=MAX_PARAMETER).contains(&value) {
        let problem = format!("is {value}, but must lie in {least}..={MAX_PARAMETER}");
        return Err(Error::invalid(argument, problem));
    }
    Ok(())
}
