//! Resampling, as other frameworks call it.

use super::plan::{Plan, Rate};
use crate::array::Length;
use crate::common::{Error, Result};
use crate::foreign::{Arrays, Declaration, Dtype, Job, Operation, Parameters, Spec, for_dtype};
use inbounds_kernels::Complex;
use inbounds_kernels::ops::convolve::number::Sum;

pub const ALL: &[Declaration] =
    &[Declaration { name: "upfirdn", inputs: &["x", "h"], required: 2, parse: Resample::parse }];

/// `count` outputs, from the one in which tap `first` meets the first sample.
struct Resample {
    rate: Rate,
    axis: usize,
    count: Length,
}

impl Resample {
    fn parse(given: &Parameters) -> Result<Box<dyn Operation>> {
        let first = given.length("first")?.known().unwrap_or_default() as i64;
        let rate = Rate::new(given.integer("up")?, given.integer("down")?, first)?;
        let axis = given.integer("axis")?.try_into().unwrap_or(usize::MAX);
        Ok(Box::new(Self { rate, axis, count: given.length("count")? }))
    }
}

impl Operation for Resample {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (x, h, mut shape) = (&inputs[0], &inputs[1], inputs[0].shape.clone());
        let is_taken = |dtype: Dtype| dtype.bytes() >= 4 && !dtype.is_integer();
        let dtype = x.dtype_that(is_taken, "must be floating point with 32 or 64 bits a part")?;
        h.ensure_dtype_of(x)?;
        if h.shape.len() != 1 {
            return Err(h.wrong_shape("but must be 1-D"));
        }
        *shape.get_mut(self.axis).ok_or_else(|| Error::invalid("axis", "is not one of `x`"))? =
            self.count.clone();
        Ok(vec![Spec::new("out", dtype, shape)])
    }

    fn products(&self, inputs: &[Spec], outputs: &[Spec]) -> f64 {
        outputs[0].elements() * (inputs[1].elements() / self.rate.up as f64).ceil()
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        fn typed<'a, T: Sum>(own: &Resample, arrays: Arrays<'a>) -> Result<Job<'a>> {
            if let Some(job) = arrays.zeros_if_empty::<T>() {
                return Ok(job);
            }
            let plan = Plan::<T>::new(arrays.strided(), own.rate, own.axis)?;
            Ok(arrays.job(move |call| plan.launch(call.stream, call.buffers::<T, T>(), true)))
        }
        for_dtype!(typed, arrays.inputs[0].dtype, F32 => f32, F64 => f64, C32 => Complex<f32>, C64 => Complex<f64>)(
            self, arrays,
        )
    }
}
