use inbounds::{Array, Result, Stream};
use test_kernels::faulty::delay;

pub fn launch(stream: &Stream, input: &Array<f64, 1>, output: &mut Array<f32, 1>) -> Result<()> {
    stream.launch(delay, 1, (input, output))
}

fn main() {}
