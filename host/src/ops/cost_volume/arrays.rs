//! The methods on arrays.

use super::kernels::{Float, problem};
use super::lattice::Lattice;
use super::layer::CostVolume;
use super::plan::Plan;
use crate::array::{Array, Layout, OrEmpty, View, ViewMut};
use crate::common::{Result, ensure_shape};
use crate::runtime::Stream;

/// The volume as the kernels see it, with displacements that rise along both axes of the window.
fn with_rising_window(volume: Layout<5>, layer: &CostVolume) -> Layout<5> {
    (0..2)
        .filter(|&axis| layer.step[axis] < 0)
        .fold(volume, |volume, axis| volume.reversed(1 + axis))
}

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
        let (a, b, mut volume) = (a.into(), b.into(), volume.into());
        ensure_shape(("volume", volume.shape()), ("the result", self.volume_shape(a, b, layer)?))?;
        let plan =
            problem::<T>(self.device(), (a.layout, &[Some(b.layout)]), volume.view.layout, layer)?
                .forward()?;
        let volume = volume.piece(with_rising_window(volume.view.layout, layer));
        T::forward(self, &plan, (plan.lattices[0].of(a)?, plan.lattices[1].of(b)?, volume))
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
        for (name, gradient) in [("gradient_a", &gradient_a), ("gradient_b", &gradient_b)] {
            if let Some(gradient) = gradient {
                ensure_shape((name, gradient.shape()), ("`a`", a.shape()))?;
                self.queue.ensure_reaches(name, gradient.view.buffer)?;
            }
        }
        let upstream = upstream.with_layout(with_rising_window(upstream.layout, layer));
        let sides = usize::from(gradient_a.is_some()) + usize::from(gradient_b.is_some());
        // Each gradient reads only the other input, so it must not wait for its own, or doubt it.
        let (a, b) =
            (if gradient_b.is_some() { a } else { b }, if gradient_a.is_some() { b } else { a });
        let mut gradients = [gradient_a, gradient_b];
        let [of_a, of_b] =
            gradients.each_ref().map(|each| each.as_ref().map(|each| each.view.layout));
        let images = (a.layout, &[Some(b.layout), of_a, of_b][..]);
        let plan = problem::<T>(self.device(), images, upstream.layout, layer)?.backward(sides)?;
        if plan.lattices != [Lattice::WHOLE; 2] {
            // The stride skips the other pixels.
            for gradient in gradients.iter_mut().flatten() {
                self.write_zeros(gradient, upstream)?;
            }
        }
        launch_backward(self, &plan, ([a, b], upstream), &mut gradients)
    }

    /// A backward kernel with no window to sum writes zeros, and reads nothing of `upstream`.
    fn write_zeros<T: Float>(
        &self,
        gradient: &mut ViewMut<T, 4>,
        upstream: View<T, 5>,
    ) -> Result<()> {
        let layout = gradient.view.layout.in_memory_order();
        let (no_window, layer) = (upstream.slice(1, 0..0)?, CostVolume::new([1, 1]));
        let plan =
            problem::<T>(self.device(), (layout, &[]), no_window.layout, &layer)?.backward(1)?;
        let no_image = upstream.with_layout(Layout::contiguous([0; 4]));
        let (target, none) = (OrEmpty(Some(gradient.piece(layout))), OrEmpty(None));
        T::backward(self, &plan, (no_image, no_image, no_window, target, none))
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

fn launch_backward<T: Float>(
    stream: &Stream,
    plan: &Plan,
    ([a, b], upstream): ([View<T, 4>; 2], View<T, 5>),
    [of_a, of_b]: &mut [Option<ViewMut<T, 4>>; 2],
) -> Result<()> {
    let [in_a, in_b] = plan.lattices;
    let of_a = OrEmpty(of_a.as_mut().map(|gradient| in_a.of_mut(gradient)).transpose()?);
    let of_b = OrEmpty(of_b.as_mut().map(|gradient| in_b.of_mut(gradient)).transpose()?);
    T::backward(stream, plan, (in_a.of(a)?, in_b.of(b)?, upstream, of_a, of_b))
}
