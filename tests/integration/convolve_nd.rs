//! Filtering along several axes, against the formula.

use crate::filtering::{Value, any_len, assert_agrees, random_boundary, source_of, spoil, values};
use crate::support::{Placement, assert_fails, seeds};
use anyhow::Result;
use fastrand::Rng;
use inbounds::{Boundary, Complex, Convolution1d, ConvolutionNd, Device, Method, Mode, Stream};
use std::array::from_fn;

register!(All: small_filters_on_images, any_ranks_and_sizes, filters_in_several_chunks, channels_and_batches);
register!(All: one_nan_reaches_only_its_window, a_huge_sample_spoils_no_other_output, misfits_are_refused);
register!(All: a_nan_beside_gaps_changes_no_other_bits, batches_of_tiny_images);
register!(CpuAndGpu: images_of_several_patches, tiles_give_the_bits_of_single_rows, more_axes_than_a_launch_has);

type Exact = Complex<f64>;

/// The indices of a shape in row-major order.
fn index_of<const N: usize>(mut flat: usize, shape: [usize; N]) -> [usize; N] {
    let mut index = [0; N];
    for axis in (0..N).rev() {
        (index[axis], flat) = (flat % shape[axis], flat / shape[axis]);
    }
    index
}

#[derive(Debug)]
struct Case<T, const N: usize> {
    shapes: [[usize; N]; 2],
    is_convolution: bool,
    mode: Mode,
    boundary: Option<Boundary<T>>,
    origin: [isize; N],
    method: Method,
}

impl<T: Value + inbounds::FloatSample, const N: usize> Case<T, N> {
    fn random(rng: &mut Rng, shapes: [[usize; N]; 2], method: Method) -> Self {
        let lags = Mode::Lags { first: rng.i64(-4..4), count: rng.usize(1..6) };
        let mode = [Mode::Full, Mode::Same, Mode::Same, Mode::Valid, lags][rng.usize(..5)];
        let boundary = rng.bool().then(|| random_boundary(rng));
        let origin = shapes[1].map(|taps| match boundary {
            Some(_) => rng.usize(..taps) as isize - taps as isize / 2,
            None => 0,
        });
        Self { shapes, is_convolution: rng.bool(), mode, boundary, origin, method }
    }

    /// The first lag and the outputs on an axis.
    fn lags(&self, axis: usize) -> (i64, usize) {
        let [samples, taps] = self.shapes.map(|shape| shape[axis]);
        let centre = taps as i64 / 2 + self.origin[axis] as i64;
        match self.boundary {
            Some(_) => (if self.is_convolution { centre } else { -centre }, samples),
            None => (
                self.mode.first_lag(self.is_convolution, samples, taps),
                self.mode.output_len(samples, taps).unwrap(),
            ),
        }
    }

    fn formula(&self, [signal, filter]: [&[T]; 2], output: [usize; N]) -> Exact {
        let lags: [i64; N] = from_fn(|axis| self.lags(axis).0 + output[axis] as i64);
        let terms = filter.iter().enumerate().filter_map(|(flat, tap)| {
            let (index, tap) = (index_of(flat, self.shapes[1]), tap.exact());
            let place = (0..N).try_fold(0, |place, axis| {
                let (len, step) = (self.shapes[0][axis], index[axis] as i64);
                let at = if self.is_convolution { lags[axis] - step } else { lags[axis] + step };
                Some(place * len + source_of(self.boundary, at, len)?)
            });
            let sample = match (place, self.boundary) {
                (_, Some(_))
                    if [tap.re, tap.im].iter().all(|part| *part == 0.0 || part.is_nan()) =>
                {
                    return None;
                }
                (Some(place), _) => signal[place],
                (None, Some(Boundary::Constant(value))) => value,
                (None, _) => return None,
            };
            Some(sample.exact() * if self.is_convolution { tap } else { tap.conj() })
        });
        terms.sum()
    }

    fn run(&self, stream: &Stream, places: [Placement<N>; 3], inputs: [&[T]; 2]) -> Result<Vec<T>> {
        let (x, h) =
            (places[0].upload_as(stream, inputs[0])?, places[1].upload_as(stream, inputs[1])?);
        let mut y = places[2].upload_as::<T>(stream, &[])?;
        let how = self.boundary.map_or(self.mode.into(), ConvolutionNd::from);
        let how = how.origin(self.origin).method(self.method);
        match self.is_convolution {
            true => stream.convolve_nd_into(x.view(), h.view(), how, y.view_mut())?,
            false => stream.correlate_nd_into(x.view(), h.view(), how, y.view_mut())?,
        }
        y.download(stream)
    }

    fn check(
        &self,
        stream: &Stream,
        rng: &mut Rng,
        place: impl Fn(&mut Rng, [usize; N]) -> Placement<N>,
    ) -> Result<()> {
        let [signal, filter] = self.shapes.map(|shape| {
            let mut own = values::<T>(rng, shape.iter().product());
            if rng.u8(..3) == 0 {
                spoil(rng, &mut own);
            }
            own
        });
        let shape: [usize; N] = from_fn(|axis| self.lags(axis).1);
        let places =
            [place(rng, self.shapes[0]), Placement::random(rng, self.shapes[1]), place(rng, shape)];
        let got = self.run(stream, places, [&signal, &filter])?;
        if self.method == Method::Direct && stream.device() != Device::cpu() {
            let on_cpu = self.run(&Device::cpu().stream()?, places, [&signal, &filter])?;
            for (flat, (&own, other)) in got.iter().zip(on_cpu).enumerate() {
                assert_agrees(own, (other.exact(), 0.0), ("beside the CPU", flat, self));
            }
        }
        let terms = filter.len().min(signal.len().max(64)) as f64;
        assert!(!got.contains(&T::poison()), "an output was not written for {self:?}");
        let probes = (200_000 / filter.len()).max(50);
        for probe in 0..got.len().min(probes) {
            let flat = if got.len() <= probes { probe } else { rng.usize(..got.len()) };
            let want = self.formula([&signal, &filter], index_of(flat, shape));
            let tolerance = T::ROUNDINGS[0] * (4.0 * filter.len() as f64 + 40.0 * terms.sqrt());
            assert_agrees(got[flat], (want, tolerance), (index_of(flat, shape), self));
        }
        Ok(())
    }
}

macro_rules! for_each_type {
    ($check:ident($($argument:expr),*)) => {
        [$check::<f32>, $check::<f64>, $check::<Complex<f32>>, $check::<Complex<f64>>]
            .iter()
            .try_for_each(|check| check($($argument),*))
    };
}

fn small_filters_on_images(stream: &Stream) -> Result<()> {
    fn check<T: Value + inbounds::FloatSample>(stream: &Stream) -> Result<()> {
        seeds(stream, 60).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let shapes =
                [[0; 2].map(|_| any_len(rng, 160, 2)), [0; 2].map(|_| any_len(rng, 20, 4))];
            Case::<T, 2>::random(rng, shapes, Method::Direct).check(stream, rng, Placement::random)
        })
    }
    check::<f32>(stream).and_then(|()| check::<f64>(stream))
}

fn any_ranks_and_sizes(stream: &Stream) -> Result<()> {
    fn of_rank<T: Value + inbounds::FloatSample, const N: usize>(
        stream: &Stream,
        most: usize,
    ) -> Result<()> {
        seeds(stream, 20).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed + 100 * N as u64);
            let shapes = [2, 4].map(|halvings| from_fn(|_| any_len(rng, most, halvings)));
            [Method::Direct, Method::Fft].into_iter().try_for_each(|method| {
                Case::<T, N>::random(rng, shapes, method).check(stream, rng, Placement::random)
            })
        })
    }
    fn check<T: Value + inbounds::FloatSample>(stream: &Stream) -> Result<()> {
        of_rank::<T, 1>(stream, 300)?;
        of_rank::<T, 2>(stream, 40)?;
        of_rank::<T, 4>(stream, 7)
    }
    for_each_type!(check(stream))
}

fn filters_in_several_chunks(stream: &Stream) -> Result<()> {
    fn check<T: Value + inbounds::FloatSample>(stream: &Stream) -> Result<()> {
        seeds(stream, 12).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let taps = [[33, 35], [210, 2], [1, 700], [3, 400]][seed as usize % 4];
            let mut case = Case::<T, 2>::random(rng, [[40, 37], taps], Method::Direct);
            case.boundary = Some(random_boundary(rng));
            case.check(stream, rng, Placement::random)
        })
    }
    check::<f32>(stream).and_then(|()| check::<f64>(stream))
}

fn channels_and_batches(stream: &Stream) -> Result<()> {
    fn check<T: Value + inbounds::FloatSample>(stream: &Stream) -> Result<()> {
        seeds(stream, 50).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let channels = [3, 1, 2, 1, 40][seed as usize % 5];
            let images = [any_len(rng, 40, 5), any_len(rng, 40, 2), any_len(rng, 40, 2), channels];
            let taps = [1, any_len(rng, 9, 3), any_len(rng, 9, 3), 1];
            let method = if seed % 7 == 6 { Method::Fft } else { Method::Direct };
            let mut case = Case::<T, 4>::random(rng, [images, taps], method);
            case.mode = if let Mode::Lags { .. } = case.mode { Mode::Same } else { case.mode };
            case.check(stream, rng, |rng, shape| Placement::dense(shape, rng.usize(..4)))
        })
    }
    check::<f32>(stream).and_then(|()| check::<f64>(stream))
}

fn batches_of_tiny_images(stream: &Stream) -> Result<()> {
    fn check<T: Value + inbounds::FloatSample>(stream: &Stream) -> Result<()> {
        seeds(stream, 30).try_for_each(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let mut shapes: [[usize; 3]; 2] = [4, 3].map(|most| from_fn(|_| rng.usize(1..=most)));
            let batch = rng.usize(..3);
            (shapes[0][batch], shapes[1][batch]) = (rng.usize(40..600), 1);
            Case::<T, 3>::random(rng, shapes, Method::Direct).check(stream, rng, Placement::random)
        })
    }
    for_each_type!(check(stream))
}

fn images_of_several_patches(stream: &Stream) -> Result<()> {
    fn check<T: Value + inbounds::FloatSample>(stream: &Stream) -> Result<()> {
        let all = [
            [[37, 1100, 1], [11, 3, 1]],
            [[20, 401, 3], [3, 4, 1]],
            [[1, 9001, 1], [1, 5, 1]],
            [[3000, 2, 3], [1, 2, 3]],
            [[40, 1, 1300], [2, 1, 1100]],
        ];
        all.into_iter().zip(0..).try_for_each(|(shapes, seed)| {
            let rng = &mut Rng::with_seed(seed);
            let case =
                Case::<T, 3> { mode: Mode::Same, ..Case::random(rng, shapes, Method::Direct) };
            case.check(stream, rng, |_, shape| Placement::dense(shape, 1))
        })
    }
    check::<f32>(stream).and_then(|()| check::<f64>(stream))
}

fn more_axes_than_a_launch_has(stream: &Stream) -> Result<()> {
    [Method::Direct, Method::Fft].into_iter().try_for_each(|method| {
        let rng = &mut Rng::with_seed(7);
        let taps = from_fn(|axis| if axis % 2 == 0 { 2 } else { 1 });
        let mut case = Case::<f32, 12>::random(rng, [[2; 12], taps], method);
        case.mode = Mode::Same;
        case.check(stream, rng, Placement::random)
    })
}

fn one_nan_reaches_only_its_window(stream: &Stream) -> Result<()> {
    let (mut image, filter) = (vec![1.0f32; 70 * 70], stream.upload([31, 31], &[1.0; 961])?);
    image[35 * 70 + 35] = f32::NAN;
    let image = stream.upload([70, 70], &image)?;
    for method in [Method::Auto, Method::Direct, Method::Fft] {
        let result =
            stream.convolve_nd(&image, &filter, ConvolutionNd::from(Mode::Same).method(method))?;
        assert_eq!(stream.download(&result)?.iter().filter(|value| value.is_nan()).count(), 961);
    }
    Ok(())
}

fn a_nan_beside_gaps_changes_no_other_bits(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    let (mut image, mut taps) = (values::<f32>(rng, 48 * 48), values::<f32>(rng, 11 * 3));
    taps[16] = 0.0;
    let filtered = |image: &[f32]| -> Result<Vec<f32>> {
        let (image, filter) = (stream.upload([48, 48], image)?, stream.upload([11, 3], &taps)?);
        let how = ConvolutionNd::from(Boundary::Wrap).method(Method::Direct);
        Ok(stream.download(&stream.convolve_nd(&image, &filter, how)?)?)
    };
    let clean = filtered(&image)?;
    image[20 * 48 + 20] = f32::NAN;
    let changed = filtered(&image)?.into_iter().zip(clean).filter(|(own, clean)| own != clean);
    assert_eq!(changed.count(), 11 * 3 - 1);
    Ok(())
}

fn a_huge_sample_spoils_no_other_output(stream: &Stream) -> Result<()> {
    let (mut image, filter) = (vec![1.0f32; 40 * 40], stream.upload([5, 5], &[0.5; 25])?);
    image[20 * 40 + 20] = 9.97e36;
    let how = ConvolutionNd::from(Boundary::Nearest).method(Method::Fft);
    let result =
        stream.download(&stream.convolve_nd(&stream.upload([40, 40], &image)?, &filter, how)?)?;
    assert_eq!(result.iter().filter(|&&value| value == 0.5 * 9.97e36).count(), 25);
    assert_eq!(result.iter().filter(|&&value| (value - 12.5).abs() < 1e-4).count(), 1600 - 25);
    Ok(())
}

/// Many rows with a boundary go to the tiles, and one row does not.
fn tiles_give_the_bits_of_single_rows(stream: &Stream) -> Result<()> {
    let (rng, shape) = (&mut Rng::with_seed(2), [2100, 2100]);
    let image = stream.upload(shape, &values::<f32>(rng, 2100 * 2100))?;
    for (axis, taps) in [(0, 17), (1, 17), (0, 4), (1, 130)] {
        let filter = stream.upload([taps], &values::<f32>(rng, taps))?;
        let how = Convolution1d::new(Boundary::Mirror).axis(axis);
        let all = stream.download(&stream.convolve1d(&image, &filter, how)?)?;
        let line = stream.convolve1d(image.view().slice(1 - axis, 77..78)?, &filter, how)?;
        let [across, along] = if axis == 0 { [1, 2100] } else { [2100, 1] };
        let own: Vec<_> = (0..2100).map(|i| all[77 * across + i * along]).collect();
        assert_eq!(own, stream.download(&line)?);
    }
    Ok(())
}

fn misfits_are_refused(stream: &Stream) -> Result<()> {
    let (image, empty) = (stream.zeros::<f32, 2>([4, 4])?, stream.zeros([0, 3])?);
    assert_fails(
        stream.convolve_nd(&image, &empty, Mode::Full),
        "`filter` is empty, but needs at least one tap",
    );
    assert_eq!(stream.convolve_nd(&empty, &image, Mode::Same)?.shape(), [0, 3]);
    let shifted = ConvolutionNd::from(Mode::Same).origin([0, 1]);
    assert_fails(
        stream.convolve_nd(&image, &image, shifted),
        "`origin` needs a boundary, as a mode names its own outputs",
    );
    let shifted = ConvolutionNd::from(Boundary::Wrap).origin([0, 2]);
    assert_fails(
        stream.convolve_nd(&image, &image, shifted),
        "`origin` is 2, but with 4 taps must be from -2 to 1",
    );
    assert_fails(
        stream.convolve_nd_into(&image, &image, Mode::Full, &mut stream.zeros([4, 4])?),
        "`output` has shape [4, 4], but the result has shape [7, 7]",
    );
    let many = stream.zeros::<f32, 9>([2; 9])?;
    assert_fails(
        stream.convolve_nd(&many, &many, Mode::Same),
        "a filter along 9 axes is past the limit of 8",
    );
    Ok(())
}
