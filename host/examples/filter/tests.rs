use super::*;
use hound::{SampleFormat, WavSpec};
use std::fs;
use std::path::Path;

fn write(path: &Path, spec: WavSpec, samples: &[f64]) {
    let mut writer = Writer::create(path, spec).unwrap();
    writer.write(samples).unwrap();
    writer.finish().unwrap();
}

fn filtered(input: &Path) -> Result<(WavSpec, Vec<f64>)> {
    let output = input.with_file_name("out.wav");
    run(&Options::parse_from([Path::new("filter"), input, &output]))?;
    let mut reader = Reader::open(&output)?;
    Ok((reader.spec, reader.read(usize::MAX)?))
}

fn spec(channels: u16, bits_per_sample: u16, sample_format: SampleFormat) -> WavSpec {
    WavSpec { channels, sample_rate: 16_000, bits_per_sample, sample_format }
}

#[test]
fn keeps_the_low_tone_of_each_channel_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.wav");
    let integers = [(1, 8, 2000), (2, 16, CHUNK), (6, 24, 2000), (3, 32, 2000)];
    let integers =
        integers.map(|(channels, bits, frames)| (spec(channels, bits, SampleFormat::Int), frames));
    for (spec, frames) in integers.into_iter().chain([(spec(2, 32, SampleFormat::Float), 2000)]) {
        let channels = usize::from(spec.channels);
        let tone = |hertz: f64, i: usize| {
            0.4 * (2.0 * PI * hertz * (i / channels) as f64 / 16_000.0).sin()
        };
        let low = |i: usize| tone(200.0 + 50.0 * (i % channels) as f64, i);
        write(
            &input,
            spec,
            &(0..frames * channels).map(|i| low(i) + tone(5000.0, i)).collect::<Vec<_>>(),
        );
        let (written, samples) = filtered(&input).unwrap();
        assert_eq!((written, samples.len()), (spec, frames * channels));
        let mut settled = 150 * channels..(frames - 150) * channels;
        assert!(settled.all(|i| (samples[i] - low(i)).abs() < 0.01), "{spec:?}");
    }
}

#[test]
fn files_as_recorders_leave_them_give_the_same_samples() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.wav");
    write(
        &input,
        spec(2, 16, SampleFormat::Int),
        &(0..6000).map(|i| f64::from(i % 77) / 100.0).collect::<Vec<_>>(),
    );
    let (clean, want) = (fs::read(&input).unwrap(), filtered(&input).unwrap());
    let (format, data) = clean[12..].split_at(24);
    let riff = |chunks: &[&[u8]]| {
        let body = chunks.concat();
        [b"RIFF", &(4 + body.len() as u32).to_le_bytes(), b"WAVE", &body[..]].concat()
    };
    let (odd, tags) = (b"bext\x03\0\0\0abc\0", b"LIST\x12\0\0\0INFOISFT\x05\0\0\0Lavf\0\0");
    let piped = [b"RIFF\xff\xff\xff\xffWAVE", format, b"data\xff\xff\xff\xff", &data[8..]].concat();
    let mut cut_short = clean.clone();
    (cut_short[6], cut_short[42]) = (1, 1);
    let forms =
        [riff(&[odd, format, tags, odd, data]), riff(&[format, data, tags]), piped, cut_short];
    for (number, form) in forms.into_iter().enumerate() {
        fs::write(&input, form).unwrap();
        assert!(filtered(&input).unwrap() == want, "form {number}");
    }
}

#[test]
fn a_bad_file_is_named_and_the_old_output_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.wav"), folder.path().join("out.wav"));
    write(&input, spec(1, 16, SampleFormat::Int), &[0.5; 100]);
    let zeroed = |start: usize| {
        let mut bytes = fs::read(&input).unwrap();
        bytes[start..start + 4].fill(0);
        bytes
    };
    fs::write(&output, "earlier").unwrap();
    for (bytes, cause) in
        [(zeroed(0), "riff"), (zeroed(24), "not valid"), (zeroed(40), "never closed")]
    {
        fs::write(&input, bytes).unwrap();
        let message = format!("{:#}", filtered(&input).unwrap_err());
        assert!(
            message.starts_with(&format!("cannot read {}", input.display()))
                && message.contains(cause),
            "{message}"
        );
        assert_eq!(fs::read(&output).unwrap(), b"earlier");
    }
}
