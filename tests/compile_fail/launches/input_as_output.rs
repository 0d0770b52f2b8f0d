use inbounds::{Array, Result, Stream};
use test_kernels::faulty::delay;

pub fn launch(stream: &Stream, mut array: Array<f32, 1>) -> Result<()> {
    stream.launch(delay, 1, (&array, &mut array))
}

fn main() {}
