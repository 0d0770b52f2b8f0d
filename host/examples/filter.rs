//! Filters a WAV file: `cargo run --release --example filter -- in.wav out.wav --below 1000`.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hound::{SampleFormat, WavReader, WavSpec, WavWriter};
use inbounds::{Device, Mode};
use std::f64::consts::PI;
use std::path::{Path, PathBuf};

/// Keeps a band of frequencies of a WAV file. The output has the input's format and length.
#[derive(Parser)]
struct Options {
    input: PathBuf,
    output: PathBuf,
    /// The lowest frequency to keep.
    #[arg(long, value_name = "HZ", default_value_t = 0.0)]
    above: f64,
    /// The highest frequency to keep [default: 1000, or all with --above].
    #[arg(long, value_name = "HZ")]
    below: Option<f64>,
    /// The filter's length, which is odd. More taps give sharper edges.
    #[arg(long, default_value_t = 255)]
    taps: u16,
}

/// A sinc filter under a Blackman window. The edges of the band are in cycles per sample.
fn band_pass(low: f64, high: f64, taps: u16) -> Vec<f32> {
    let half = f64::from(taps / 2);
    let tap = |i: u16| {
        let t = f64::from(i) - half;
        let low_pass =
            |edge: f64| if t == 0.0 { 2.0 * edge } else { (2.0 * PI * edge * t).sin() / (PI * t) };
        let phase = PI * t / (half + 1.0);
        ((low_pass(high) - low_pass(low)) * (0.42 + 0.5 * phase.cos() + 0.08 * (2.0 * phase).cos()))
            as f32
    };
    (0..taps).map(tap).collect()
}

/// The interleaved samples, at their stored scale.
fn read(path: &Path) -> Result<(WavSpec, Vec<f32>)> {
    let reader = WavReader::open(path)?;
    let spec = reader.spec();
    let samples: hound::Result<_> = match spec.sample_format {
        SampleFormat::Float => reader.into_samples::<f32>().collect(),
        SampleFormat::Int => {
            reader.into_samples::<i32>().map(|sample| Ok(sample? as f32)).collect()
        }
    };
    Ok((spec, samples?))
}

fn write(path: &Path, spec: WavSpec, samples: impl Iterator<Item = f32>) -> Result<()> {
    let mut writer = WavWriter::create(path, spec)?;
    let limit = 2f64.powi(i32::from(spec.bits_per_sample) - 1);
    for sample in samples {
        match spec.sample_format {
            SampleFormat::Float => writer.write_sample(sample)?,
            SampleFormat::Int => {
                writer.write_sample(f64::from(sample).round().clamp(-limit, limit - 1.0) as i32)?
            }
        }
    }
    Ok(writer.finalize()?)
}

fn run(options: &Options) -> Result<()> {
    let Options { input, output, above, below, taps } = options;
    ensure!(taps % 2 == 1, "--taps is {taps}, but must be odd");
    let is_same_file = output
        .canonicalize()
        .is_ok_and(|path| input.canonicalize().is_ok_and(|other| other == path));
    ensure!(!is_same_file, "{} would overwrite the input", output.display());
    let (spec, samples) =
        read(input).with_context(|| format!("cannot read {}", input.display()))?;
    let rate = f64::from(spec.sample_rate);
    let below = below.unwrap_or(if *above > 0.0 { rate / 2.0 } else { 1000.0 });
    ensure!(
        0.0 <= *above && *above < below && below <= rate / 2.0,
        "the band from {above} to {below} Hz is not within this file's 0 to {} Hz",
        rate / 2.0
    );

    let stream = Device::from_env()?.stream()?;
    let channels = usize::from(spec.channels);
    let frames = samples.len() / channels;
    let interleaved = stream.upload([samples.len()], &samples)?;
    let rows = interleaved.strided(0, [channels, frames], [1, channels as isize])?;
    let filter =
        stream.upload([usize::from(*taps)], &band_pass(above / rate, below / rate, *taps))?;
    let filtered = stream.download(&stream.convolve(rows, &filter, Mode::Same)?)?;

    let in_order = (0..filtered.len()).map(|i| filtered[i % channels * frames + i / channels]);
    write(output, spec, in_order).with_context(|| format!("cannot write {}", output.display()))?;
    println!(
        "Kept {above} to {below} Hz of {frames} frames on {}: {}",
        stream.device(),
        output.display()
    );
    Ok(())
}

fn main() -> Result<()> {
    run(&Options::parse())
}

#[test]
fn keeps_the_low_tone_of_each_channel_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.wav"), folder.path().join("out.wav"));
    let tone = |hertz: f64, i: usize| (2.0 * PI * hertz * (i / 2) as f64 / 16_000.0).sin() as f32;
    let low = |i: usize| 0.4 * tone([200.0, 300.0][i % 2], i);
    for (bits_per_sample, sample_format) in [8, 16, 24, 32]
        .map(|bits| (bits, SampleFormat::Int))
        .into_iter()
        .chain([(32, SampleFormat::Float)])
    {
        let spec = WavSpec { channels: 2, sample_rate: 16_000, bits_per_sample, sample_format };
        let scale = if sample_format == SampleFormat::Float {
            1.0
        } else {
            2f32.powi(i32::from(bits_per_sample) - 1)
        };
        write(&input, spec, (0..4000).map(|i| scale * (low(i) + 0.4 * tone(5000.0, i)))).unwrap();
        run(&Options::parse_from([Path::new("filter"), &input, &output])).unwrap();
        let (written, samples) = read(&output).unwrap();
        assert_eq!((written, samples.len()), (spec, 4000));
        assert!((300..3700).all(|i| (samples[i] / scale - low(i)).abs() < 0.01), "{spec:?}");
    }
}
