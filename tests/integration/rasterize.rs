//! The z-buffer's known cases and errors, and the preset for face models.

use crate::scenes::{Point, Scene};
use crate::support::assert_fails;
use anyhow::Result;
use inbounds::{Depth, Device, Nearest, RasterViews, Rasterization, Stream, VertexIndex};

register!(All: known_values, the_top_left_rule, a_square_has_no_crack, what_draws_nothing, ties, extreme_depths);
register!(All: twenty_thousand_on_one_pixel, empty_input, every_index_type, bad_indices, bad_arguments);
register!(All: one_mesh_with_a_batch_of_flags, the_face_model_preset);
register!(Alone: more_triangles_than_a_float_can_count);

const CORNER: [Point; 3] = [[0.0, 0.0, 1.0], [3.0, 0.0, 4.0], [0.0, 3.0, 7.0]];
const FAR: f32 = f32::INFINITY;

fn at_depth(z: f32) -> [Point; 3] {
    CORNER.map(|[x, y, _]| [x, y, z])
}

fn known_values(stream: &Stream) -> Result<()> {
    let (scene, how) = (Scene::of(&[CORNER]), Rasterization::new([2, 3]));
    let images = scene.draw(stream, how.barycentrics(true))?;
    assert_eq!(stream.download(&images.triangle)?, [0, 0, 0, 0, 0, -1]);
    assert_eq!(stream.download(&images.depth)?, [1.0, 2.0, 3.0, 3.0, 4.0, FAR]);
    assert_eq!(stream.download(&images.mask)?, [1, 1, 1, 1, 1, 0]);
    assert_eq!(stream.download(&images.barycentrics.unwrap())?[3..6], [2.0 / 3.0, 1.0 / 3.0, 0.0]);
    let flat = scene.draw(stream, how.depth(Depth::Flat).nearest(Nearest::Max))?;
    assert_eq!(stream.download(&flat.depth)?, [4.0, 4.0, 4.0, 4.0, 4.0, -FAR]);
    assert!(flat.barycentrics.is_none());
    Ok(())
}

fn the_top_left_rule(stream: &Stream) -> Result<()> {
    let [a, b, c, d] = [[1.0, 1.0, 0.0], [3.0, 1.0, 0.0], [3.0, 3.0, 0.0], [1.0, 3.0, 0.0]];
    for halves in [[[a, b, c], [a, c, d]], [[c, b, a], [d, c, a]]] {
        let map = Scene::of(&halves).map(stream, [4, 4])?;
        assert_eq!(map, [[-1; 4], [-1, 0, 0, -1], [-1, 1, 0, -1], [-1; 4]].concat());
    }
    // Half a subpixel rounds to the even one, which is the sample here.
    for (left, want) in [(1.0 / 512.0, 0), (1.01 / 512.0, -1)] {
        assert_eq!(
            Scene::of(&[[[left, -1.0, 0.0], [left, 1.0, 0.0], [2.0, 0.0, 0.0]]])
                .map(stream, [1, 1])?,
            [want]
        );
    }
    Ok(())
}

fn a_square_has_no_crack(stream: &Stream) -> Result<()> {
    for reach in [100.0, 1e6, 1e30, f32::MAX] {
        let [a, b, c, d] = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]]
            .map(|[x, y]| [reach * x, reach * y, 2.5]);
        let images = Scene::of(&[[a, b, c], [a, c, d]]).draw(stream, [70, 70])?;
        let want: Vec<i32> = (0..70 * 70).map(|i| i32::from(i % 70 < i / 70)).collect();
        assert_eq!(stream.download(&images.triangle)?, want, "{reach}");
        assert_eq!(stream.download(&images.depth)?, [2.5; 70 * 70], "{reach}");
    }
    Ok(())
}

fn what_draws_nothing(stream: &Stream) -> Result<()> {
    let collinear = |step: f32| [0.0, 2.0, 4.0].map(|i| [i * step, i * step, 0.0]);
    let mut triangles = vec![collinear(1.0), collinear(100.0), collinear(1e30), [CORNER[0]; 3]];
    triangles.push(CORNER.map(|[x, y, z]| [x - 1e30, y, z]));
    for bad in [f32::NAN, FAR, -FAR] {
        for place in 0..9 {
            let mut spoiled = CORNER;
            spoiled[place / 3][place % 3] = bad;
            triangles.push(spoiled);
        }
    }
    for side in [5, 100] {
        assert_eq!(Scene::of(&triangles).map(stream, [side; 2])?, vec![-1; side * side]);
    }
    Ok(())
}

fn ties(stream: &Stream) -> Result<()> {
    // The last three lie in one plane, which meets the sample (1, 1) at a depth of zero.
    let plane = |corners: [[f32; 2]; 3]| corners.map(|[x, y]| [x, y, x + 2.0 * y - 3.0]);
    let coplanar = [
        [[0.0, 0.0], [3.0, 0.0], [0.0, 3.0]],
        [[-9.0, -7.0], [200.0, -3.0], [-5.0, 90.0]],
        [[-1.0, 0.0], [5.0, -2.0], [1.0, 7.0]],
    ];
    for nearest in [Nearest::Min, Nearest::Max] {
        for first in 0..5 {
            let mut triangles =
                [&[at_depth(0.0), at_depth(-0.0)][..], &coplanar.map(plane)].concat();
            triangles.rotate_left(first);
            let images =
                Scene::of(&triangles).draw(stream, Rasterization::new([2, 2]).nearest(nearest))?;
            assert_eq!(stream.download(&images.triangle)?[3], 0, "{first}");
            assert_eq!(stream.download(&images.depth)?[3].to_bits(), 0);
        }
    }
    Ok(())
}

fn extreme_depths(stream: &Stream) -> Result<()> {
    let depths = [f32::MAX, f32::MIN, 1e-45, -1e-45];
    for depth in [Depth::Interpolated, Depth::Flat] {
        for (first, nearest, want) in
            [(0, Nearest::Max, 0), (0, Nearest::Min, 1), (2, Nearest::Max, 0), (2, Nearest::Min, 1)]
        {
            let scene = Scene::of(&[at_depth(depths[first]), at_depth(depths[first + 1])]);
            let images =
                scene.draw(stream, Rasterization::new([1, 2]).depth(depth).nearest(nearest))?;
            assert_eq!(stream.download(&images.triangle)?, [want as i32; 2]);
            assert_eq!(stream.download(&images.depth)?, [depths[first + want]; 2]);
        }
    }
    let alone = Scene::of(&[at_depth(f32::MAX)]).draw(stream, [1, 1])?;
    assert_eq!(stream.download(&alone.depth)?, [f32::MAX]);
    Ok(())
}

fn twenty_thousand_on_one_pixel(stream: &Stream) -> Result<()> {
    let speck = |z| [[0.6, 0.6, z], [1.6, 0.7, z], [0.7, 1.6, z]];
    let stack: Vec<_> = (0..20_000).map(|i: i32| speck((i - 12_345).abs() as f32)).collect();
    for width in [3, 300] {
        let map = Scene::of(&stack).map(stream, [2 * width, width])?;
        assert!(
            map.iter()
                .enumerate()
                .all(|(i, &index)| index == if i == width + 1 { 12_345 } else { -1 })
        );
    }
    Ok(())
}

fn more_triangles_than_a_float_can_count(stream: &Stream) -> Result<()> {
    const COUNT: usize = (1 << 24) + 2;
    let vertices =
        stream.upload([1, 6, 3], [at_depth(2.0), at_depth(1.0)].as_flattened().as_flattened())?;
    let mut triangles = vec![[0u8, 1, 2]; COUNT];
    triangles[COUNT - 1] = [3, 4, 5];
    let triangles = stream.upload([COUNT, 3], triangles.as_flattened())?;
    assert_eq!(
        stream.download(&stream.rasterize(&vertices, &triangles, None, [1, 1])?.triangle)?,
        [COUNT as i32 - 1]
    );
    Ok(())
}

fn empty_input(stream: &Stream) -> Result<()> {
    let images = Scene::of(&[]).draw(stream, Rasterization::new([2, 2]).barycentrics(true))?;
    assert_eq!(stream.download(&images.triangle)?, [-1; 4]);
    assert_eq!(stream.download(&images.depth)?, [FAR; 4]);
    assert_eq!(stream.download(&images.mask)?, [0; 4]);
    assert_eq!(stream.download(&images.barycentrics.unwrap())?, [0.0; 12]);
    assert_eq!(Scene::of(&[CORNER]).draw(stream, [0, 7])?.depth.shape(), [1, 0, 7]);
    let no_views = stream.rasterize(
        &stream.zeros([0, 3, 3])?,
        &stream.zeros::<i32, 2>([1, 3])?,
        None,
        [2, 2],
    )?;
    assert_eq!(no_views.mask.shape(), [0, 2, 2]);
    Ok(())
}

fn with_indices<I: VertexIndex>(
    stream: &Stream,
    triangles: &[[I; 3]],
) -> inbounds::Result<Vec<i32>> {
    let vertices = stream.upload([1, 3, 3], CORNER.as_flattened())?;
    let triangles = stream.upload([triangles.len(), 3], triangles.as_flattened())?;
    let map = stream.download(&stream.rasterize(&vertices, &triangles, None, [1, 1])?.triangle);
    // The stream reports a fault once more.
    _ = stream.wait();
    map
}

fn every_index_type(stream: &Stream) -> Result<()> {
    macro_rules! check {
        ($($index:ty: $bad:expr, $shown:literal;)*) => {$(
            let good = [0, 1, 2].map(|index| index as $index);
            assert_fails(
                with_indices(stream, &[good, [good[0], $bad, good[2]]]),
                concat!("triangle 1 has vertex index ", $shown, ", but there are 3 vertices"),
            );
            assert_eq!(with_indices(stream, &[good])?, [0]);
        )*};
    }
    check! {
        i8: -1, "-1";
        i16: i16::MIN, "-32768";
        i32: 3, "3";
        i64: 1 << 32, "4294967296";
        u8: 255, "255";
        u16: 3, "3";
        u32: u32::MAX, "4294967295";
        u64: u64::MAX, "18446744073709551615";
        f32: 4294967296.0, "4294967296";
        f64: -1.0, "-1";
    }
    for (bad, shown) in [(1.5, "1.5"), (f64::NAN, "NaN"), (f64::INFINITY, "inf"), (1e300, "1e300")]
    {
        let message = format!("triangle 0 has vertex index {shown}, which names no vertex");
        assert_fails(with_indices(stream, &[[0.0, 1.0, bad]]), &message);
    }
    Ok(())
}

fn bad_indices(stream: &Stream) -> Result<()> {
    let mut scene = Scene::of(&[CORNER; 3000]);
    (700..3000).for_each(|index| scene.triangles[index][index % 3] = -(index as i32));
    for side in [4, 400] {
        scene.visible = None;
        let message = "triangle 700 has vertex index -700, but there are 9000 vertices";
        let images = scene.draw(stream, Rasterization::new([side; 2]).barycentrics(true))?;
        assert_fails(stream.wait(), message);
        assert_fails(stream.download(&images.depth), message);
        scene.visible = Some(vec![(0..3000).map(|index| u8::from(index < 700)).collect()]);
        assert_eq!(scene.map(stream, [side; 2])?[0], 0);
    }
    let no_vertices = Scene { triangles: vec![[0; 3]], ..Scene::of(&[]) };
    no_vertices.draw(stream, [1, 1])?;
    assert_fails(stream.wait(), "triangle 0 has vertex index 0, but there are 0 vertices");
    Ok(())
}

fn bad_arguments(stream: &Stream) -> Result<()> {
    let (vertices, triangles) = (stream.zeros([2, 4, 3])?, stream.zeros::<i32, 2>([5, 3])?);
    assert_fails(
        stream.rasterize(&stream.zeros([2, 4, 2])?, &triangles, None, [1, 1]),
        "`vertices` has shape [2, 4, 2], but a batch of points has shape [2, 4, 3]",
    );
    assert_fails(
        stream.rasterize(&vertices, &stream.zeros::<i32, 2>([3, 5])?, None, [1, 1]),
        "`triangles` has shape [3, 5], but a list of triangles has shape [3, 3]",
    );
    assert_fails(
        stream.rasterize(&vertices, &triangles, Some(stream.zeros([3, 5])?.view()), [1, 1]),
        "`visible` has shape [3, 5], but a flag for each triangle has shape [2, 5]",
    );
    assert_fails(
        stream.rasterize(&vertices, &triangles, None, [1, 32_769]),
        "a side of an image of 1 x 32769 is past the limit of 32768",
    );
    assert_fails(
        stream.rasterize(
            &vertices,
            triangles.strided(0, [(1 << 30) + 1, 3], [0, 1])?,
            None,
            [1, 1],
        ),
        "a mesh with 1073741825 triangles is past the limit of 1073741824",
    );
    let (mut map, mut short) = (stream.zeros([2, 3, 3])?, stream.zeros([2, 3, 2])?);
    assert_fails(
        stream.rasterize_into(
            &vertices,
            &triangles,
            None,
            [3, 3],
            RasterViews::new(&mut map).depth(&mut short),
        ),
        "`depth` has shape [2, 3, 2], but the result has shape [2, 3, 3]",
    );
    assert_fails(
        stream.rasterize_into(
            &vertices,
            &triangles,
            None,
            Rasterization::new([3, 3]).barycentrics(true),
            RasterViews::new(&mut map),
        ),
        "`images` has no view for the barycentrics that `how` asks for",
    );
    let other =
        if stream.device() == Device::cpu() { Device::checking_cpu() } else { Device::cpu() };
    assert_fails(
        stream.rasterize(&vertices, &other.stream()?.zeros::<i32, 2>([5, 3])?, None, [1, 1]),
        &format!("`triangles` is on {other}, but the stream is on {}", stream.device()),
    );
    assert_eq!(stream.counters().launches, 0);
    Ok(())
}

fn one_mesh_with_a_batch_of_flags(stream: &Stream) -> Result<()> {
    let corners = [at_depth(1.0), at_depth(2.0)];
    let vertices = stream.upload([1, 6, 3], corners.as_flattened().as_flattened())?;
    let (triangles, flags) =
        (stream.upload([2, 3], &[0, 1, 2, 3, 4, 5])?, stream.upload([3, 2], &[1, 1, 0, 9, 0, 0])?);
    let map = |vertices, flags| {
        stream.download(&stream.rasterize(vertices, &triangles, Some(flags), [1, 1])?.triangle)
    };
    assert_eq!(map(vertices.view(), flags.view())?, [0, 1, -1]);
    assert_eq!(
        map(vertices.strided(0, [2, 6, 3], [0, 3, 1])?, flags.view().slice(0, 1..2)?)?,
        [1, 1]
    );
    Ok(())
}

/// `triangles` hold row, column and z. The dummy is added.
fn face_model(
    stream: &Stream,
    triangles: &[[Point; 3]],
    visible: &[u8],
    side: usize,
) -> Result<Vec<i32>> {
    let (points, count) = (triangles.concat(), triangles.len());
    let s2d: Vec<f32> =
        (0..3).flat_map(|axis| points.iter().map(move |point| point[axis])).collect();
    let tri: Vec<f32> = (0..3)
        .flat_map(|corner| (0..=count).map(move |i| (3 * i + corner).min(3 * count) as f32))
        .collect();
    let (s2d, tri) =
        (stream.upload([1, 3, 3 * count], &s2d)?, stream.upload([3, count + 1], &tri)?);
    let visible = stream.upload([1, count + 1], &[visible, &[1]].concat())?;
    let (triangle, mask) = stream.zbuffertri(&s2d, &tri, &visible, side)?;
    let map = stream.download(&triangle)?;
    assert_eq!(
        stream.download(&mask)?,
        map.iter().map(|&index| f32::from(index != count as i32)).collect::<Vec<_>>()
    );
    Ok(map)
}

fn the_face_model_preset(stream: &Stream) -> Result<()> {
    let wide = [[0.0, 0.0, 0.0], [0.0, 2.0, 0.0], [1.0, 0.0, 9.0]];
    assert_eq!(face_model(stream, &[wide], &[1], 3)?, [0, 0, 0, 0, 1, 1, 1, 1, 1]);
    // Its mean depth of 3 lies between these two, whatever it is at a sample.
    for (z, want) in [(2.9, 0), (3.0, 0), (3.1, 1)] {
        let level = wide.map(|[row, column, _]| [row, column, z]);
        assert_eq!(face_model(stream, &[wide, level], &[1, 1], 3)?[..4], [want; 4]);
        assert_eq!(face_model(stream, &[wide, level], &[0, 1], 3)?[..4], [1; 4]);
    }
    for (low, high, want) in [(-0.9999, 2.9999, 0), (-1.0, 2.0, 1), (0.0, 3.0, 1)] {
        let tall = [[low, 0.0, 0.0], [high, 0.0, 0.0], [0.0, 2.0, 0.0]];
        assert_eq!(face_model(stream, &[tall], &[1], 3)?[0], want);
        assert_eq!(
            face_model(stream, &[tall.map(|[row, column, z]| [column, row, z])], &[1], 3)?[0],
            want
        );
    }
    // Every edge holds its samples, whichever kernel draws it.
    for (reach, side, copies) in [(4, 6, 20), (4, 100, 1), (40, 100, 1), (90, 100, 1)] {
        for flip in [0, reach] {
            let corner = [[0, 0], [0, reach], [reach, 0]].map(|[row, column]: [i32; 2]| {
                [(row - flip).abs() as f32, (column - flip).abs() as f32, 0.0]
            });
            let is_inside = |row: i32, column: i32| {
                row.max(column) <= reach && (row - flip).abs() + (column - flip).abs() <= reach
            };
            let want: Vec<i32> = (0..side * side)
                .map(|i| if is_inside(i / side, i % side) { 0 } else { copies })
                .collect();
            assert_eq!(
                face_model(
                    stream,
                    &vec![corner; copies as usize],
                    &vec![1; copies as usize],
                    side as usize
                )?,
                want
            );
        }
    }
    assert_eq!(face_model(stream, &[], &[], 1)?, [0]);
    Ok(())
}
