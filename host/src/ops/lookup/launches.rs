//! The launches of the pyramid lookup and the row lookup, on arrays whose shapes have been checked.

use super::settings::Lookup;
use crate::array::{Layout, View, ViewMut};
use crate::common::{Error, Result, block_count};
use crate::runtime::Stream;
use inbounds_kernels::ops::lookup::tile::Geometry;
use inbounds_kernels::ops::lookup::{Line, Sampling, backward, forward, pool, volume};
use inbounds_kernels::{Float, Real, bf16, f16};
use std::any::TypeId;

pub(super) fn pool<T: Float>(
    stream: &Stream,
    lookup: &Lookup,
    map: View<T, 4>,
    out: ViewMut<T, 3>,
) -> Result<()> {
    let ([batch, cells, channels], [.., height, width]) = (out.shape(), map.shape());
    let blocks = block_count(&[batch, cells.div_ceil(pool::SIDE), channels.div_ceil(pool::SIDE)])?;
    stream.launch(pool::pool::<T>, blocks, (map, out, lookup.pyramid_of([height, width])))
}

pub(super) fn unpool<T: Float>(
    stream: &Stream,
    lookup: &Lookup,
    upstream: View<T::Wide, 3>,
    gradient: ViewMut<T, 4>,
) -> Result<()> {
    let [batch, channels, height, width] = gradient.shape();
    let blocks = block_count(&[
        batch,
        (height * width).div_ceil(pool::SIDE),
        channels.div_ceil(pool::SIDE),
    ])?;
    stream.launch(
        pool::unpool::<T>,
        blocks,
        (upstream, gradient, lookup.pyramid_of([height, width])),
    )
}

/// The gradient of any lookup's coordinates. `slopes` runs the lookup, differentiated by one of their channels.
pub(super) fn gradient_of_coords<R: Real>(
    stream: &Stream,
    upstream: View<R, 4>,
    mut gradient: ViewMut<R, 4>,
    slopes: impl Fn(i32, ViewMut<R, 4>) -> Result<()>,
) -> Result<()> {
    let [batch, axes, height, width] = gradient.shape();
    let blocks = block_count(&[batch, (height * width).div_ceil(volume::THREADS)])?;
    let mut scratch = stream.unwritten(upstream.shape())?;
    (0..axes).try_for_each(|axis| {
        slopes(axis as i32, scratch.view_mut())?;
        let own = gradient.piece(gradient.view.layout.slice(1, axis..axis + 1)?);
        stream.launch(volume::gradient_of_coordinate::<R>, blocks, (upstream, &scratch, own))
    })
}

fn in_lines<'a, T: Float>(name: &'static str, cells: View<'a, T, 3>) -> Result<View<'a, Line, 3>> {
    let (Layout { offset, shape: [batch, count, channels], .. }, per_line) =
        (cells.layout, size_of::<Line>() / size_of::<T>());
    let lines = Layout::contiguous([batch, count, channels / per_line]);
    if lines.len() > 0
        && !(cells.layout.strided().is_row_major() && offset.is_multiple_of(per_line))
    {
        return Err(Error::invalid(
            name,
            "must be contiguous and aligned to 16 bytes, as a new pyramid is",
        ));
    }
    Ok(View::new(cells.buffer, Layout { offset: offset / per_line, ..lines }))
}

/// One lookup in features that have been pooled.
#[derive(Clone, Copy)]
pub(super) struct Query<'a, T: Float> {
    stream: &'a Stream,
    a: View<'a, T, 3>,
    pyramid: View<'a, T, 3>,
    pub coords: View<'a, T::Wide, 4>,
    geometry: Geometry,
}

impl<'a, T: Float> Query<'a, T> {
    /// The last argument is the channels, the height and the width of `b`.
    pub fn new(
        stream: &'a Stream,
        lookup: &Lookup,
        [a, pyramid]: [View<'a, T, 3>; 2],
        coords: View<'a, T::Wide, 4>,
        [channels, rows, columns]: [usize; 3],
    ) -> Self {
        let [items, _, height, width] = coords.shape();
        let geometry = Geometry {
            pyramid: lookup.pyramid_of([rows, columns]),
            sampling: lookup.sampling(channels),
            sides: [height as i32, width as i32],
            lines: (a.shape()[2] * size_of::<T>() / size_of::<Line>()) as i32,
            items: items as u32,
        };
        Self { stream, a, pyramid, coords, geometry }
    }

    fn tiles(&self) -> usize {
        self.geometry.tiles().iter().map(|&count| count as usize).product()
    }

    /// Of the channels, in the backward pass.
    fn parts(&self) -> usize {
        self.a.shape()[2].div_ceil(backward::channels::<T>())
    }

    pub fn forward(&self, out: ViewMut<T::Wide, 4>) -> Result<()> {
        let Self { stream, coords, geometry, .. } = *self;
        let (levels, patches) = (geometry.pyramid.levels as usize, geometry.patches() as usize);
        let blocks = block_count(&[levels, coords.shape()[0], self.tiles(), patches])?;
        let [a, pyramid] =
            [in_lines("cells", self.a)?, in_lines("pyramid", self.pyramid)?].map(|cells| {
                let Layout { offset, shape: [items, count, lines], .. } = cells.layout;
                cells.with_layout(Layout { offset, ..Layout::contiguous([items, count * lines]) })
            });
        macro_rules! launch {
            ($kernel:expr, $wide:ty) => {{
                let out = ViewMut { view: out.view.cast::<$wide>(), is_whole: out.is_whole };
                stream.launch($kernel, blocks, (a, pyramid, coords.cast::<$wide>(), out, geometry))
            }};
        }
        match size_of::<T>() {
            8 => launch!(forward::look_up::<f64>, f64),
            4 => launch!(forward::look_up::<f32>, f32),
            _ if TypeId::of::<T>() == TypeId::of::<f16>() => {
                launch!(forward::look_up_half::<f16>, f32)
            }
            // One line does not fill a product of the tensor cores.
            _ if geometry.lines < 2 || stream.device().gpu().is_some_and(|gpu| !gpu.is_sm_80) => {
                launch!(forward::look_up::<bf16>, f32)
            }
            _ => launch!(forward::look_up_half::<bf16>, f32),
        }
    }

    pub fn add_gradient_of_a(
        &self,
        upstream: View<T::Wide, 4>,
        gradient: ViewMut<T::Wide, 3>,
    ) -> Result<()> {
        let blocks = block_count(&[upstream.shape()[0], self.tiles(), self.parts()])?;
        let arguments =
            (upstream, in_lines("pyramid", self.pyramid)?, self.coords, gradient, self.geometry);
        self.stream.launch(backward::add_gradient_of_a::<T>, blocks, arguments)
    }

    pub fn add_gradient_of_pyramid(
        &self,
        upstream: View<T::Wide, 4>,
        gradient: ViewMut<T::Wide, 3>,
        is_deterministic: bool,
    ) -> Result<()> {
        let Self { stream, coords, geometry, .. } = *self;
        let walkers = if is_deterministic { 1 } else { self.tiles() };
        let levels = geometry.pyramid.levels as usize;
        let blocks = block_count(&[levels, upstream.shape()[0], walkers, self.parts()])?;
        let arguments =
            (upstream, in_lines("cells", self.a)?, coords, gradient, geometry, walkers as u32);
        stream.launch(backward::add_gradient_of_pyramid::<T>, blocks, arguments)
    }

    pub fn gradient_of_coords(
        &self,
        upstream: View<T::Wide, 4>,
        gradient: ViewMut<T::Wide, 4>,
    ) -> Result<()> {
        gradient_of_coords(self.stream, upstream, gradient, |slope, out| {
            let sampling = Sampling { slope, ..self.geometry.sampling };
            Self { geometry: Geometry { sampling, ..self.geometry }, ..*self }.forward(out)
        })
    }
}
