//! Integer images, which only other frameworks can filter along several axes.

use anyhow::Result;
use inbounds::foreign::{Arrays, CpuOptions, Dtype, Operand, Parameters, Place, Target, Value};
use inbounds::{DECLARATIONS, Stream};

register!(All: sums_in_f64_are_truncated, sums_of_integers_wrap);

const SHAPE: [usize; 2] = [4, 50];

/// Correlates each row with `taps`, and repeats the samples at its ends.
fn correlated<T: Copy, W>(
    stream: &Stream,
    (x, of_x): (&[T], Dtype),
    (h, of_h): (&[W], Dtype),
    method: &str,
) -> Result<Vec<T>> {
    let list = |values: &[i128]| {
        Value::List(values.iter().map(|&value| inbounds::foreign::Length::Known(value)).collect())
    };
    let parameters = Parameters(vec![
        ("mode", Value::Text("same")),
        ("axes", list(&[1])),
        ("first", list(&[0])),
        ("count", list(&[])),
        ("is_convolution", Value::Flag(false)),
        ("method", Value::Text(method)),
        ("has_gaps", Value::Flag(false)),
        ("boundary", Value::Text("nearest")),
        ("cval", Value::Float(0.0)),
        ("cval_imag", Value::Float(0.0)),
    ]);
    let declaration = DECLARATIONS.iter().copied().flatten().find(|each| each.name == "filter_nd");
    let (operation, mut result) = ((declaration.unwrap().parse)(&parameters)?, x.to_vec());
    let operand = |address: usize, dtype, shape: &[usize]| {
        Operand::new("array", (address, None), dtype, shape.into(), None)
    };
    let inputs = [
        operand(x.as_ptr() as usize, of_x, &SHAPE)?,
        operand(h.as_ptr() as usize, of_h, &[1, h.len()])?,
    ];
    let outputs = [operand(result.as_mut_ptr() as usize, of_x, &SHAPE)?];
    assert!(
        outputs[0].is_described_by(&operation.outputs(&inputs.each_ref().map(Operand::spec))?[0])
    );
    let target = if stream.device().is_gpu() { Target::Staged } else { Target::Cpu };
    let job = operation.plan(Arrays { inputs: &inputs, outputs: &outputs, target })?;
    let mut bytes = vec![0u8; job.scratch_bytes];
    let scratch = operand(bytes.as_mut_ptr() as usize, Dtype::U8, &[bytes.len()])?;
    // SAFETY: the vectors outlive the call, which waits, and nothing else uses them.
    unsafe {
        job.run(Place::Device(stream.device().to_string(), CpuOptions::default()), Some(&scratch))
    }?;
    Ok(result)
}

/// The indices of the samples under `taps` taps, for each output.
fn windows(taps: usize) -> impl Iterator<Item = impl Iterator<Item = usize>> {
    let [rows, width] = SHAPE;
    (0..rows * width).map(move |at| {
        (0..taps).map(move |tap| {
            at - at % width + (at % width + tap).saturating_sub(taps / 2).min(width - 1)
        })
    })
}

/// The longer filter fits no tile.
fn sums_in_f64_are_truncated(stream: &Stream) -> Result<()> {
    macro_rules! check {
        ($($pixel:ty: $dtype:ident),*) => {$(
            let x: Vec<$pixel> = (0..200).map(|i| (i * 37) as $pixel).collect();
            for (taps, method) in [(3, "ordered"), (3, "direct"), (601, "ordered")] {
                let got = correlated(stream, (&x, Dtype::$dtype), (&vec![0.75; taps], Dtype::F64), method)?;
                let sums = windows(taps).map(|window| window.map(|i| 0.75 * f64::from(x[i])).sum::<f64>());
                let is_whole = Dtype::$dtype != Dtype::F64;
                let want = sums.map(|sum| if is_whole { sum as i64 as $pixel } else { sum as $pixel });
                assert_eq!(got, want.collect::<Vec<_>>());
            }
        )*};
    }
    check!(u8: U8, u16: U16, f64: F64);
    Ok(())
}

fn sums_of_integers_wrap(stream: &Stream) -> Result<()> {
    macro_rules! check {
        ($($integer:ty: $dtype:ident),*) => {$(
            let x: Vec<$integer> = (0..200u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) as $integer).collect();
            let product = |sum: $integer, (i, tap): (usize, &$integer)| sum.wrapping_add(x[i].wrapping_mul(*tap));
            let want: Vec<_> = windows(5).map(|window| window.zip(&x[..5]).fold(0, product)).collect();
            for method in ["direct", "fft"] {
                assert_eq!(correlated(stream, (&x, Dtype::$dtype), (&x[..5], Dtype::$dtype), method)?, want);
            }
        )*};
    }
    check!(i32: I32, u64: U64);
    Ok(())
}
