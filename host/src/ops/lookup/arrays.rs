//! The methods of the pyramid lookup and the row lookup.

use super::launches::{Query, pool, unpool};
use super::settings::Lookup;
use crate::array::{Array, Length, View, ViewMut};
use crate::common::{Result, ensure_shape};
use crate::runtime::Stream;
use inbounds_kernels::Float;

/// Two feature maps, ready for any number of lookups. [`Stream::feature_pyramid`] makes one.
#[derive(Debug)]
pub struct FeaturePyramid<T: Float> {
    a: Array<T, 3>,
    b: Array<T, 3>,
    shapes: [[usize; 4]; 2],
    lookup: Lookup,
}

/// Where [`Stream::lookup_backward_into`] writes. A gradient with no array is not computed.
#[derive(Debug)]
pub struct LookupGradients<'a, T: Float> {
    /// That of the first feature map.
    pub a: Option<ViewMut<'a, T, 4>>,
    /// That of the second.
    pub b: Option<ViewMut<'a, T, 4>>,
    /// That of the coordinates.
    pub coords: Option<ViewMut<'a, T::Wide, 4>>,
}

impl Lookup {
    /// That of the result, for maps of shape `a` and `b`.
    pub(super) fn output_shape(&self, a: [usize; 4], b: [usize; 4]) -> Result<[usize; 4]> {
        let height = if self.is_rows { a[2] } else { b[2] };
        ensure_shape(("b", b), ("a partner of `a`", [a[0], a[1], height, b[3]]))?;
        self.one_level().ensure_pools("a", &a)?;
        self.ensure_pools("b", &b)?;
        Ok([a[0], self.channels(), a[2], a[3]])
    }
}

impl<T: Float> FeaturePyramid<T> {
    /// That of a lookup's result.
    pub fn output_shape(&self) -> [usize; 4] {
        let [batch, _, height, width] = self.shapes[0];
        [batch, self.lookup.channels(), height, width]
    }

    fn query<'a>(
        &'a self,
        stream: &'a Stream,
        coords: View<'a, T::Wide, 4>,
    ) -> Result<Query<'a, T>> {
        let [[batch, channels, height, width], [.., rows, columns]] = self.shapes;
        ensure_shape(
            ("coords", coords.shape()),
            ("a coordinate for each pixel", [batch, self.lookup.axes(), height, width]),
        )?;
        Ok(Query::new(
            stream,
            &self.lookup,
            [self.a.view(), self.b.view()],
            coords,
            [channels, rows, columns],
        ))
    }
}

impl Stream {
    /// Prepares `a` and `b`, of shape `[N, C, H, W]`, for [`lookup`](Self::lookup). It copies both. `b` may have
    /// another width, and for [`Lookup::pyramid`] another height.
    ///
    /// `T` is `f32`, `f64`, `f16` or `bf16`. `T::Wide` is `f64` for `f64`, and `f32` for the others.
    pub fn feature_pyramid<'a, T: Float>(
        &self,
        a: impl Into<View<'a, T, 4>>,
        b: impl Into<View<'a, T, 4>>,
        lookup: &Lookup,
    ) -> Result<FeaturePyramid<T>> {
        let (a, b) = (a.into(), b.into());
        lookup.output_shape(a.shape(), b.shape())?;
        let pooled = |name, map: View<T, 4>, lookup: &Lookup| -> Result<Array<T, 3>> {
            self.queue.ensure_reaches(name, map.buffer)?;
            let shape = lookup.pyramid_shape(map.shape().map(Length::from).each_ref());
            let mut cells = self.unwritten(shape.map(|len| len.size().unwrap_or(usize::MAX)))?;
            pool(self, lookup, map, cells.view_mut())?;
            Ok(cells)
        };
        let shapes = [a.shape(), b.shape()];
        Ok(FeaturePyramid {
            a: pooled("a", a, &lookup.one_level())?,
            b: pooled("b", b, lookup)?,
            shapes,
            lookup: *lookup,
        })
    }

    /// The samples around `coords`, which [`Lookup`] describes. A coordinate that is NaN gives its pixel NaN.
    pub fn lookup<'a, T: Float>(
        &self,
        features: &FeaturePyramid<T>,
        coords: impl Into<View<'a, T::Wide, 4>>,
    ) -> Result<Array<T::Wide, 4>> {
        let query = features.query(self, coords.into())?;
        let mut out = self.zeros(features.output_shape())?;
        query.forward(out.view_mut())?;
        Ok(out)
    }

    /// [`lookup`](Self::lookup) into a given array.
    pub fn lookup_into<'a, T: Float>(
        &self,
        features: &FeaturePyramid<T>,
        coords: impl Into<View<'a, T::Wide, 4>>,
        out: impl Into<ViewMut<'a, T::Wide, 4>>,
    ) -> Result<()> {
        let out = out.into();
        ensure_shape(("out", out.shape()), ("the result", features.output_shape()))?;
        features.query(self, coords.into())?.forward(out)
    }

    /// The gradients of one [`lookup`](Self::lookup), given `upstream`, the gradient of its result.
    pub fn lookup_backward_into<'a, T: Float>(
        &self,
        features: &FeaturePyramid<T>,
        coords: impl Into<View<'a, T::Wide, 4>>,
        upstream: impl Into<View<'a, T::Wide, 4>>,
        gradients: LookupGradients<'a, T>,
    ) -> Result<()> {
        let (query, upstream) = (features.query(self, coords.into())?, upstream.into());
        let (LookupGradients { a, b, coords }, lookup) = (gradients, &features.lookup);
        ensure_shape(("upstream", upstream.shape()), ("the result", features.output_shape()))?;
        for (name, given, wanted) in [
            ("gradients.a", a.as_ref().map(ViewMut::shape), features.shapes[0]),
            ("gradients.b", b.as_ref().map(ViewMut::shape), features.shapes[1]),
            ("gradients.coords", coords.as_ref().map(ViewMut::shape), query.coords.shape()),
        ] {
            ensure_shape((name, given.unwrap_or(wanted)), ("its array", wanted))?;
        }
        if let Some(gradient) = a {
            let mut cells = self.zeros(features.a.shape())?;
            query.add_gradient_of_a(upstream, cells.view_mut())?;
            unpool(self, &lookup.one_level(), cells.view(), gradient)?;
        }
        if let Some(gradient) = b {
            let mut cells = self.zeros(features.b.shape())?;
            query.add_gradient_of_pyramid(upstream, cells.view_mut(), lookup.is_deterministic)?;
            unpool(self, lookup, cells.view(), gradient)?;
        }
        coords.map_or(Ok(()), |gradient| query.gradient_of_coords(upstream, gradient))
    }
}
