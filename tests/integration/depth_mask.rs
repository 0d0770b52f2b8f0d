use crate::support::{Placement, assert_close, assert_fails};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Stream, reference};
use inbounds_kernels::ops::depth_mask::TILE;

const DEPTHS: [f32; 7] =
    [f32::NEG_INFINITY, f32::INFINITY, f32::NAN, f32::MIN, 0.0, -1.5, f32::NEG_INFINITY];

register!(All: known_values, edge_sizes, random_layouts, bad_arguments);
register!(CpuAndGpu: more_than_65535_rows);

fn known_values(stream: &Stream) -> Result<()> {
    let mask = stream.depth_mask(&stream.upload([7], &DEPTHS)?)?;
    assert_eq!(stream.download(&mask)?, [0., 1., 1., 1., 1., 1., 0.]);
    let of_a_scalar = stream.depth_mask(&stream.upload([], &[2.0])?)?;
    assert_eq!(stream.download(&of_a_scalar)?, [1.]);
    Ok(())
}

fn check<const N: usize>(
    stream: &Stream,
    rng: &mut Rng,
    len: usize,
    from: Placement<N>,
    to: Placement<N>,
) -> Result<()> {
    let values: Vec<f32> = (0..len).map(|_| DEPTHS[rng.usize(..DEPTHS.len())]).collect();
    let (mut depth, mut mask) = (from.upload(stream, &values)?, to.upload(stream, &[])?);
    stream.depth_mask_into(depth.view(), mask.view_mut())?;
    stream.depth_mask_in_place(depth.view_mut())?;
    for result in [mask, depth] {
        assert_close(&result.download(stream)?, &reference::depth_mask(&values), 0, (from, to));
    }
    Ok(())
}

fn edge_sizes(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for len in [0, 1, 3, 4, TILE - 1, TILE, TILE + 1, 3 * TILE + 5] {
        for (from, to) in [(0, 0), (4, 8), (1, 0), (0, 2), (3, 3)] {
            check(stream, rng, len, Placement::dense([len], from), Placement::dense([len], to))?;
        }
    }
    Ok(())
}

fn random_layouts(stream: &Stream) -> Result<()> {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let shape =
            [rng.usize(0..4), rng.usize(1..4), rng.usize(1..4), rng.usize(1..=1 << (seed % 13))];
        let (from, to) = (Placement::random(rng, shape), Placement::random(rng, shape));
        check(stream, rng, shape.iter().product(), from, to)?;
    }
    Ok(())
}

fn more_than_65535_rows(stream: &Stream) -> Result<()> {
    let rows: Vec<f32> = (0..70_000).flat_map(|row| [DEPTHS[row % 7], 0.0, 0.0]).collect();
    let mask = stream.depth_mask(stream.upload([70_000, 3], &rows)?.view().slice(1, 0..2)?)?;
    let kept: Vec<f32> = rows.chunks(3).flat_map(|row| [row[0], row[1]]).collect();
    assert_close(&stream.download(&mask)?, &reference::depth_mask(&kept), 0, ());
    Ok(())
}

fn bad_arguments(stream: &Stream) -> Result<()> {
    assert_fails(
        stream.depth_mask_into(&stream.zeros([2, 3])?, &mut stream.zeros([3, 2])?),
        "`mask` has shape [3, 2], but `depth` has shape [2, 3]",
    );
    Ok(())
}
