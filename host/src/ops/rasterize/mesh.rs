//! A batch of meshes whose shapes have been checked, and the types of their indices.

use crate::array::{Array, Layout, View, element_count};
use crate::common::{Error, Result, ensure_shape};
use crate::runtime::Stream;
use inbounds_kernels::Element;
use inbounds_kernels::ops::rasterize::index::Index;

/// The most vertices, and the most triangles, which kernels index in 32 bits.
pub(super) const MAX_COUNT: usize = 1 << 30;

/// The types in which triangles name their vertices: the integers, and `f32` and `f64` that are whole.
pub trait VertexIndex: Element + Index {}

macro_rules! vertex_indices {
    ($($index:ty),*) => { $(impl VertexIndex for $index {})* };
}

vertex_indices!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);

/// An array or a view of triangles: `[T, 3]` for all views, or `[B, T, 3]` for each.
pub trait Triangles<'a, I> {
    #[doc(hidden)]
    fn into_lists_of_triangles(self) -> View<'a, I, 3>;
}

impl<'a, I: VertexIndex, Shared: Into<View<'a, I, 2>>> Triangles<'a, I> for Shared {
    fn into_lists_of_triangles(self) -> View<'a, I, 3> {
        let view = self.into();
        let Layout { offset, shape: [count, three], strides: [down, across] } = view.layout;
        view.with_layout(Layout { offset, shape: [1, count, three], strides: [0, down, across] })
    }
}

impl<'a, I: VertexIndex> Triangles<'a, I> for View<'a, I, 3> {
    fn into_lists_of_triangles(self) -> Self {
        self
    }
}

impl<'a, I: VertexIndex> Triangles<'a, I> for &'a Array<I, 3> {
    fn into_lists_of_triangles(self) -> View<'a, I, 3> {
        self.view()
    }
}

/// Fails unless each has three indices.
pub(super) fn ensure_triples<I: VertexIndex>(triangles: View<I, 3>) -> Result<()> {
    let [_, count, indices] = triangles.shape();
    ensure_shape(("triangles", [count, indices]), ("a list of triangles", [count, 3]))
}

/// Fails unless each has three coordinates, or four.
pub(super) fn ensure_points(shape @ [views, count, coordinates]: [usize; 3]) -> Result<()> {
    ensure_shape(
        ("vertices", shape),
        ("a batch of points", [views, count, coordinates.clamp(3, 4)]),
    )
}

/// For the numbers of views, vertices and triangles.
pub(super) fn ensure_counts(counts: [usize; 3]) -> Result<()> {
    match counts
        .into_iter()
        .zip(["views", "vertices", "triangles"])
        .find(|&(count, _)| count > MAX_COUNT)
    {
        Some((count, things)) => Err(Error::TooLarge {
            what: format!("a mesh with {count} {things}"),
            limit: MAX_COUNT as u64,
        }),
        None => Ok(()),
    }
}

/// `[B, V, 3]` or `[B, V, 4]`, `[B, T, 3]` or `[1, T, 3]`, and `[B, T]`.
#[derive(Clone, Copy)]
pub(super) struct Mesh<'a, I> {
    pub vertices: View<'a, f32, 3>,
    pub triangles: View<'a, I, 3>,
    pub visible: Option<View<'a, u8, 2>>,
    /// Whether it follows the rules of `zbuffertri`. Its dummy triangle is then left out, and
    /// the mask takes the place of the depth.
    pub is_face_model: bool,
    pub background: i32,
}

impl<'a, I: VertexIndex> Mesh<'a, I> {
    pub fn new(
        stream: &Stream,
        vertices: View<'a, f32, 3>,
        triangles: impl Triangles<'a, I>,
        visible: Option<View<'a, u8, 2>>,
    ) -> Result<Self> {
        let triangles = triangles.into_lists_of_triangles();
        ensure_points(vertices.shape())?;
        ensure_triples(triangles)?;
        Self::checked(stream, ("vertices", vertices), ("triangles", triangles), visible)
    }

    pub fn of_face_model(
        stream: &Stream,
        s2d: View<'a, f32, 3>,
        tri: View<'a, I, 2>,
        visible: View<'a, u8, 2>,
    ) -> Result<Self> {
        let ([views, _, count], [_, triangle_count]) = (s2d.shape(), tri.shape());
        ensure_shape(("s2d", s2d.shape()), ("a batch of points", [views, 3, count]))?;
        ensure_shape(("tri", tri.shape()), ("a list of triangles", [3, triangle_count]))?;
        let vertices = s2d.with_layout(s2d.layout.with_axes_swapped(1, 2));
        let triangles =
            tri.with_layout(tri.layout.with_axes_swapped(0, 1)).into_lists_of_triangles();
        let whole = Self::checked(stream, ("s2d", vertices), ("tri", triangles), Some(visible))?;
        Ok(Self {
            triangles: triangles.slice(1, 0..triangle_count.saturating_sub(1))?,
            is_face_model: true,
            background: triangle_count as i32 - 1,
            ..whole
        })
    }

    fn checked(
        stream: &Stream,
        (vertices_name, mut vertices): (&'static str, View<'a, f32, 3>),
        (triangles_name, triangles): (&'static str, View<'a, I, 3>),
        mut visible: Option<View<'a, u8, 2>>,
    ) -> Result<Self> {
        let ([views, vertex_count, coordinates], [lists, triangle_count, _]) =
            (vertices.shape(), triangles.shape());
        let batches = [views, lists, visible.map_or(1, |flags| flags.shape()[0])];
        let views = batches.into_iter().find(|&views| views != 1).unwrap_or(1);
        if lists != 1 {
            let basis = ("a list for each view", [views, triangle_count, 3]);
            ensure_shape((triangles_name, triangles.shape()), basis)?;
        }
        ensure_counts([views, vertex_count, triangle_count])?;
        stream.queue.ensure_reaches(vertices_name, vertices.buffer)?;
        stream.queue.ensure_is_local(triangles_name, triangles.buffer)?;
        if let Some(flags) = &mut visible {
            stream.queue.ensure_is_local("visible", flags.buffer)?;
            let rows = if flags.shape()[0] == 1 { 1 } else { views };
            ensure_shape(
                ("visible", flags.shape()),
                ("a flag for each triangle", [rows, triangle_count]),
            )?;
            *flags = flags.with_layout(flags.layout.broadcast([views, triangle_count]));
        }
        element_count(&[views, vertex_count.max(triangle_count)], 3 * size_of::<f32>())?;
        vertices.layout = vertices.layout.broadcast([views, vertex_count, coordinates]);
        Ok(Self { vertices, triangles, visible, is_face_model: false, background: -1 })
    }

    pub fn has_own_triangles(&self) -> bool {
        self.triangles.shape()[0] != 1
    }

    pub fn views(&self) -> usize {
        self.vertices.shape()[0]
    }
}
