//! The methods on arrays.

use super::boxed::Boxed;
use super::float::Float;
use super::layer::CostVolume;
use super::passes;
use super::plan::Pass;
use crate::array::{Array, View, ViewMut};
use crate::common::{Result, ensure_shape};
use crate::runtime::Stream;

impl Stream {
    /// Compares each pixel of `a` with a window of pixels of `b`. Both have shape `[N, C, H, W]`.
    /// [`CostVolume`] gives the formula and the result's shape.
    pub fn cost_volume<'a, T: Float>(
        &self,
        a: impl Into<View<'a, T, 4>>,
        b: impl Into<View<'a, T, 4>>,
        layer: &CostVolume,
    ) -> Result<Array<T, 5>> {
        let (a, b) = (a.into(), b.into());
        let mut volume = self.unwritten(self.volume_shape(a, b, layer)?)?;
        self.cost_volume_into(a, b, layer, &mut volume)?;
        Ok(volume)
    }

    /// [`cost_volume`](Self::cost_volume) into a given array.
    pub fn cost_volume_into<'a, T: Float>(
        &self,
        a: impl Into<View<'a, T, 4>>,
        b: impl Into<View<'a, T, 4>>,
        layer: &CostVolume,
        volume: impl Into<ViewMut<'a, T, 5>>,
    ) -> Result<()> {
        let (a, b, volume) = (a.into(), b.into(), volume.into());
        ensure_shape(("volume", volume.shape()), ("the result", self.volume_shape(a, b, layer)?))?;
        self.queue.ensure_reaches("volume", volume.view.buffer)?;
        match Boxed::new::<T>(Pass::Forward, a.shape(), layer) {
            Some(boxed) => T::BOXED_FORWARD(&boxed, self, (a, b, volume)),
            None => passes::forward(self, layer, [a, b], volume),
        }
    }

    /// The gradients of `a` and `b`, given `upstream`, the gradient of their
    /// [`cost_volume`](Self::cost_volume). They repeat bit for bit.
    pub fn cost_volume_backward<'a, T: Float>(
        &self,
        a: impl Into<View<'a, T, 4>>,
        b: impl Into<View<'a, T, 4>>,
        upstream: impl Into<View<'a, T, 5>>,
        layer: &CostVolume,
    ) -> Result<(Array<T, 4>, Array<T, 4>)> {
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
    pub fn cost_volume_backward_into<'a, T: Float>(
        &self,
        a: impl Into<View<'a, T, 4>>,
        b: impl Into<View<'a, T, 4>>,
        upstream: impl Into<View<'a, T, 5>>,
        layer: &CostVolume,
        gradient_a: Option<ViewMut<'a, T, 4>>,
        gradient_b: Option<ViewMut<'a, T, 4>>,
    ) -> Result<()> {
        let (a, b, upstream) = (a.into(), b.into(), upstream.into());
        ensure_shape(
            ("upstream", upstream.shape()),
            ("the volume", self.volume_shape(a, b, layer)?),
        )?;
        self.queue.ensure_reaches("upstream", upstream.buffer)?;
        for (name, gradient) in [("gradient_a", &gradient_a), ("gradient_b", &gradient_b)] {
            if let Some(gradient) = gradient {
                ensure_shape((name, gradient.shape()), ("`a`", a.shape()))?;
                self.queue.ensure_reaches(name, gradient.view.buffer)?;
            }
        }
        // Each gradient reads only the other input, so it must not wait for its own, or doubt it.
        let images =
            [if gradient_b.is_some() { a } else { b }, if gradient_a.is_some() { b } else { a }];
        let gradients = &mut [gradient_a, gradient_b];
        if let Some(boxed) = Boxed::new::<T>(Pass::Backward, a.shape(), layer) {
            T::BOXED_BACKWARD(&boxed, self, (images, upstream, gradients))?;
        } else if !passes::backward(self, layer, (images, upstream, gradients))? {
            return Ok(());
        }
        T::REPAIR_GRADIENTS(self, layer, (images, upstream, gradients))
    }

    fn volume_shape<T: Float>(
        &self,
        a: View<T, 4>,
        b: View<T, 4>,
        layer: &CostVolume,
    ) -> Result<[usize; 5]> {
        ensure_shape(("b", b.shape()), ("`a`", a.shape()))?;
        self.queue.ensure_reaches("a", a.buffer)?;
        self.queue.ensure_reaches("b", b.buffer)?;
        layer.output_shape(a.shape())
    }
}
