//! The launches of the steps, on arrays whose shapes agree.

use super::super::mesh::{MAX_COUNT, VertexIndex, ensure_counts};
use super::super::options::Rasterization;
use super::super::run::OPTIONS;
use super::MeshFloat;
use crate::array::{Arguments, Array, Layout, OrEmpty, View, ViewMut};
use crate::common::{Error, Result, block_count};
use crate::ops::shared::divisor;
use crate::runtime::Stream;
use bytemuck::Zeroable;
use inbounds_kernels::Kernel;
use inbounds_kernels::ops::rasterize::index::Corners;
use inbounds_kernels::ops::rasterize::steps::sums::{self, Adding, Pass};
use inbounds_kernels::ops::rasterize::steps::{Frame, HEIGHT, WIDTH, attributes, edges, weights};
use inbounds_kernels::ops::rasterize::{Scene, prepare};

/// Of an image's row, over all channels.
const MAX_ROW: usize = 1 << 27;
/// That one pixel adds to one element of a gradient: each corner, on each side.
const TERMS_A_PIXEL: u128 = 12;

/// For a triangle map, the lists of triangles and their length, the vertices of a view, and an image's channels.
pub(super) fn ensure_within_limits(
    [views, height, width]: [usize; 3],
    [lists, triangles]: [usize; 2],
    [vertices, channels]: [usize; 2],
) -> Result<()> {
    Rasterization::new([height, width]).image_shape(views)?;
    ensure_counts([views, vertices, triangles])?;
    let (what, limit) = if lists * triangles > MAX_COUNT {
        (format!("a batch of {lists} lists of {triangles} triangles"), MAX_COUNT)
    } else if width.max(WIDTH).saturating_mul(channels) > MAX_ROW {
        (format!("a row of {width} pixels with {channels} channels"), MAX_ROW)
    } else {
        return Ok(());
    };
    Err(Error::TooLarge { what, limit: limit as u64 })
}

/// Each triangle with its indices checked. A bad one is reported when a pixel shows it.
pub(super) fn corners_of<I: VertexIndex>(
    stream: &Stream,
    triangles: View<I, 3>,
    vertices: usize,
) -> Result<Array<Corners, 2>> {
    let [lists, count, _] = triangles.shape();
    let mut corners = stream.unwritten([lists, count])?;
    let blocks = corners.len().div_ceil(prepare::THREADS);
    let scene = Scene { vertices: vertices as u32, ..Scene::zeroed() };
    let jobs = prepare::Jobs {
        ends: [blocks as u32; 3],
        triangles: divisor(count)?,
        ..Zeroable::zeroed()
    };
    let (no_vertices, all) =
        (stream.unwritten([0; 3])?, corners.strided_mut(0, [lists * count], [1])?);
    let arguments =
        (scene, jobs, &no_vertices, triangles, OrEmpty(None), all, OrEmpty(None), OrEmpty(None));
    stream.launch_with(OPTIONS, prepare::prepare_mesh::<I>, blocks, arguments)?;
    Ok(corners)
}

/// A result as `shape`, which has as many elements.
fn reshaped<'a, T: MeshFloat, const N: usize, const M: usize>(
    result: &'a mut ViewMut<T, N>,
    shape: [usize; M],
) -> Result<ViewMut<'a, T, M>> {
    let layout = result.view.layout;
    if !layout.strided().is_row_major() {
        return Err(Error::invalid("out", "must be contiguous"));
    }
    Ok(result.piece(Layout { offset: layout.offset, ..Layout::contiguous(shape) }))
}

/// With the pixels of each row end to end.
fn in_rows<'a, T: MeshFloat>(images: &'a mut ViewMut<T, 4>) -> Result<ViewMut<'a, T, 3>> {
    let [views, height, width, channels] = images.shape();
    reshaped(images, [views, height, width * channels])
}

/// The arguments with which a kernel adds to a gradient.
type Sums<'a, T> = (Adding, ViewMut<'a, T, 1>, &'a mut Array<u32, 1>, &'a mut Array<i64, 1>);

/// One step on one batch.
pub(super) struct Step<'a, T> {
    pub stream: &'a Stream,
    pub map: View<'a, i32, 3>,
    pub corners: Array<Corners, 2>,
    /// The vertices or the attributes, of one view or of each.
    pub values: View<'a, T, 3>,
    pub is_deterministic: bool,
}

impl<T: MeshFloat> Step<'_, T> {
    /// The arguments that every kernel starts with.
    fn shown(&self, channels: usize) -> Result<(Frame, View<'_, i32, 3>, View<'_, Corners, 2>)> {
        let ([views, height, width], corners) = (self.map.shape(), self.corners.view());
        let frame = Frame {
            tiles: [divisor(width.div_ceil(WIDTH))?, divisor(height.div_ceil(HEIGHT))?],
            vertices: self.values.shape()[1] as u32,
            channels: divisor(channels)?,
        };
        let corners = corners.with_layout(corners.layout.broadcast([views, corners.shape()[1]]));
        Ok((frame, self.map, corners))
    }

    fn channels(&self) -> usize {
        self.values.shape()[2]
    }

    fn of_each_view(&self) -> View<'_, T, 3> {
        let [_, count, channels] = self.values.shape();
        self.values.with_layout(self.values.layout.broadcast([
            self.map.shape()[0],
            count,
            channels,
        ]))
    }

    fn launch<'a, K: Kernel>(
        &self,
        kernel: K,
        arguments: impl Arguments<'a, K::Params>,
    ) -> Result<()> {
        let [views, height, width] = self.map.shape();
        let blocks = block_count(&[views, height.div_ceil(HEIGHT), width.div_ceil(WIDTH)])?;
        self.stream.launch_with(OPTIONS, kernel, blocks, arguments)
    }

    /// Sets `gradient`, of the values, to the sum of the terms that `add` launches.
    fn add_up(
        &self,
        mut gradient: ViewMut<T, 3>,
        mut add: impl FnMut(Sums<T>) -> Result<()>,
    ) -> Result<()> {
        let (stream, [lists, count, channels]) = (self.stream, gradient.shape());
        let len = lists * count * channels;
        let mut gradient = reshaped(&mut gradient, [len])?;
        let terms = self.map.layout.len() as u128 / lists.max(1) as u128 * TERMS_A_PIXEL;
        let adding = |pass: Pass| Adding {
            pass: pass as u32,
            bits: 62 - terms.max(1).ilog2() as i32,
            view_step: if lists == 1 { 0 } else { count as u32 },
        };
        let (exact, whole) = (if self.is_deterministic { len } else { 0 }, gradient.view.layout);
        let (mut sizes, mut integers) = (stream.zeros([exact])?, stream.zeros([exact])?);
        if exact == 0 {
            stream.zero_row_major::<T>(gradient.view.buffer, whole.strided())?;
            return add((adding(Pass::Add), gradient, &mut sizes, &mut integers));
        }
        let mut none = stream.unwritten([0])?;
        for pass in [Pass::Measure, Pass::AddExactly] {
            add((adding(pass), none.view_mut(), &mut sizes, &mut integers))?;
        }
        let blocks = block_count(&[len.div_ceil(8 * sums::THREADS)])?;
        let arguments = (adding(Pass::AddExactly), &sizes, &integers, gradient.piece(whole));
        stream.launch_with(OPTIONS, sums::convert_sums::<T>, blocks, arguments)
    }

    pub fn barycentrics(&self, mut out: ViewMut<T, 4>, depth: ViewMut<T, 3>) -> Result<()> {
        let (frame, map, corners) = self.shown(3)?;
        let arguments = (frame, map, corners, self.of_each_view(), in_rows(&mut out)?, depth);
        self.launch(weights::find_weights::<T>, arguments)
    }

    pub fn barycentrics_backward(
        &self,
        of_weights: View<T, 4>,
        of_depth: Option<View<T, 3>>,
        gradient: ViewMut<T, 3>,
    ) -> Result<()> {
        let ((frame, map, corners), vertices) = (self.shown(self.channels())?, self.of_each_view());
        let of_depth = of_depth.map_or(of_weights.slice(3, 0..0)?, |depth| {
            let Layout { offset, shape: [b, h, w], strides: [view, row, column] } = depth.layout;
            depth.with_layout(Layout {
                offset,
                shape: [b, h, w, 1],
                strides: [view, row, column, 0],
            })
        });
        self.add_up(gradient, |(adding, sums, sizes, integers)| {
            self.launch(
                weights::gradient_through_weights::<T>,
                (
                    frame, map, corners, vertices, of_weights, of_depth, adding, sums, sizes,
                    integers,
                ),
            )
        })
    }

    pub fn interpolate(&self, weights: View<T, 4>, mut image: ViewMut<T, 4>) -> Result<()> {
        let (frame, map, corners) = self.shown(self.channels())?;
        let arguments = (frame, map, corners, self.of_each_view(), weights, in_rows(&mut image)?);
        self.launch(attributes::mix_attributes::<T>, arguments)
    }

    /// A gradient that is not wanted is empty.
    pub fn interpolate_backward(
        &self,
        [weights, upstream]: [View<T, 4>; 2],
        of_attributes: ViewMut<T, 3>,
        mut of_weights: ViewMut<T, 4>,
    ) -> Result<()> {
        let ((frame, map, corners), values) = (self.shown(self.channels())?, self.of_each_view());
        let mut of_weights = Some(in_rows(&mut of_weights)?);
        self.add_up(of_attributes, |(adding, sums, sizes, integers)| {
            let slopes = OrEmpty(of_weights.take());
            self.launch(
                attributes::gradients_of_mixing::<T>,
                (
                    frame, map, corners, values, weights, upstream, slopes, adding, sums, sizes,
                    integers,
                ),
            )
        })
    }

    pub fn copy_image(&self, image: View<T, 4>, mut copy: ViewMut<T, 4>) -> Result<()> {
        let (frame, map, corners) = self.shown(image.shape()[3])?;
        self.launch(edges::copy_image::<T>, (frame, map, corners, image, in_rows(&mut copy)?))
    }

    pub fn edge_gradients(
        &self,
        [image, upstream]: [View<T, 4>; 2],
        gradient: ViewMut<T, 3>,
    ) -> Result<()> {
        let ((frame, map, corners), vertices) = (self.shown(self.channels())?, self.of_each_view());
        self.add_up(gradient, |(adding, sums, sizes, integers)| {
            self.launch(
                edges::gradient_through_edges::<T>,
                (frame, map, corners, vertices, image, upstream, adding, sums, sizes, integers),
            )
        })
    }
}
