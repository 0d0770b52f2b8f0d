//! Matches two images: `cargo run --release --example flow -- first.png second.png flow.png`.

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageReader, Luma, Rgb, RgbImage};
use inbounds::{CostVolume, Device};
use std::f32::consts::TAU;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Draws where each pixel of the first image is best matched in the second.
///
/// Hue shows the direction and saturation the distance. A search along rows alone, as for a stereo
/// pair, is drawn from dark for the shortest displacement to bright for the longest.
#[derive(Parser)]
struct Options {
    first: PathBuf,
    second: PathBuf,
    output: PathBuf,
    /// The displacements to try along a row, in pixels. For a stereo pair, try -64..0.
    #[arg(long, default_value = "-8..8", value_parser = range, allow_hyphen_values = true)]
    across: RangeInclusive<i16>,
    /// The displacements to try down a column. For a stereo pair, 0..0.
    #[arg(long, default_value = "-8..8", value_parser = range, allow_hyphen_values = true)]
    down: RangeInclusive<i16>,
}

fn range(text: &str) -> Result<RangeInclusive<i16>> {
    let (first, last) = text.split_once("..").context("expected FIRST..LAST")?;
    let range = first.trim().parse()?..=last.trim_start_matches('=').trim().parse()?;
    ensure!(!range.is_empty(), "FIRST is larger than LAST");
    Ok(range)
}

/// A pixel's feature compares it with its neighbours, this far in each direction.
const REACH: i64 = 2;
const CHANNELS: usize = ((2 * REACH + 1) * (2 * REACH + 1)) as usize;
/// The side of the square of pixels that vote on a displacement.
const SUPPORT: usize = 7;

/// Not rounded, so that a faint scene keeps the order of its pixels at any depth.
type Brightness = ImageBuffer<Luma<u32>, Vec<u32>>;

fn read(path: &Path) -> Result<Brightness> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let image = image.into_rgb16();
    Ok(Brightness::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue] = image[(x, y)].0.map(u32::from);
        // The weights of Rec. 709.
        Luma([2126 * red + 7152 * green + 722 * blue])
    }))
}

/// The census transform: whether each neighbour is brighter, which a change of lighting keeps.
fn features(image: &Brightness) -> Vec<f32> {
    let at = |x: i64, y: i64| image.get_pixel_checked(x.try_into().ok()?, y.try_into().ok()?);
    let offsets = (-REACH..=REACH).flat_map(|dy| (-REACH..=REACH).map(move |dx| (dx, dy)));
    let plane = |(dx, dy): (i64, i64)| {
        image.enumerate_pixels().map(move |(x, y, own)| {
            at(i64::from(x) + dx, i64::from(y) + dy)
                .map_or(0.0, |other| f32::from(other[0].cmp(&own[0]) as i8))
        })
    };
    offsets.flat_map(plane).collect()
}

/// The best `[across, down]` for each pixel, in row-major order.
fn displacements(
    images: &[Brightness; 2],
    across: &RangeInclusive<i16>,
    down: &RangeInclusive<i16>,
) -> Result<Vec<[i16; 2]>> {
    let stream = Device::from_env()?.stream()?;
    let shape = [1, CHANNELS, images[0].height() as usize, images[0].width() as usize];
    let (a, b) = (
        stream.upload(shape, &features(&images[0]))?,
        stream.upload(shape, &features(&images[1]))?,
    );
    let (height, width) = (shape[2], shape[3]);
    let ones = stream.upload([SUPPORT], &[1.0; SUPPORT])?;
    let mut best = vec![(f32::NEG_INFINITY, [0; 2]); height * width];
    // A row of the window at a time, so that memory does not grow with the window's height.
    for dy in down.clone() {
        let layer = CostVolume::new([1, across.len()])
            .first_displacement([dy.into(), (*across.start()).into()]);
        let scores = stream.cost_volume(&a, &b, &layer)?;
        // Sum the votes along the rows, and then along the columns by way of a transposed view.
        let scores = stream.convolve(&scores, &ones, inbounds::Mode::Same)?;
        let columns = scores.strided(
            0,
            [across.len(), width, height],
            [(height * width) as isize, 1, width as isize],
        )?;
        let scores = stream.download(&stream.convolve(columns, &ones, inbounds::Mode::Same)?)?;
        for (dx, map) in across.clone().zip(scores.chunks(height * width)) {
            for (i, &score) in map.iter().enumerate() {
                let held = &mut best[i % height * width + i / height];
                if score > held.0 {
                    *held = (score, [dx, dy]);
                }
            }
        }
    }
    Ok(best.into_iter().map(|(_, displacement)| displacement).collect())
}

/// `x` and `y` are shares of the longest displacement.
fn colour(x: f32, y: f32, is_stereo: bool) -> Rgb<u8> {
    let distance = x.hypot(y).min(1.0);
    Rgb([0.0, 1.0, 2.0].map(|channel: f32| {
        let level = if is_stereo {
            2.2 * distance - 0.6 * channel
        } else {
            1.0 - distance * (0.5 - (y.atan2(x) - TAU * channel / 3.0).cos()).clamp(0.0, 1.0)
        };
        (255.0 * level) as u8
    }))
}

fn main() -> Result<()> {
    let Options { first, second, output, across, down } = Options::parse();
    let read = |path: &Path| read(path).with_context(|| format!("cannot read {}", path.display()));
    let images = [read(&first)?, read(&second)?];
    let [(width, height), (other_width, other_height)] =
        images.each_ref().map(Brightness::dimensions);
    ensure!(
        (width, height) == (other_width, other_height),
        "{} is {width} x {height}, but {} is {other_width} x {other_height}",
        first.display(),
        second.display()
    );

    let found = displacements(&images, &across, &down)?;
    let ends = [across.start(), across.end(), down.start(), down.end()];
    let longest = ends.into_iter().map(|&end| f32::from(end).abs()).fold(1.0, f32::max);
    let picture = RgbImage::from_fn(width, height, |x, y| {
        let [dx, dy] =
            found[y as usize * width as usize + x as usize].map(|d| f32::from(d) / longest);
        colour(dx, dy, down == (0..=0))
    });
    picture.save(&output).with_context(|| format!("cannot write {}", output.display()))?;
    println!(
        "Tried {} displacements at each pixel: {}",
        across.len() * down.len(),
        output.display()
    );
    Ok(())
}
