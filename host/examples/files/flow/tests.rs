use super::*;
use image::ColorType::{L8, L16, La8, La16, Rgb8, Rgb16, Rgba8, Rgba16};

#[test]
fn the_command_line_is_as_released() {
    let parse = |line: &str| Options::try_parse_from(line.split(' ')).unwrap();
    let Options { first, second, output, across, down } =
        parse("flow left.png right.png out.png --across -64..0 --down -1..=2");
    assert_eq!((first, second, output), ("left.png".into(), "right.png".into(), "out.png".into()));
    assert_eq!((across, down), (-64..=0, -1..=2));
    let Options { across, down, .. } = parse("flow left.png right.png out.png");
    assert_eq!((across, down), (-8..=8, -8..=8));
}

/// The displacements between two PNGs of noise that spans 100 levels, from 7600 if in 16 bits.
fn found(kind: image::ColorType) -> Vec<[i16; 2]> {
    let file = tempfile::NamedTempFile::with_suffix(".png").unwrap();
    let images = [(3, 0), (0, 2)].map(|(dx, dy)| {
        let pixels = (0..30).flat_map(|y| (0..41).map(move |x| (y + dy) * 100 + x + dx));
        let levels = pixels.flat_map(|seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            (0..kind.channel_count()).map(move |_| rng.u8(..100))
        });
        let bytes: Vec<u8> = if kind.bytes_per_pixel() == kind.channel_count() {
            levels.collect()
        } else {
            levels.flat_map(|level| (7600 + u16::from(level)).to_ne_bytes()).collect()
        };
        image::save_buffer(&file, &bytes, 41, 30, kind).unwrap();
        read(file.path()).unwrap()
    });
    displacements(&images, &(-4..=4), &(-3..=1)).unwrap()
}

#[test]
fn finds_a_known_shift() {
    for kind in [L8, La8, Rgb8, Rgba8] {
        let found = found(kind);
        let is_right = |y: usize| found[y * 41..][6..33].iter().all(|&shift| shift == [3, -2]);
        assert!((6..24).all(is_right), "{kind:?}");
    }
}

#[test]
fn a_faint_scene_in_16_bits_is_matched_as_in_8() {
    for (deep, shallow) in [(L16, L8), (La16, La8), (Rgb16, Rgb8), (Rgba16, Rgba8)] {
        assert!(found(deep) == found(shallow), "{deep:?}");
    }
}
