use super::*;
use std::fs::{self, File};
use std::path::Path;
use waveadapter::SampleFormat::{self, F32, I16, I24_3, I32, U8};
use waveadapter::{FmtChunk, WavSpec};

fn format(channels: usize, samples: SampleFormat) -> FmtChunk {
    WavSpec::new(channels, 16_000, samples).try_into().unwrap()
}

fn write(path: &Path, format: &FmtChunk, frames: usize, samples: &[f64]) {
    let mut writer = Writer::create(path, format, frames as u64).unwrap();
    writer.write(samples).unwrap();
    writer.finish().unwrap();
}

#[test]
fn the_command_line_is_as_released() {
    let parse = |line: &str| Options::try_parse_from(line.split(' ')).unwrap();
    let Options { input, output, above, below, taps } =
        parse("filter in.wav out.wav --above 300 --below 3400.5 --taps 1023");
    assert_eq!((input, output), ("in.wav".into(), "out.wav".into()));
    assert_eq!((above, below, taps), (300.0, Some(3400.5), 1023));
    let Options { above, below, taps, .. } = parse("filter in.wav out.wav");
    assert_eq!((above, below, taps), (0.0, None, 255));
}

#[test]
fn keeps_the_low_tone_of_each_channel_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.wav"), folder.path().join("out.wav"));
    for (channels, samples, frames) in
        [(1, U8, 2000), (2, I16, CHUNK), (6, I24_3, 2000), (3, I32, 2000), (2, F32, 2000)]
    {
        let format = format(channels, samples);
        let tone = |hertz: f64, i: usize| {
            0.4 * (2.0 * PI * hertz * (i / channels) as f64 / 16_000.0).sin()
        };
        let low = |i: usize| tone(200.0 + 50.0 * (i % channels) as f64, i);
        let both: Vec<_> = (0..frames * channels).map(|i| low(i) + tone(5000.0, i)).collect();
        write(&input, &format, frames, &both);
        run(&Options::parse_from([Path::new("filter"), &input, &output])).unwrap();
        let mut reader = Reader::open(&output).unwrap();
        let samples = reader.read(2 * both.len()).unwrap();
        assert_eq!((&reader.format, samples.len()), (&format, both.len()));
        let mut settled = 150 * channels..(frames - 150) * channels;
        assert!(settled.all(|i| (samples[i] - low(i)).abs() < 0.01), "{format:?}");
    }
}

#[test]
fn samples_are_rounded_and_clipped() {
    let codec = codec::Codec::new(&format(1, I16)).unwrap();
    let bytes = codec.encode(&[0.6 / 32_768.0, -0.6 / 32_768.0, 0.4 / 32_768.0, 1.5, -1.5]);
    assert_eq!(bytes, [1, -1, 0, i16::MAX, i16::MIN].map(i16::to_le_bytes).concat());
}

#[test]
fn an_output_beyond_4_gib_is_rf64() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (frames, marker) in [(1_000_000_000, b"RIFF"), ((1 << 30) - 1, b"RF64")] {
        write(file.path(), &format(2, I16), frames, &[0.5, -0.25]);
        assert!(fs::read(&file).unwrap().starts_with(marker));
        assert_eq!(Reader::open(file.path()).unwrap().read(9).unwrap(), [0.5, -0.25]);
    }
}

#[test]
fn a_file_of_unknown_length_goes_on_beyond_4_gib() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let builder = waveadapter::WavWriter::builder(format(2, I16)).unwrap();
    let start = builder.open_streaming(File::create(&file).unwrap()).unwrap().data_offset();
    file.as_file().set_len(start + (5 << 30)).unwrap();
    assert_eq!(Reader::open(file.path()).unwrap().frames, 5 << 28);
}
