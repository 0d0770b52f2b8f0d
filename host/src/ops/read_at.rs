//! A read one element past the end of an array, with which the self-check shows a fault.

use crate::common::Result;
use crate::foreign::{Arrays, Declaration, Dtype, Job, Operation, Spec};
use inbounds_kernels::ops::read_at::read_at;

pub const ALL: &[Declaration] = &[Declaration {
    name: "read_past_end",
    inputs: &["values"],
    required: 1,
    parse: |_| Ok(Box::new(ReadPastEnd)),
}];

struct ReadPastEnd;

impl Operation for ReadPastEnd {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        inputs[0].dtype_that(|dtype| dtype == Dtype::F32, "must be float32")?;
        inputs[0].ensure_shape("a line", inputs[0].shape.get(..1).unwrap_or(&[1.into()]))?;
        Ok(vec![Spec::new("out", Dtype::F32, vec![1.into()])])
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        Ok(arrays.job(|call| {
            let (values, out) = (call.inputs[0].view(), call.outputs[0].view_mut());
            call.stream.launch(read_at, 1, (values, values.shape()[0] as i64, out))
        }))
    }
}
