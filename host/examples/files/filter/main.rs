//! Filters a WAV file of any length: `cargo run --release --example filter -- in.wav out.wav --below 1000`.

mod codec;
#[cfg(test)]
mod formats;
#[cfg(test)]
mod tests;
mod wav;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use inbounds::{Device, Mode, StreamingFilter};
use indicatif::{ProgressBar, ProgressStyle};
use std::f64::consts::PI;
use std::path::PathBuf;
use wav::{Reader, Writer};

/// Samples that are filtered at once, unless the filter is longer.
const CHUNK: usize = 1 << 20;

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
    #[arg(long, default_value_t = 255, value_parser = clap::value_parser!(u32).range(1..1 << 24))]
    taps: u32,
}

/// A sinc filter under a Blackman window. The edges of the band are in cycles per sample.
fn band_pass(low: f64, high: f64, taps: u32) -> Vec<f64> {
    let half = f64::from(taps / 2);
    let tap = |i: u32| {
        let t = f64::from(i) - half;
        let low_pass =
            |edge: f64| if t == 0.0 { 2.0 * edge } else { (2.0 * PI * edge * t).sin() / (PI * t) };
        let phase = PI * t / (half + 1.0);
        (low_pass(high) - low_pass(low)) * (0.42 + 0.5 * phase.cos() + 0.08 * (2.0 * phase).cos())
    };
    (0..taps).map(tap).collect()
}

fn run(options: &Options) -> Result<()> {
    let Options { input, output, above, below, taps } = options;
    ensure!(taps % 2 == 1, "--taps is {taps}, but must be odd");
    let is_same_file = output
        .canonicalize()
        .is_ok_and(|path| input.canonicalize().is_ok_and(|other| other == path));
    ensure!(!is_same_file, "{} would overwrite the input", output.display());
    let reading = || format!("cannot read {}", input.display());
    let writing = || format!("cannot write {}", output.display());
    let mut reader = Reader::open(input).with_context(reading)?;
    let (rate, channels) =
        (f64::from(reader.format.sample_rate), usize::from(reader.format.channels));
    let below = below.unwrap_or(if *above > 0.0 { rate / 2.0 } else { 1000.0 });
    ensure!(
        0.0 <= *above && *above < below && below <= rate / 2.0,
        "the band from {above} to {below} Hz is not within this file's 0 to {} Hz",
        rate / 2.0
    );

    let (device, taps) = (Device::from_env()?, band_pass(above / rate, below / rate, *taps));
    let mut filter = StreamingFilter::new(device, &taps, channels, Mode::Same)?;
    let mut writer = Writer::create(output, &reader.format, reader.frames).with_context(writing)?;
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")?;
    let (frames, stated) = (reader.frames, reader.stated_frames);
    let progress = ProgressBar::new(frames).with_style(style);
    loop {
        let chunk = reader.read(CHUNK.max(taps.len() * channels)).with_context(reading)?;
        if chunk.is_empty() {
            break;
        }
        writer.write(&filter.push(&chunk)?).with_context(writing)?;
        progress.inc((chunk.len() / channels) as u64);
    }
    writer.write(&filter.finish()?).and_then(|()| writer.finish()).with_context(writing)?;
    progress.finish_and_clear();

    if stated > frames {
        eprintln!("{} ends after {frames} of the {stated} frames in its header", input.display());
    }
    println!("Kept {above} to {below} Hz of {frames} frames on {device}: {}", output.display());
    Ok(())
}

fn main() -> Result<()> {
    run(&Options::parse())
}
