//! The example kernels against their formulas, in awkward shapes and layouts.

use crate::support::{Number, Placement, assert_close, assert_close_as, random};
use anyhow::Result;
use examples::{fast, matmul::matmul, matmul_half::matmul_half, reference, rows, softplus, splat};
use fastrand::Rng;
use inbounds::{Stream, View, ViewMut, bf16, f16};

register!(All:
    softplus_of_every_type,
    kernels_of_rows,
    splat_clips_what_leaves_the_image,
    matrix_products_of_any_shape,
);

fn softplus_of_every_type(stream: &Stream) -> Result<()> {
    fn check<T: Number + inbounds_kernels::Float>(stream: &Stream) -> Result<()> {
        let values: Vec<_> = (-999..999).map(|i| T::nearest(i as f32 / 7.0)).collect();
        let (x, mut y) = (stream.upload([values.len()], &values)?, stream.zeros([values.len()])?);
        stream.launch(softplus::softplus::<T>, 3, (&x, &mut y))?;
        let want: Vec<_> = values.iter().map(|&x| reference::softplus(x.into())).collect();
        assert_close_as(&stream.download(&y)?, &want, 8, size_of::<T>());
        Ok(())
    }
    [check::<f16>, check::<bf16>, check::<f32>, check::<f64>]
        .iter()
        .try_for_each(|check| check(stream))
}

fn kernels_of_rows(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for width in [1, 7, 1024, 2501, 4096, 9001] {
        let (shape, [values, weight, bias]) =
            ([2, width], [2 * width, width, width].map(|len| random(rng, len)));
        let x = Placement::random(rng, shape).upload(stream, &values)?;
        let mut y = Placement::random(rng, shape).upload(stream, &values)?;
        let want = |formula: &dyn Fn(&[f32]) -> Vec<f64>| -> Vec<_> {
            values.chunks(width).flat_map(formula).collect()
        };
        let shares: Vec<_> = want(&reference::softmax).iter().map(|y| y * width as f64).collect();
        let check = |y: Vec<f32>| {
            let scaled: Vec<_> = y.iter().map(|y| y * width as f32).collect();
            assert_close(&scaled, &shares, 8, ("softmax", width));
        };
        stream.launch(rows::softmax, 2, (x.view(), y.view_mut()))?;
        check(y.download(stream)?);
        let mut other = Placement::random(rng, shape).upload(stream, &[])?;
        stream.launch(fast::fast_softmax, 2, (x.view(), other.view_mut()))?;
        check(other.download(stream)?);
        let mut flat = stream.zeros([values.len()])?;
        stream.launch(
            fast::fast_softplus,
            3,
            (&stream.upload([values.len()], &values)?, &mut flat),
        )?;
        let smooth: Vec<_> = values.iter().map(|&x| f64::from(x).exp().ln_1p()).collect();
        assert_close(&stream.download(&flat)?, &smooth, 4, ("softplus", width));
        stream.launch(rows::prefix_sum, 2, (x.view(), y.view_mut()))?;
        assert_close(
            &y.download(stream)?,
            &want(&reference::prefix_sum),
            width,
            ("prefix sum", width),
        );
        let (scales, shifts) = (stream.upload([width], &weight)?, stream.upload([width], &bias)?);
        stream.launch(rows::layer_norm, 2, (x.view(), &scales, &shifts, 1e-5, y.view_mut()))?;
        let normal = want(&|row| reference::layer_norm(row, &weight, &bias, 1e-5));
        assert_close(&y.download(stream)?, &normal, 8, ("layer norm", width));
    }
    Ok(())
}

fn splat_clips_what_leaves_the_image(stream: &Stream) -> Result<()> {
    let (rng, [channels, height, width]) = (&mut Rng::with_seed(1), [3, 17, 23]);
    let values = random(rng, channels * height * width);
    let mut moves: Vec<_> = random(rng, 2 * height * width).iter().map(|x| 5.0 * x).collect();
    moves[..3].copy_from_slice(&[f32::NAN, f32::INFINITY, -1e30]);
    let (image, flow) = (
        stream.upload([channels, height, width], &values)?,
        stream.upload([2, height, width], &moves)?,
    );
    let mut sums = stream.zeros(image.shape())?;
    stream.launch(splat::splat, 2, (&image, &flow, &mut sums))?;
    let want: Vec<_> = values
        .chunks(height * width)
        .flat_map(|plane| reference::splat(plane, &moves, width))
        .collect();
    assert_close(&stream.download(&sums)?, &want, 8, "splat");
    Ok(())
}

type Factors<'a, T> = (View<'a, T, 2>, View<'a, T, 2>, ViewMut<'a, T, 2>);

fn matrix_products_of_any_shape(stream: &Stream) -> Result<()> {
    fn check<T: Number>(
        stream: &Stream,
        launch: impl Fn(usize, Factors<T>) -> inbounds::Result<()>,
    ) -> Result<()> {
        let rng = &mut Rng::with_seed(1);
        for ([height, terms, width], is_dense) in
            [([130, 136, 40], true), ([9, 37, 131], false), ([5, 0, 8], true), ([3, 8, 8], true)]
        {
            let mut matrix = |shape: [usize; 2]| -> Result<_> {
                let values: Vec<_> =
                    random(rng, shape[0] * shape[1]).into_iter().map(T::nearest).collect();
                let place = if is_dense {
                    Placement::dense(shape, 0)
                } else {
                    Placement::random(rng, shape)
                };
                Ok((place.upload_as(stream, &values)?, values))
            };
            let (a, b, mut c) =
                (matrix([height, terms])?, matrix([terms, width])?, matrix([height, width])?);
            launch(
                height.div_ceil(128) * width.div_ceil(128),
                (a.0.view(), b.0.view(), c.0.view_mut()),
            )?;
            let row = |i: usize| reference::row_product(&a.1[i * terms..][..terms], &b.1, width);
            assert_close_as(
                &c.0.download(stream)?,
                &(0..height).flat_map(row).collect::<Vec<_>>(),
                terms,
                [height, terms, width],
            );
        }
        Ok(())
    }
    check(stream, |blocks, factors| stream.launch(matmul, blocks, factors))?;
    check(stream, |blocks, factors| stream.launch(matmul_half::<f16>, blocks, factors))?;
    check(stream, |blocks, factors| stream.launch(matmul_half::<bf16>, blocks, factors))
}
