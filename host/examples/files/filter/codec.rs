//! The bytes of a WAV file's samples as `f64` from -1 to 1, which holds those of 32 bits exactly.
//!
//! `waveadapter`'s own conversion leaves out depths such as 20 bits, and makes noise of arecord's 24.

use anyhow::{Context, Result, bail, ensure};
use audioadapter_sample::sample::{
    ALAW, BytesSample, F32_LE, F64_LE, I16_LE, I24_4LJ_LE, I24_4RJ_LE, I24_LE, I32_LE, MULAW,
    RawSample, U8,
};
use waveadapter::FmtChunk;

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;

pub struct Codec {
    /// The bytes that a sample takes up.
    pub slot: usize,
    pub decode: fn(&[u8]) -> Result<Vec<f64>>,
    append: fn(&mut Vec<u8>, f64),
    /// The steps from 0 to 1, if the samples are integers.
    steps: Option<f64>,
}

impl Codec {
    pub fn new(format: &FmtChunk) -> Result<Self> {
        let code = encoding(format);
        let bits = format.bits_per_sample;
        let bytes = bits.div_ceil(8);
        let slot = bytes.max(format.block_align / format.channels);
        let codec = match (code, bytes, slot) {
            (PCM, 1, 1) => Self::of::<U8>(),
            (PCM, 2, 2) => Self::of::<I16_LE>(),
            (PCM, 3, 3) => Self::of::<I24_LE>(),
            (PCM, 3, 4) if format.is_extensible() => Self::of::<I24_4LJ_LE>(),
            (PCM, 3, 4) if bits == 24 => Self { decode: arecord, ..Self::of::<I24_4RJ_LE>() },
            (PCM, 4, 4) => Self::of::<I32_LE>(),
            (FLOAT, 4, 4) => Self::of::<F32_LE>(),
            (FLOAT, 8, 8) => Self::of::<F64_LE>(),
            (A_LAW, 1, 1) => Self::of::<ALAW>(),
            (MU_LAW, 1, 1) => Self::of::<MULAW>(),
            (PCM | FLOAT | A_LAW | MU_LAW, ..) => {
                bail!("its samples of {bits} bits in slots of {slot} bytes are not supported")
            }
            _ => bail!("its encoding, {code:#06x}, is not PCM, floats, A-law or mu-law"),
        };
        let steps = (code == PCM).then(|| 2f64.powi(i32::from(bits) - 1));
        Ok(Self { steps, ..codec })
    }

    fn of<S: BytesSample + RawSample>() -> Self {
        Self {
            slot: S::BYTES_PER_SAMPLE,
            decode: |bytes| Ok(decode::<S>(bytes)),
            append: |bytes, sample| bytes.extend(S::from_scaled_float(sample).value.as_slice()),
            steps: None,
        }
    }

    pub fn encode(&self, samples: &[f64]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(samples.len() * self.slot);
        for &sample in samples {
            // The conversion alone would truncate.
            let rounded = |steps: f64| (sample * steps).round().clamp(-steps, steps - 1.0) / steps;
            (self.append)(&mut bytes, self.steps.map_or(sample, rounded));
        }
        bytes
    }
}

fn encoding(format: &FmtChunk) -> u16 {
    format.sub_format().map_or(format.format_code, |id| u16::from_le_bytes([id[0], id[1]]))
}

/// The same format, speakers included, without padding, which sox refuses and ffmpeg can misread.
pub fn packed(format: &FmtChunk) -> Result<FmtChunk> {
    let is_depth =
        |valid: &u16| encoding(format) == PCM && (1..format.bits_per_sample).contains(valid);
    let valid = format.valid_bits_per_sample().filter(is_depth);
    let bytes = valid.unwrap_or(format.bits_per_sample).div_ceil(8);
    let block_align = format.channels.checked_mul(bytes).context("its frames are too long")?;
    let byte_rate = format.sample_rate.saturating_mul(block_align.into());
    let mut packed =
        FmtChunk { bits_per_sample: 8 * bytes, block_align, byte_rate, ..format.clone() };
    if let Some(extension) = packed.extension.as_mut().filter(|_| format.is_extensible()) {
        // The valid bits.
        extension[..2].copy_from_slice(&packed.bits_per_sample.to_le_bytes());
    }
    Ok(packed)
}

fn decode<S: BytesSample + RawSample>(bytes: &[u8]) -> Vec<f64> {
    let slots = bytes.chunks_exact(S::BYTES_PER_SAMPLE);
    slots.map(|slot| S::from_slice(slot).to_scaled_float()).collect()
}

/// A plain header does not say which byte is padding. For arecord it is the last: zero or the sign.
fn arecord(bytes: &[u8]) -> Result<Vec<f64>> {
    ensure!(
        bytes
            .as_chunks()
            .0
            .iter()
            .all(|slot| matches!(slot, [_, _, _, 0] | [_, _, 0x80..=0xff, 0xff])),
        "its header says 24 bits in slots of 4 bytes, but its samples do not fit the low 3 bytes"
    );
    Ok(decode::<I24_4RJ_LE>(bytes))
}
