//! WAV files as interleaved `f64` samples from -1 to 1, which hold those of 32 bits exactly.
//!
//! `hound` only writes: its reader stumbles over chunks of odd length and over unknown lengths.

use anyhow::{Context, Result, ensure};
use hound::{SampleFormat, WavSpec, WavWriter};
use std::fs::{File, Permissions};
use std::io::{BufWriter, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use symphonia::core::audio::SampleBuffer;
use symphonia::core::codecs::{CODEC_TYPE_PCM_F32LE, CODEC_TYPE_PCM_F64LE, Decoder};
use symphonia::core::errors::Error;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::formats::WavReader;
use tempfile::TempPath;

pub struct Reader {
    packets: WavReader,
    decoder: Box<dyn Decoder>,
    /// The nearest format that can be written.
    pub spec: WavSpec,
    /// `None` for a file that was written to a pipe.
    pub stated_frames: Option<u64>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let source = MediaSourceStream::new(Box::new(File::open(path)?), Default::default());
        // It panics at a sample rate of zero.
        let open = AssertUnwindSafe(|| WavReader::try_new(source, &Default::default()));
        let packets = catch_unwind(open).ok().context("its header is not valid")??;
        let format = &packets.default_track().context("it has no samples")?.codec_params;
        ensure!(
            format.n_frames != Some(0),
            "its header gives it no samples, as that of a recording that was never closed does"
        );
        let decoder = symphonia::default::get_codecs().make(format, &Default::default())?;
        let is_float = [CODEC_TYPE_PCM_F32LE, CODEC_TYPE_PCM_F64LE].contains(&format.codec);
        let bits =
            if is_float { 32 } else { format.bits_per_sample.unwrap_or(16).next_multiple_of(8) };
        let spec = WavSpec {
            channels: format.channels.context("it has no channels")?.count() as u16,
            sample_rate: format.sample_rate.context("it has no sample rate")?,
            bits_per_sample: bits as u16,
            sample_format: if is_float { SampleFormat::Float } else { SampleFormat::Int },
        };
        let frame_bytes = u64::from(spec.channels) * u64::from(bits / 8);
        let stated_frames =
            format.n_frames.filter(|&frames| (frames + 1) * frame_bytes < u32::MAX.into());
        Ok(Self { packets, decoder, spec, stated_frames })
    }

    /// Whole frames, of at least `count` samples unless the file ends.
    pub fn read(&mut self, count: usize) -> Result<Vec<f64>> {
        let mut samples = Vec::new();
        while samples.len() < count {
            let packet = match self.packets.next_packet() {
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
                packet => packet?,
            };
            let decoded = self.decoder.decode(&packet)?;
            let mut interleaved = SampleBuffer::new(decoded.frames() as u64, *decoded.spec());
            interleaved.copy_interleaved_ref(decoded);
            samples.extend_from_slice(interleaved.samples());
        }
        Ok(samples)
    }
}

/// Writes beside its path, so that a failure leaves an earlier file there as it was.
pub struct Writer {
    wav: WavWriter<BufWriter<File>>,
    draft: TempPath,
    path: PathBuf,
}

impl Writer {
    pub fn create(path: &Path, spec: WavSpec) -> Result<Self> {
        let folder = path.parent().context("it is no file's name")?;
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let (file, draft) = draft.into_parts();
        Ok(Self { wav: WavWriter::new(BufWriter::new(file), spec)?, draft, path: path.into() })
    }

    pub fn write(&mut self, samples: &[f64]) -> Result<()> {
        let spec = self.wav.spec();
        let limit = 2f64.powi(i32::from(spec.bits_per_sample) - 1);
        Ok(samples.iter().try_for_each(|&sample| match spec.sample_format {
            SampleFormat::Float => self.wav.write_sample(sample as f32),
            SampleFormat::Int => {
                self.wav.write_sample((sample * limit).round().clamp(-limit, limit - 1.0) as i32)
            }
        })?)
    }

    pub fn finish(self) -> Result<()> {
        self.wav.finalize()?;
        Ok(self.draft.persist(self.path)?)
    }
}
