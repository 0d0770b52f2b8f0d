//! The launches of each pass, on arrays whose shapes have been checked. They take no memory.

use super::kernels::{Backward, Kernels, problem};
use super::lattice::Lattice;
use super::layer::CostVolume;
use super::plan::{Pass, Variant};
use crate::array::{Layout, OrEmpty, View, ViewMut};
use crate::common::Result;
use crate::ops::shared::CHAINED;
use crate::runtime::Stream;
use inbounds_kernels::ops::cost_volume::general::repair_gradients;

/// The volume as the kernels see it, with displacements that rise along both axes of the window.
fn with_rising_window(volume: Layout<5>, layer: &CostVolume) -> Layout<5> {
    (0..2)
        .filter(|&axis| layer.step[axis] < 0)
        .fold(volume, |volume, axis| volume.reversed(1 + axis))
}

pub fn forward<T: Kernels>(
    stream: &Stream,
    layer: &CostVolume,
    [a, b]: [View<T, 4>; 2],
    mut volume: ViewMut<T, 5>,
) -> Result<()> {
    let (images, layout) = ((a.layout, &[Some(b.layout)][..]), volume.view.layout);
    let plan = problem::<T>(stream.device(), images, layout, layer)?.plan(Pass::Forward, 1)?;
    let volume = volume.piece(with_rising_window(layout, layer));
    T::forward(stream, &plan, (plan.lattices[0].of(a)?, plan.lattices[1].of(b)?, volume))
}

/// Returns whether the gradients still need a [`repair`].
pub fn backward<T: Kernels>(
    stream: &Stream,
    layer: &CostVolume,
    ([a, b], upstream, gradients): Backward<T>,
) -> Result<bool> {
    let upstream = upstream.with_layout(with_rising_window(upstream.layout, layer));
    let [of_a, of_b] = gradients.each_ref().map(|each| each.as_ref().map(|each| each.view.layout));
    let (images, sides) =
        ((a.layout, &[Some(b.layout), of_a, of_b][..]), gradients.iter().flatten().count());
    let plan = problem::<T>(stream.device(), images, upstream.layout, layer)?
        .plan(Pass::Backward, sides)?;
    if plan.lattices != [Lattice::WHOLE; 2] {
        // The stride skips the other pixels.
        gradients
            .iter_mut()
            .flatten()
            .try_for_each(|gradient| write_zeros(stream, gradient, upstream))?;
    }
    let ([in_a, in_b], [of_a, of_b]) = (plan.lattices, gradients);
    let of_a = OrEmpty(of_a.as_mut().map(|gradient| in_a.of_mut(gradient)).transpose()?);
    let of_b = OrEmpty(of_b.as_mut().map(|gradient| in_b.of_mut(gradient)).transpose()?);
    T::backward(stream, &plan, (in_a.of(a)?, in_b.of(b)?, upstream, of_a, of_b))?;
    Ok(matches!(plan.variant, Variant::Columns(_)))
}

/// Sums again, term by term, the values that are not finite.
pub fn repair<T: Kernels + inbounds_kernels::Float>(
    stream: &Stream,
    layer: &CostVolume,
    ([a, b], upstream, gradients): Backward<T>,
) -> Result<()> {
    let upstream = upstream.with_layout(with_rising_window(upstream.layout, layer));
    let problem = problem::<T>(stream.device(), (a.layout, &[]), upstream.layout, layer)?;
    let (split, blocks) = problem.split(Pass::Backward, gradients.iter().flatten().count(), 1)?;
    let ([mut no_a, mut no_b], [of_a, of_b]) =
        ([stream.unwritten([0; 4])?, stream.unwritten([0; 4])?], gradients);
    let of_a = of_a.as_mut().map_or(no_a.view_mut(), |own| own.piece(own.view.layout));
    let of_b = of_b.as_mut().map_or(no_b.view_mut(), |own| own.piece(own.view.layout));
    let arguments = (a, b, upstream, of_a, of_b, problem.layer, split);
    stream.launch_with(CHAINED, repair_gradients::<T>, blocks, arguments)
}

/// A backward kernel with no window to sum writes zeros, and reads nothing of `upstream`.
fn write_zeros<T: Kernels>(
    stream: &Stream,
    gradient: &mut ViewMut<T, 4>,
    upstream: View<T, 5>,
) -> Result<()> {
    let layout = gradient.view.layout.in_memory_order();
    let (no_window, layer) = (upstream.slice(1, 0..0)?, CostVolume::new([1, 1]));
    let plan = problem::<T>(stream.device(), (layout, &[]), no_window.layout, &layer)?
        .plan(Pass::Backward, 1)?;
    let no_image = upstream.with_layout(Layout::contiguous([0; 4]));
    let (target, none) = (OrEmpty(Some(gradient.piece(layout))), OrEmpty(None));
    T::backward(stream, &plan, (no_image, no_image, no_window, target, none))
}
