//! The lookups and their gradients, as other frameworks call them.
//!
//! Pooling is an operation of its own, so that many lookups share a pyramid and its gradient. A lookup learns
//! each map's shape from its outline, an empty array of shape (0, N, C, H, W): a trace would fix plain numbers.
//!
//! An operation for a gradient takes the upstream one after the lookup's inputs, and `of` names one of those.
//! With `is_added`, that of the features or the volume is added to the output, which is a framework's own array.

use super::launches::{Query, pool, unpool};
use super::settings::Lookup;
use crate::array::Length;
use crate::common::{Error, Result};
use crate::foreign::{
    Arrays, Call, Declaration, Dtype, Job, Operation, Parameters, Spec, for_dtype,
};
use crate::runtime::scratch_bytes;
use inbounds_kernels::{Float, bf16, f16};

macro_rules! declarations {
    ($($name:literal $inputs:tt $parse:expr;)*) => {
        &[$(Declaration { name: $name, inputs: &$inputs, required: $inputs.len(), parse: $parse }),*]
    };
}

pub const ALL: &[Declaration] = declarations! {
    "pyramid" ["features"] |given| Ok(Box::new(Pool(settings(given, 0, given.flag("is_rows")?)?)));
    "pyramid_gradient" ["upstream"] Unpool::parse;
    "lookup" ["cells", "pyramid", "a", "b", "coords"] |given| Features::parse(given, None);
    "lookup_gradient" ["cells", "pyramid", "a", "b", "coords", "upstream"] |given| {
        Features::parse(given, Some(given.choice("of", &[("cells", 0), ("pyramid", 1), ("coords", 4)])?))
    };
    "volume_lookup" ["volume", "disp"] |given| Volume::parse(given, None);
    "volume_lookup_gradient" ["volume", "disp", "upstream"] |given| {
        Volume::parse(given, Some(given.choice("of", &[("volume", 0), ("disp", 1)])?))
    };
};

macro_rules! for_float {
    ($function:ident, $dtype:expr) => {
        for_dtype!($function, $dtype, F16 => f16, Bf16 => bf16, F32 => f32, F64 => f64)
    };
}

fn count(given: &Parameters, name: &'static str) -> Result<usize> {
    let value = given.integer(name)?;
    value
        .try_into()
        .map_err(|_| Error::invalid(name, format!("is {value}, but must not be negative")))
}

fn settings(given: &Parameters, radius: usize, is_rows: bool) -> Result<Lookup> {
    let lookup =
        if is_rows { Lookup::rows } else { Lookup::pyramid }(count(given, "levels")?, radius);
    lookup.validate().map(|()| lookup)
}

fn float_of(spec: &Spec) -> Result<Dtype> {
    let is_float = |dtype| matches!(dtype, Dtype::F16 | Dtype::Bf16 | Dtype::F32 | Dtype::F64);
    spec.dtype_that(is_float, "must be one of float16, bfloat16, float32, float64")
}

/// The dtype of coordinates, results and sums.
fn wide(dtype: Dtype) -> Dtype {
    if dtype == Dtype::F64 { dtype } else { Dtype::F32 }
}

fn axes_of<'a, const N: usize>(spec: &'a Spec, names: &str) -> Result<[&'a Length; N]> {
    let axes = <&[Length; N]>::try_from(&spec.shape[..]);
    Ok(axes.map_err(|_| spec.wrong_shape(format_args!("but must be {names}")))?.each_ref())
}

/// Applies `check` unless a length is symbolic. A negative one is past every limit.
fn if_known(shape: &[&Length], check: impl FnOnce(&[usize]) -> Result<()>) -> Result<()> {
    let sizes = shape.iter().map(|len| Some(len.known()?.try_into().unwrap_or(usize::MAX)));
    sizes.collect::<Option<Vec<_>>>().map_or(Ok(()), |sizes| check(&sizes))
}

/// The lookup's `result`, or with `of` the gradient of that input, in `dtype` unless it is the coordinates.
fn result_or_gradient(
    inputs: &[Spec],
    result: Spec,
    of: Option<usize>,
    dtype: Dtype,
) -> Result<Vec<Spec>> {
    let is_wide = |spec: &&Spec| spec.dtype == result.dtype;
    let (coords, last) = (inputs.len() - 1 - usize::from(of.is_some()), &inputs[inputs.len() - 1]);
    if let Some(other) = inputs[coords..].iter().find(|spec| !is_wide(spec)) {
        return Err(other.wrong_dtype(&format!("must be {}", result.label)));
    }
    let Some(of) = of else { return Ok(vec![result]) };
    last.ensure_shape("the result", &result.shape)?;
    Ok(vec![Spec::new(
        "gradient",
        if of == coords { wide(dtype) } else { dtype },
        inputs[of].shape.clone(),
    )])
}

/// The gradient of the coordinates takes one more result.
fn with_slopes<'a>(job: Job<'a>, arrays: Arrays, is_needed: bool) -> Job<'a> {
    let upstream = arrays.inputs[arrays.inputs.len() - 1].spec();
    let bytes = upstream.elements() as usize * upstream.dtype.map_or(0, Dtype::bytes);
    job.with_scratch(scratch_bytes(is_needed.then_some(bytes)))
}

struct Pool(Lookup);

impl Operation for Pool {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (dtype, shape) = (float_of(&inputs[0])?, axes_of(&inputs[0], "(N, C, H, W)")?);
        if_known(&shape, |shape| self.0.ensure_pools("features", shape))?;
        Ok(vec![Spec::new("pyramid", dtype, self.0.pyramid_shape(shape).into())])
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        fn run<T: Float>(lookup: &Lookup, Call { stream, inputs, outputs }: &Call) -> Result<()> {
            pool::<T>(stream, lookup, inputs[0].view(), outputs[0].view_mut())
        }
        let run = for_float!(run, arrays.inputs[0].dtype);
        Ok(arrays.job(move |call| run(&self.0, call)))
    }
}

/// It gives a map of these channels, height and width.
struct Unpool(Lookup, [Length; 3]);

impl Unpool {
    fn parse(given: &Parameters) -> Result<Box<dyn Operation>> {
        let sizes = [given.length("channels")?, given.length("height")?, given.length("width")?];
        Ok(Box::new(Self(settings(given, 0, given.flag("is_rows")?)?, sizes)))
    }
}

impl Operation for Unpool {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (upstream, [channels, height, width]) = (&inputs[0], &self.1);
        let shape = [axes_of::<3>(upstream, "a pyramid")?[0], channels, height, width];
        if_known(&shape, |shape| self.0.ensure_pools("gradient", shape))?;
        upstream.ensure_shape("the pyramid", &self.0.pyramid_shape(shape))?;
        let dtype =
            upstream.dtype_that(|dtype| dtype == wide(dtype), "must be float32 or float64")?;
        Ok(vec![Spec::new("gradient", dtype, shape.map(Length::clone).into())])
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        fn run<T: Float>(lookup: &Lookup, Call { stream, inputs, outputs }: &Call) -> Result<()> {
            unpool::<T>(stream, lookup, inputs[0].view(), outputs[0].view_mut())
        }
        let run = for_dtype!(run, arrays.inputs[0].dtype, F32 => f32, F64 => f64);
        Ok(arrays.job(move |call| run(&self.0, call)))
    }
}

/// The pyramid lookup or the row lookup.
struct Features {
    lookup: Lookup,
    of: Option<usize>,
    is_added: bool,
}

impl Features {
    fn parse(given: &Parameters, of: Option<usize>) -> Result<Box<dyn Operation>> {
        let lookup = settings(given, count(given, "radius")?, given.flag("is_rows")?)?;
        let lookup = lookup.deterministic(of.is_some() && given.flag("is_deterministic")?);
        let lookup = if given.flag("is_scaled")? { lookup } else { lookup.scale(1.0) };
        Ok(Box::new(Self { lookup, of, is_added: given.has("is_added") }))
    }
}

/// The map that has this outline.
fn map_of(outline: &Spec) -> Spec {
    Spec { shape: outline.shape.iter().skip(1).cloned().collect(), ..outline.clone() }
}

impl Operation for Features {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let ([cells, pyramid, a, b, coords, ..], lookup) = (inputs, &self.lookup) else {
            unreachable!()
        };
        let (dtype, [a, b]) = (float_of(cells)?, [a, b].map(map_of));
        b.ensure_dtype_of(&a)?;
        [pyramid, &a].into_iter().try_for_each(|other| other.ensure_dtype_of(cells))?;
        let of_a @ [batch, channels, height, width] = axes_of::<4>(&a, "(N, C, H, W)")?;
        let of_b @ [.., rows, columns] = axes_of::<4>(&b, "(N, C, H, W)")?;
        let rows = if lookup.is_rows { height } else { rows };
        b.ensure_shape("a partner of `a`", &[batch, channels, rows, columns].map(Length::clone))?;
        for (pooled, name, shape, lookup) in
            [(cells, "a", of_a, &lookup.one_level()), (pyramid, "b", of_b, lookup)]
        {
            if_known(&shape, |shape| lookup.ensure_pools(name, shape))?;
            pooled.ensure_shape("the pyramid of its map", &lookup.pyramid_shape(shape))?;
        }
        let image =
            |channels: usize| vec![batch.clone(), channels.into(), height.clone(), width.clone()];
        coords.ensure_shape("a coordinate for each pixel", &image(lookup.axes()))?;
        let result = Spec::new("out", wide(dtype), image(lookup.channels()));
        result_or_gradient(inputs, result, self.of, wide(dtype))
    }

    fn products(&self, inputs: &[Spec], _: &[Spec]) -> f64 {
        inputs[0].elements() * self.lookup.channels() as f64
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        fn run<T: Float>(own: &Features, Call { stream, inputs, outputs }: &Call) -> Result<()> {
            let [.., channels, rows, columns] = inputs[3].view::<T, 5>().shape();
            let (features, of_b) =
                ([inputs[0].view(), inputs[1].view()], [channels, rows, columns]);
            let query = Query::<T>::new(stream, &own.lookup, features, inputs[4].view(), of_b);
            let Some(of) = own.of else { return query.forward(outputs[0].view_mut()) };
            let (upstream, gradient) = (inputs[5].view(), &outputs[0]);
            if of < 2 && !own.is_added {
                let (buffer, place) = gradient.parts::<T::Wide>();
                stream.zero_row_major::<T::Wide>(buffer, place)?;
            }
            match of {
                0 => query.add_gradient_of_a(upstream, gradient.view_mut()),
                1 => query.add_gradient_of_pyramid(
                    upstream,
                    gradient.view_mut(),
                    own.lookup.is_deterministic,
                ),
                _ => query.gradient_of_coords(upstream, gradient.view_mut()),
            }
        }
        let run = for_float!(run, arrays.inputs[0].dtype);
        Ok(with_slopes(arrays.job(move |call| run(self, call)), arrays, self.of == Some(4)))
    }
}

struct Volume {
    lookup: Lookup,
    of: Option<usize>,
    is_added: bool,
}

impl Volume {
    fn parse(given: &Parameters, of: Option<usize>) -> Result<Box<dyn Operation>> {
        Ok(Box::new(Self {
            lookup: settings(given, count(given, "radius")?, true)?,
            of,
            is_added: given.has("is_added"),
        }))
    }
}

impl Operation for Volume {
    fn outputs(&self, inputs: &[Spec]) -> Result<Vec<Spec>> {
        let (dtype, shape) = (float_of(&inputs[0])?, axes_of(&inputs[0], "(N, G, D, H, W)")?);
        if_known(&shape, |shape| self.lookup.ensure_takes_volume(shape))?;
        let [batch, groups, _, height, width] = shape.map(Length::clone);
        let image = |channels| vec![batch.clone(), channels, height.clone(), width.clone()];
        inputs[1].ensure_shape("one disparity for each pixel", &image(1.into()))?;
        let result = Spec::new("out", wide(dtype), image(groups * self.lookup.channels()));
        result_or_gradient(inputs, result, self.of, dtype)
    }

    fn plan<'a>(&'a self, arrays: Arrays<'a>) -> Result<Job<'a>> {
        fn run<T: Float>(own: &Volume, Call { stream, inputs, outputs }: &Call) -> Result<()> {
            let (volume, disp, Lookup { levels, radius, .. }) =
                (inputs[0].view::<T, 5>(), inputs[1].view(), own.lookup);
            let (out, upstream) = (&outputs[0], || inputs[2].view());
            match own.of {
                None => stream.volume_lookup_into(volume, disp, levels, radius, out.view_mut()),
                Some(0) => stream.spread_over_volume::<T>(
                    upstream(),
                    disp,
                    out.view_mut(),
                    &own.lookup,
                    own.is_added,
                ),
                _ => stream.volume_lookup_backward_into(
                    volume,
                    disp,
                    upstream(),
                    (levels, radius),
                    None,
                    Some(out.view_mut()),
                ),
            }
        }
        let run = for_float!(run, arrays.inputs[0].dtype);
        Ok(with_slopes(arrays.job(move |call| run(self, call)), arrays, self.of == Some(1)))
    }
}
