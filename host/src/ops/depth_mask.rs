//! The depth mask.

use super::shared::default_stream;
use crate::array::{Array, Batch, Batches, Layout, Strided, View, ViewMut};
use crate::common::{Result, ensure_shape};
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::ops::depth_mask as kernels;

/// [`Stream::depth_mask`] on a slice.
pub fn depth_mask(depth: &[f32]) -> Result<Vec<f32>> {
    let stream = default_stream()?;
    let mut values = stream.upload([depth.len()], depth)?;
    stream.depth_mask_in_place(&mut values)?;
    stream.download(&values)
}

impl Stream {
    /// 0 where `depth` is minus infinity, and 1 everywhere else, NaN included.
    pub fn depth_mask<'a, const N: usize>(
        &self,
        depth: impl Into<View<'a, f32, N>>,
    ) -> Result<Array<f32, N>> {
        let depth = depth.into();
        let mut mask = self.unwritten(depth.shape())?;
        self.depth_mask_into(depth, &mut mask)?;
        Ok(mask)
    }

    /// [`depth_mask`](Self::depth_mask) into a given array.
    pub fn depth_mask_into<'a, const N: usize>(
        &self,
        depth: impl Into<View<'a, f32, N>>,
        mask: impl Into<ViewMut<'a, f32, N>>,
    ) -> Result<()> {
        let (depth, mask) = (depth.into(), mask.into());
        ensure_shape(("mask", mask.shape()), ("`depth`", depth.shape()))?;
        launch(self, Some(depth.parts()), mask.view.parts(), mask.is_whole)
    }

    /// Replaces `depth` with its [`depth_mask`](Self::depth_mask).
    pub fn depth_mask_in_place<'a, const N: usize>(
        &self,
        depth: impl Into<ViewMut<'a, f32, N>>,
    ) -> Result<()> {
        let depth = depth.into();
        launch(self, None, depth.view.parts(), depth.is_whole)
    }
}

/// With no `depth`, the mask holds it. The two have one shape.
fn launch(
    stream: &Stream,
    depth: Option<(&Buffer, Strided)>,
    mask @ (_, to): (&Buffer, Strided),
    is_whole: bool,
) -> Result<()> {
    let (source, from) = depth.unwrap_or(mask);
    let axis = |i: usize| Batch { len: to.shape[i], strides: [to.strides[i], from.strides[i]] };
    let ([rows, columns], others) = match to.shape.contains(&0) {
        true => ([Batch::SINGLE, Batch { len: 0, strides: [0; 2] }], Batches(Vec::new())),
        false => Batches::split((0..to.shape.len()).map(axis)),
    };
    let (shape, blocks) =
        ([rows.len, columns.len], (rows.len * columns.len).div_ceil(kernels::TILE));
    others.offsets([to.offset, from.offset]).try_for_each(|offsets| {
        let [to, from] = [0, 1].map(|i| Layout {
            offset: offsets[i],
            shape,
            strides: [rows.strides[i], columns.strides[i]],
        });
        let mask = ViewMut { view: View::new(mask.0, to), is_whole };
        match depth {
            Some(_) => stream.launch(kernels::depth_mask, blocks, (View::new(source, from), mask)),
            None => stream.launch(kernels::depth_mask_in_place, blocks, (mask,)),
        }
    })
}

pub mod reference {
    /// See [`Stream::depth_mask`](crate::Stream::depth_mask).
    pub fn depth_mask(depth: &[f32]) -> Vec<f64> {
        depth.iter().map(|&z| if z == f32::NEG_INFINITY { 0.0 } else { 1.0 }).collect()
    }
}

#[cfg(feature = "foreign")]
pub mod declaration {
    use crate::common::Result;
    use crate::foreign::{Arrays, Declaration, Dtype, Job, Operation, Spec};

    pub const ALL: &[Declaration] = &[Declaration {
        name: "depth_mask",
        inputs: &["depth"],
        required: 1,
        parse: |_| Ok(Box::new(DepthMask)),
    }];

    struct DepthMask;

    impl Operation for DepthMask {
        fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
            inputs[0].dtype_that(|dtype| dtype == Dtype::F32, "only float32 is supported")?;
            Ok(vec![Spec::new("out", Dtype::F32, inputs[0].shape.clone())])
        }

        fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
            let mut job = arrays.job(|call| {
                let depth = call.inputs.first().map(|depth| depth.parts::<f32>());
                super::launch(call.stream, depth, call.outputs[0].parts::<f32>(), true)
            });
            job.is_in_place = arrays.outputs[0].is_same_as(&arrays.inputs[0]);
            Ok(job)
        }
    }
}
