//! A strided layer as one of stride 1, on views that skip the pixels that it never reads.

use crate::array::{Layout, View, ViewMut};
use crate::common::Result;
use inbounds_kernels::Element;
use inbounds_kernels::ops::cost_volume::{Axis, Layer};

/// The pixels at `start + k * step`, down and across.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice {
    start: [usize; 2],
    step: [usize; 2],
}

impl Lattice {
    pub const WHOLE: Self = Self { start: [0; 2], step: [1; 2] };

    fn layout(self, image: Layout<4>) -> Result<Layout<4>> {
        if self == Self::WHOLE {
            return Ok(image);
        }
        image.every(2, self.start[0], self.step[0])?.every(3, self.start[1], self.step[1])
    }

    pub fn of<T: Element>(self, image: View<'_, T, 4>) -> Result<View<'_, T, 4>> {
        Ok(image.with_layout(self.layout(image.layout)?))
    }

    pub fn of_mut<'a, T: Element>(self, image: &'a mut ViewMut<T, 4>) -> Result<ViewMut<'a, T, 4>> {
        let is_whole = image.is_whole && self == Self::WHOLE;
        Ok(ViewMut { is_whole, ..image.piece(self.layout(image.view.layout)?) })
    }
}

/// The layer of stride 1 and the lattices of `a` and `b`, where the kernel size is 1 and each
/// displacement keeps to one lattice.
pub fn unstrided(
    layer: Layer,
    window: [usize; 2],
    sides: [usize; 2],
) -> Option<(Layer, [Lattice; 2])> {
    let (mut axes, mut lattices) = ([layer.y, layer.x], [Lattice::WHOLE; 2]);
    for (i, axis) in axes.iter_mut().enumerate() {
        let Axis { kernel_size, stride, padding, first, .. } = *axis;
        let step = if window[i] == 1 { stride } else { axis.step };
        if kernel_size != 1 || step % stride != 0 || sides[i] < stride as usize {
            return None;
        }
        let starts = [-padding, first - padding].map(|pixel| pixel.rem_euclid(stride));
        for (lattice, start) in lattices.iter_mut().zip(starts) {
            (lattice.start[i], lattice.step[i]) = (start as usize, stride as usize);
        }
        *axis = Axis {
            stride: 1,
            padding: (padding + starts[0]) / stride,
            first: (starts[0] + first - starts[1]) / stride,
            step: step / stride,
            ..*axis
        };
    }
    Some((Layer { y: axes[0], x: axes[1], ..layer }, lattices))
}
