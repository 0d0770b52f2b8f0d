//! Arrays of more than 2^32 elements, checked where a 32-bit index would wrap.

use crate::support::assert_close;
use anyhow::Result;
use inbounds::{Array, Boundary, CostVolume, Mode, Stream, reference};
use std::ops::Range;
use test_kernels::THREADS;
use test_kernels::sound::{PATTERN_TILE, fill_pattern, pattern, slow_copy};

register!(LargeGpu: convolve, depth_mask, cost_volume);

const LEN: usize = (1 << 32) + 70_001;
const PROBE: usize = 6000;
const PROBES: [usize; 5] =
    [0, (1 << 30) - PROBE / 2, (1 << 31) - PROBE / 2, (1 << 32) - PROBE / 2, LEN - PROBE];

fn patterned<const N: usize>(
    stream: &Stream,
    shape: [usize; N],
    lowest: f32,
) -> Result<Array<f32, N>> {
    let mut array = stream.zeros(shape)?;
    let len = array.len();
    stream.launch(
        fill_pattern,
        len.div_ceil(PATTERN_TILE),
        (lowest, array.strided_mut(0, [len], [1])?),
    )?;
    Ok(array)
}

fn part<const N: usize>(
    stream: &Stream,
    array: &Array<f32, N>,
    range: Range<usize>,
) -> Result<Vec<f32>> {
    let (view, mut copy) =
        (array.strided(range.start, [range.len()], [1])?, stream.zeros([range.len()])?);
    stream.launch(slow_copy, range.len().div_ceil(THREADS), (0, view, &mut copy))?;
    Ok(stream.download(&copy)?)
}

fn convolve(stream: &Stream) -> Result<()> {
    let signal = patterned(stream, [LEN], -1.0)?;
    // Each kernel that computes a position: contiguous, general, fused, and in passes.
    for (taps, is_centred) in [(5, false), (30, false), (5, true), (601, false), (5001, false)] {
        let filter: Vec<f32> = (1..=taps).map(pattern).collect();
        let h = stream.upload([taps], &filter)?;
        let output = match is_centred {
            true => stream.convolve1d(&signal, &h, Boundary::Constant(0.0))?,
            false => stream.convolve(&signal, &h, Mode::Same)?,
        };
        for start in PROBES {
            let around = start.saturating_sub(taps)..LEN.min(start + PROBE + taps);
            let want = reference::convolve(
                &around.clone().map(pattern).collect::<Vec<_>>(),
                &filter,
                Mode::Same,
            )?;
            let got = part(stream, &output, start..start + PROBE)?;
            assert_close(&got, &want[start - around.start..][..PROBE], taps, start);
        }
    }
    Ok(())
}

fn depth_mask(stream: &Stream) -> Result<()> {
    let mut depth = patterned(stream, [LEN], 0.0)?;
    let mask = stream.depth_mask(&depth)?;
    stream.depth_mask_in_place(&mut depth)?;
    for start in PROBES {
        let want: Vec<f64> = (start..start + PROBE).map(|i| f64::from(pattern(i) >= 0.0)).collect();
        for result in [&mask, &depth] {
            assert_close(&part(stream, result, start..start + PROBE)?, &want, 0, start);
        }
    }
    Ok(())
}

fn cost_volume(stream: &Stream) -> Result<()> {
    const ITEM: usize = 4 * 128 * 128;
    let (shape, one) = ([65_600, 4, 128, 128], [1, 4, 128, 128]);
    let images = patterned(stream, shape, -1.0)?;
    let mut gradient = stream.zeros(shape)?;
    // With quads, with scalars, and on the general kernels. Each volume is as large as the input.
    let window = CostVolume::new([1, 4]);
    for layer in [window, window.step([1, 2]), window.kernel_size([1, 3]).padding([0, 1])] {
        let volume = stream.cost_volume(&images, &images, &layer)?;
        for is_of_b in [false, true] {
            let (mut of_a, mut of_b) = (None, None);
            *(if is_of_b { &mut of_b } else { &mut of_a }) = Some(gradient.view_mut());
            stream.cost_volume_backward_into(&images, &images, &volume, &layer, of_a, of_b)?;
            for item in [0, 32_768, 65_536, 65_599] {
                let range = item * ITEM..(item + 1) * ITEM;
                let image: Vec<f32> = range.clone().map(pattern).collect();
                let upstream = part(stream, &volume, range.clone())?;
                assert_close(
                    &upstream,
                    &reference::cost_volume(&image, &image, one, &layer)?,
                    12,
                    (item, layer),
                );
                let want = reference::cost_volume_backward(&image, &image, &upstream, one, &layer)?;
                let want = if is_of_b { want.1 } else { want.0 };
                assert_close(&part(stream, &gradient, range)?, &want, 144, (item, layer, is_of_b));
            }
        }
    }
    Ok(())
}
