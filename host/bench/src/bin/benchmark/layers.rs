//! Makes the data of a correlation layer, and verifies its result before anything is timed.

use crate::data::{Dtype, Run, compare, random};
use anyhow::{Result, ensure};
use inbounds::{Array, CostVolume, Float, Stream, View, ViewMut, bf16, f16, reference};
use serde::Serialize;

/// A pass of the correlation layer. The backward one gives both gradients.
#[derive(Clone, Copy, Serialize)]
pub struct Layer {
    pub shape: [usize; 4],
    pub window: [usize; 2],
    pub first: [isize; 2],
    pub step: [isize; 2],
    pub kernel_size: usize,
    pub stride: usize,
    pub padding: isize,
    pub dilation: usize,
    pub dtype: Dtype,
    /// For the inputs and all the gradients.
    pub is_channels_last: bool,
    pub is_backward: bool,
    /// Which of them peers.py times: `all`, `sampler` or `none`.
    pub peers: &'static str,
}

impl Layer {
    /// A centred, square window in `f32`.
    pub fn new(shape: [usize; 4], window: usize, step: isize) -> Self {
        Self {
            shape,
            window: [window; 2],
            first: [-step * ((window as isize - 1) / 2); 2],
            step: [step; 2],
            kernel_size: 1,
            stride: 1,
            padding: 0,
            dilation: 1,
            dtype: Dtype::F32,
            is_channels_last: false,
            is_backward: false,
            peers: "none",
        }
    }

    pub fn parameters(self) -> CostVolume {
        CostVolume::new(self.window)
            .first_displacement(self.first)
            .step(self.step)
            .kernel_size([self.kernel_size; 2])
            .stride([self.stride; 2])
            .padding([self.padding; 2])
            .dilation([self.dilation; 2])
    }
}

pub fn verified(stream: &Stream, layer: Layer) -> Result<Run> {
    match layer.dtype {
        Dtype::F32 => verified_in(stream, layer, f32::from),
        Dtype::F64 => verified_in(stream, layer, f64::from),
        Dtype::F16 => verified_in(stream, layer, f16::from_f32),
        Dtype::Bf16 => verified_in(stream, layer, bf16::from_f32),
        Dtype::C64 | Dtype::C128 => anyhow::bail!("the correlation layer is real"),
    }
}

/// An array whose last two axes are an image's, with the axes before them first or last in memory.
struct Images<T, const N: usize> {
    array: Array<T, 1>,
    shape: [usize; N],
    strides: [isize; N],
}

impl<T: Float + Into<f64>, const N: usize> Images<T, N> {
    fn new(
        stream: &Stream,
        shape: [usize; N],
        is_channels_last: bool,
        values: &[T],
    ) -> Result<Self> {
        let span = |axes: &[usize]| axes.iter().product::<usize>() as isize;
        let strides = std::array::from_fn(|axis| match axis {
            _ if axis == 0 || !is_channels_last => span(&shape[axis + 1..]),
            _ if axis < N - 2 => span(&shape[axis + 1..N - 2]),
            _ => span(&shape[axis + 1..]) * span(&shape[1..N - 2]),
        });
        Ok(Self { array: stream.upload([values.len()], values)?, shape, strides })
    }

    fn view(&self) -> inbounds::Result<View<'_, T, N>> {
        self.array.strided(0, self.shape, self.strides)
    }

    fn view_mut(&mut self) -> inbounds::Result<ViewMut<'_, T, N>> {
        self.array.strided_mut(0, self.shape, self.strides)
    }

    /// The batch's last item in row-major order, which is the one that the reference covers.
    fn last(&self, stream: &Stream) -> Result<Vec<T>> {
        let all = stream.download(&self.array)?;
        ensure!(all.iter().all(|&value| value.into().is_finite()), "an output was not written");
        let position = |mut rest: usize| {
            (0..N).rev().fold(0, |position, axis| {
                let index = rest % self.shape[axis];
                rest /= self.shape[axis];
                position + index * self.strides[axis] as usize
            })
        };
        Ok((all.len() - all.len() / self.shape[0]..all.len()).map(|i| all[position(i)]).collect())
    }
}

fn verified_in<T: Float + Into<f64>>(
    stream: &Stream,
    job: Layer,
    round: fn(f32) -> T,
) -> Result<Run> {
    let (layer, shape @ [_, c, h, w]) = (job.parameters(), job.shape);
    let (volume_shape, item) = (layer.output_shape(shape)?, [1, c, h, w]);
    let (len, volume_len) = (shape.iter().product(), volume_shape.iter().product());
    let filled = |len, seed| random(len, seed).into_iter().map(round).collect::<Vec<_>>();
    let image = |values: Vec<T>| Images::new(stream, shape, job.is_channels_last, &values);
    let (a, b) = (image(filled(len, 1))?, image(filled(len, 2))?);
    let (last_a, last_b) = (a.last(stream)?, b.last(stream)?);

    if !job.is_backward {
        let mut volume =
            Images::new(stream, volume_shape, false, &vec![round(f32::NAN); volume_len])?;
        let run = move |stream: &Stream, volume: &mut Images<T, 5>| {
            stream.cost_volume_into(a.view()?, b.view()?, &layer, volume.view_mut()?)
        };
        run(stream, &mut volume)?;
        compare(
            &volume.last(stream)?,
            &reference::cost_volume(&last_a, &last_b, item, &layer)?,
            size_of::<T>(),
        )?;
        return Ok(Box::new(move |stream| run(stream, &mut volume)));
    }

    let upstream = Images::new(stream, volume_shape, job.is_channels_last, &filled(volume_len, 3))?;
    let want =
        reference::cost_volume_backward(&last_a, &last_b, &upstream.last(stream)?, item, &layer)?;
    let mut gradients = [image(vec![round(f32::NAN); len])?, image(vec![round(f32::NAN); len])?];
    let run = move |stream: &Stream, [of_a, of_b]: &mut [Images<T, 4>; 2]| {
        let (of_a, of_b) = (Some(of_a.view_mut()?), Some(of_b.view_mut()?));
        stream.cost_volume_backward_into(a.view()?, b.view()?, upstream.view()?, &layer, of_a, of_b)
    };
    run(stream, &mut gradients)?;
    compare(&gradients[0].last(stream)?, &want.0, size_of::<T>())?;
    compare(&gradients[1].last(stream)?, &want.1, size_of::<T>())?;
    Ok(Box::new(move |stream| run(stream, &mut gradients)))
}
