//! The correlation layer of optical-flow and stereo networks.

mod layer;
mod plan;

pub use layer::CostVolume;

use crate::error::ensure_shape;
use crate::{Array, Result, Stream, View, ViewMut};
use inbounds_kernels::ops::cost_volume::{backward, forward, general};
use plan::{CostVolumePlan, Pass, Variant};

/// Launches the planned one of a pass's three kernels on its three arrays.
macro_rules! launch_planned {
    ($stream:expr, $plan:expr, ($($array:expr),*), $general:path, $scalars:path, $quads:path) => {{
        let CostVolumePlan { layer, variant, blocks } = $plan;
        match variant {
            Variant::General => $stream.launch($general, blocks, ($($array,)* layer)),
            Variant::Scalars(tiling) => $stream.launch($scalars, blocks, ($($array,)* layer, tiling)),
            Variant::Quads(tiling) => $stream.launch($quads, blocks, ($($array,)* layer, tiling)),
        }
    }};
}

impl Stream {
    /// Compares each pixel of `a` with a window of pixels of `b`. Both have shape `[N, C, H, W]`.
    /// [`CostVolume`] gives the formula and the result's shape.
    pub fn cost_volume<'a>(
        &self,
        a: impl Into<View<'a, f32, 4>>,
        b: impl Into<View<'a, f32, 4>>,
        layer: &CostVolume,
    ) -> Result<Array<f32, 5>> {
        let (a, b) = (a.into(), b.into());
        let mut volume = self.unwritten(self.volume_shape(a, b, layer)?)?;
        self.cost_volume_into(a, b, layer, &mut volume)?;
        Ok(volume)
    }

    /// [`cost_volume`](Self::cost_volume) into a given array.
    pub fn cost_volume_into<'a>(
        &self,
        a: impl Into<View<'a, f32, 4>>,
        b: impl Into<View<'a, f32, 4>>,
        layer: &CostVolume,
        volume: impl Into<ViewMut<'a, f32, 5>>,
    ) -> Result<()> {
        let (a, b, volume) = (a.into(), b.into(), volume.into());
        ensure_shape(("volume", volume.shape()), ("the result", self.volume_shape(a, b, layer)?))?;
        let has_aligned_quads = a.layout.has_aligned_quads()
            && b.layout.has_aligned_quads()
            && volume.view.layout.has_aligned_quads();
        launch_planned!(
            self,
            CostVolumePlan::new(Pass::Forward, a.shape(), layer, has_aligned_quads)?,
            (a, b, volume),
            general::cost_volume_general,
            forward::cost_volume_scalars,
            forward::cost_volume_quads
        )
    }

    /// The gradients of `a` and `b`, given `upstream`, the gradient of their
    /// [`cost_volume`](Self::cost_volume). They repeat bit for bit.
    pub fn cost_volume_backward<'a>(
        &self,
        a: impl Into<View<'a, f32, 4>>,
        b: impl Into<View<'a, f32, 4>>,
        upstream: impl Into<View<'a, f32, 5>>,
        layer: &CostVolume,
    ) -> Result<(Array<f32, 4>, Array<f32, 4>)> {
        let (a, b) = (a.into(), b.into());
        self.volume_shape(a, b, layer)?;
        let (mut of_a, mut of_b) = (self.unwritten(a.shape())?, self.unwritten(a.shape())?);
        self.cost_volume_backward_into(
            a,
            b,
            upstream.into(),
            layer,
            Some(of_a.view_mut()),
            Some(of_b.view_mut()),
        )?;
        Ok((of_a, of_b))
    }

    /// [`cost_volume_backward`](Self::cost_volume_backward) into given arrays. A gradient with no
    /// array is not computed.
    pub fn cost_volume_backward_into<'a>(
        &self,
        a: impl Into<View<'a, f32, 4>>,
        b: impl Into<View<'a, f32, 4>>,
        upstream: impl Into<View<'a, f32, 5>>,
        layer: &CostVolume,
        gradient_a: Option<ViewMut<'a, f32, 4>>,
        gradient_b: Option<ViewMut<'a, f32, 4>>,
    ) -> Result<()> {
        let (a, b, upstream) = (a.into(), b.into(), upstream.into());
        ensure_shape(
            ("upstream", upstream.shape()),
            ("the volume", self.volume_shape(a, b, layer)?),
        )?;
        // Both are planned first, so that a bad second argument leaves the first unwritten.
        let plan = |name, partner: View<f32, 4>, gradient: ViewMut<'a, f32, 4>| {
            ensure_shape((name, gradient.shape()), ("`a`", a.shape()))?;
            self.queue.ensure_reaches(name, gradient.view.buffer)?;
            let has_aligned_quads = upstream.layout.has_aligned_quads()
                && partner.layout.has_aligned_quads()
                && gradient.view.layout.has_aligned_quads();
            CostVolumePlan::new(Pass::Backward, a.shape(), layer, has_aligned_quads)
                .map(|plan| (plan, gradient))
        };
        let for_a = gradient_a.map(|gradient| plan("gradient_a", b, gradient)).transpose()?;
        let for_b = gradient_b.map(|gradient| plan("gradient_b", a, gradient)).transpose()?;
        if let Some((plan, gradient)) = for_a {
            launch_planned!(
                self,
                plan,
                (upstream, b, gradient),
                general::cost_volume_gradient_a_general,
                backward::cost_volume_gradient_a_scalars,
                backward::cost_volume_gradient_a_quads
            )?;
        }
        if let Some((plan, gradient)) = for_b {
            launch_planned!(
                self,
                plan,
                (upstream, a, gradient),
                general::cost_volume_gradient_b_general,
                backward::cost_volume_gradient_b_scalars,
                backward::cost_volume_gradient_b_quads
            )?;
        }
        Ok(())
    }

    fn volume_shape(
        &self,
        a: View<f32, 4>,
        b: View<f32, 4>,
        layer: &CostVolume,
    ) -> Result<[usize; 5]> {
        ensure_shape(("b", b.shape()), ("`a`", a.shape()))?;
        self.queue.ensure_reaches("a", a.buffer)?;
        self.queue.ensure_reaches("b", b.buffer)?;
        layer.output_shape(a.shape())
    }
}
