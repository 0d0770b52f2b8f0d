//! Reads and writes WAV files a piece at a time, as interleaved samples.

use crate::codec::{Codec, packed};
use anyhow::{Context, Result, bail, ensure};
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Take};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempPath;
use waveadapter::header::read_wav_header;
use waveadapter::{FmtChunk, WavError, WavWriter};

/// More than the tags that programs append to a file, in bytes.
const LONGEST_TAG: u64 = 16 << 20;
/// The bytes of samples that fit in a RIFF file, with room for any header.
const RIFF_LIMIT: u64 = (1 << 32) - (1 << 17);

pub struct Reader {
    data: Take<File>,
    codec: Codec,
    pub format: FmtChunk,
    pub frames: u64,
    /// More than `frames` if the file was cut short.
    pub stated_frames: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = seekable(File::open(path)?)?;
        let header = match read_wav_header(&file) {
            Err(WavError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                bail!("it is too short for a WAV header")
            }
            header => header?,
        };
        let codec = Codec::new(&header.fmt)?;
        ensure!(header.fmt.sample_rate > 0, "its sample rate is 0");

        let present = file.metadata()?.len().saturating_sub(header.data_offset);
        let stated = if header.length_is_unknown() { present } else { header.data_length };
        ensure!(
            stated > 0,
            "its header gives it no samples, as when a recording was never closed or went to a pipe"
        );
        let trailers: usize = header.chunks_after.iter().map(|chunk| chunk.data.len()).sum();
        let stray = present.saturating_sub(stated).saturating_sub(trailers as u64);
        ensure!(
            stray <= LONGEST_TAG,
            "its header leaves out its last {stray} bytes, as when a recording outgrows it"
        );

        let frame_bytes = (codec.slot * header.channels()) as u64;
        let (frames, stated_frames) = (present.min(stated) / frame_bytes, stated / frame_bytes);
        file.seek(SeekFrom::Start(header.data_offset))?;
        let data = file.take(frames * frame_bytes);
        Ok(Self { data, codec, format: header.fmt, frames, stated_frames })
    }

    /// Whole frames, of at least `count` samples unless the file ends.
    pub fn read(&mut self, count: usize) -> Result<Vec<f64>> {
        let length = count.next_multiple_of(self.format.channels.into()) * self.codec.slot;
        let mut bytes = Vec::new();
        self.data.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        (self.codec.decode)(&bytes)
    }
}

/// Reading a header takes seeks, so what comes through a pipe is copied to a temporary file.
fn seekable(mut file: File) -> Result<File> {
    if file.rewind().is_ok() {
        return Ok(file);
    }
    let copy =
        tempfile::tempfile().and_then(|mut copy| io::copy(&mut file, &mut copy).and(Ok(copy)));
    copy.context("the pipe cannot be copied to a temporary file")
}

/// Writes beside its path, so that a failure leaves an earlier file there as it was.
pub struct Writer {
    wav: WavWriter<File>,
    codec: Codec,
    draft: TempPath,
    path: PathBuf,
}

impl Writer {
    pub fn create(path: &Path, format: &FmtChunk, frames: u64) -> Result<Self> {
        let format = packed(format)?;
        let codec = Codec::new(&format)?;

        let folder = path.parent().context("it is no file's name")?;
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        let (file, draft) = draft.into_parts();
        let fits = frames * u64::from(format.block_align) <= RIFF_LIMIT;
        let builder = WavWriter::builder(format)?;
        let wav = if fits { builder.open(file) } else { builder.rf64().open(file) }?;
        Ok(Self { wav, codec, draft, path: path.into() })
    }

    pub fn write(&mut self, samples: &[f64]) -> Result<()> {
        Ok(self.wav.write_raw_interleaved(&self.codec.encode(samples))?)
    }

    pub fn finish(self) -> Result<()> {
        self.wav.finalize()?;
        Ok(self.draft.persist(self.path)?)
    }
}
