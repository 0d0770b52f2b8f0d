//! Tests on files that are built byte by byte, so that no reader and writer can agree on a mistake.

use crate::{Options, run};
use anyhow::Result;
use clap::Parser;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use waveadapter::header::read_wav_header;

const PCM: &[u8] = b"\x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
const AMBISONIC: &[u8] = b"\x01\0\0\0\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\0\0\0";

fn plain(code: u16, channels: u16, bits: u16, slot: u16) -> Vec<u8> {
    let rates = [8000, 8000 * u32::from(channels * slot)].map(u32::to_le_bytes).concat();
    let pair = |fields: [u16; 2]| fields.map(u16::to_le_bytes).concat();
    [pair([code, channels]), rates, pair([channels * slot, bits])].concat()
}

fn extensible(channels: u16, bits: u16, valid: u8, mask: u32, kind: &[u8]) -> Vec<u8> {
    let core = plain(0xfffe, channels, bits, bits / 8);
    [&core[..], &[22, 0, valid, 0], &mask.to_le_bytes(), kind].concat()
}

fn chunk(id: &[u8], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

fn riff(chunks: &[&[u8]]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
}

fn wav(format: &[u8], data: &[u8]) -> Vec<u8> {
    riff(&[&chunk(b"fmt ", format), &chunk(b"data", data)])
}

/// 240 samples that span `bits`, shifted up by `shift` in slots of `slot` bytes.
fn samples(bits: u32, shift: u32, slot: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let sample = |_| (rng.i32(..) >> (32 - bits) << shift).to_le_bytes().into_iter().take(slot);
    (0..240).flat_map(sample).collect()
}

/// The output's format and samples, after a filter that passes everything.
fn passed_from(input: &Path) -> Result<(Vec<u8>, Vec<u8>)> {
    let folder = tempfile::tempdir()?;
    let output = folder.path().join("out.wav");
    fs::write(&output, "earlier")?;
    let flags = ["--below=4000", "--taps=1"].map(Path::new);
    let result =
        run(&Options::parse_from([Path::new("filter"), input, &output, flags[0], flags[1]]));
    let bytes = fs::read(&output)?;
    assert_eq!(result.is_err(), bytes == b"earlier");
    result?;
    let header = read_wav_header(File::open(&output)?)?;
    let data = &bytes[header.data_offset as usize..][..header.data_length as usize];
    Ok((header.fmt.to_bytes()?, data.into()))
}

fn passed(bytes: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let input = tempfile::NamedTempFile::new()?;
    fs::write(&input, bytes)?;
    passed_from(input.path())
}

fn assert_kept(format: Vec<u8>, data: Vec<u8>) {
    assert_eq!(passed(&wav(&format, &data)).unwrap(), (format, data));
}

#[test]
fn the_speakers_are_kept() {
    // Centre, left, none, 5.1 at the back and at the sides, and masks that name too few or too many.
    let masks = [(1, 4), (1, 1), (6, 0), (40, 0), (6, 0x3f), (6, 0x60f), (4, 3), (2, 0x3f)];
    for bits in [24, 16] {
        let data = samples(bits.into(), 0, usize::from(bits / 8));
        let masked =
            masks.map(|(channels, mask)| extensible(channels, bits, bits as u8, mask, PCM));
        let unmasked = [1, 2, 6].map(|channels| plain(1, channels, bits, bits / 8));
        let ambisonic = extensible(4, bits, bits as u8, 0, AMBISONIC);
        for format in masked.into_iter().chain(unmasked).chain([ambisonic]) {
            assert_kept(format, data.clone());
        }
    }
}

#[test]
fn samples_narrower_than_their_slots_are_read_and_packed() {
    let stereo = |bits, valid| extensible(2, bits, valid, 3, PCM);
    let zeroed = samples(24, 0, 3).chunks(3).flat_map(|low| [low, &[0]].concat()).collect();
    let too_wide = [&plain(0xfffe, 2, 24, 4), &stereo(24, 24)[16..]].concat();
    for (format, data, want) in [
        (stereo(32, 24), samples(24, 8, 4), (stereo(24, 24), samples(24, 0, 3))),
        (too_wide, samples(24, 8, 4), (stereo(24, 24), samples(24, 0, 3))),
        (stereo(32, 20), samples(20, 12, 4), (stereo(24, 24), samples(20, 4, 3))),
        (stereo(24, 20), samples(20, 4, 3), (stereo(24, 24), samples(20, 4, 3))),
        (stereo(16, 12), samples(12, 4, 2), (stereo(16, 16), samples(12, 4, 2))),
        (stereo(16, 0), samples(16, 0, 2), (stereo(16, 16), samples(16, 0, 2))),
        (plain(1, 2, 20, 3), samples(20, 4, 3), (plain(1, 2, 24, 3), samples(20, 4, 3))),
        (plain(1, 2, 12, 2), samples(12, 4, 2), (plain(1, 2, 16, 2), samples(12, 4, 2))),
        // As arecord writes them, with the sign or zero in the last byte.
        (plain(1, 2, 24, 4), samples(24, 0, 4), (plain(1, 2, 24, 3), samples(24, 0, 3))),
        (plain(1, 2, 24, 4), zeroed, (plain(1, 2, 24, 3), samples(24, 0, 3))),
    ] {
        assert_eq!(passed(&wav(&format, &data)).unwrap(), want, "{format:?}");
    }
}

#[test]
fn doubles_and_telephone_encodings_are_kept() {
    let format = plain(3, 2, 64, 8);
    let (written, data) = passed(&wav(&format, &0.1f64.to_le_bytes().repeat(2))).unwrap();
    assert_eq!((written, data.len()), (format, 16));
    assert!(
        data.as_chunks().0.iter().all(|&bytes| (f64::from_le_bytes(bytes) - 0.1).abs() < 1e-15)
    );
    for code in [6, 7] {
        // 0x7f is a second zero in mu-law.
        assert_kept(plain(code, 1, 8, 1), (0..=255).filter(|&byte| byte != 0x7f).collect());
    }
}

#[test]
fn files_as_recorders_leave_them_give_the_same_samples() {
    let want = (plain(1, 2, 16, 2), samples(16, 0, 2));
    let (format, data) = (&chunk(b"fmt ", &want.0)[..], &chunk(b"data", &want.1)[..]);
    let (odd, tags) = (b"bext\x03\0\0\0abc\0", b"LIST\x12\0\0\0INFOISFT\x05\0\0\0Lavf\0\0");
    let clean = riff(&[format, data]);
    let sized = |size: usize| [b"RIFF", &(size as u32).to_le_bytes(), &clean[8..]].concat();
    let unsized_data = &[b"data\xff\xff\xff\xff", &want.1[..]].concat()[..];
    let sizes = [clean.len() as u64 + 28, 480, 120].map(u64::to_le_bytes).concat();
    let ds64 = chunk(b"ds64", &[sizes, vec![0; 4]].concat());
    let mut cut_short = clean.clone();
    (cut_short[6], cut_short[42]) = (1, 1);
    let forms = [
        riff(&[odd, format, tags, odd, data]),
        riff(&[format, data, tags]),
        [&clean[..], b"TAG", &[b' '; 125]].concat(),
        [b"RIFF\xff\xff\xff\xffWAVE", format, unsized_data].concat(),
        [&cut_short[..], &[1, 2, 3]].concat(),
        cut_short,
        // The block align of one channel.
        wav(&[&want.0[..12], &[2, 0, 16, 0]].concat(), &want.1),
        [b"RF64\xff\xff\xff\xffWAVE", &ds64[..], format, unsized_data].concat(),
        [b"BW64\xff\xff\xff\xffWAVE", &ds64[..], format, unsized_data].concat(),
        sized(clean.len() - 16),
        sized(clean.len()),
        sized(0),
    ];
    for (number, form) in forms.iter().enumerate() {
        assert_eq!(passed(form).ok().as_ref(), Some(&want), "form {number}");
    }
}

#[test]
fn a_pipe_is_read() {
    let want = (plain(1, 2, 16, 2), samples(16, 0, 2));
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&wav(&want.0, &want.1)).unwrap();
    drop(writer);
    assert_eq!(passed_from(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref()).unwrap(), want);
}

#[test]
fn a_bad_file_is_refused_for_its_cause_and_the_old_output_stays() {
    let (format, data) = (plain(1, 1, 16, 2), samples(16, 0, 2));
    for (bytes, cause) in [
        (vec![], "too short"),
        (b"fLaC".repeat(20), "missing RIFF"),
        (wav(&format, &data)[..30].into(), "fmt and data"),
        (wav(&[&format[..4], &[0; 4], &format[8..]].concat(), &data), "sample rate is 0"),
        (wav(&plain(1, 0, 16, 2), &data), "zero channels"),
        (wav(&plain(2, 1, 4, 256), &data), "0x0002, is not PCM"),
        (wav(&plain(1, 1, 0, 0), &data), "0 bits"),
        (wav(&plain(1, 1, 16, 4), &data), "16 bits in slots of 4 bytes"),
        (wav(&plain(1, 1, 24, 4), &samples(24, 8, 4)), "low 3 bytes"),
        ([wav(&format, &[]), data.clone()].concat(), "never closed"),
        ([wav(&format, &data), vec![0; 20_000_000]].concat(), "last 20000000 bytes"),
    ] {
        let message = format!("{:#}", passed(&bytes).unwrap_err());
        assert!(message.starts_with("cannot read /") && message.contains(cause), "{message}");
    }
}
