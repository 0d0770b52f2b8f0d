//! A batch of meshes whose shapes have been checked, and the types of their indices.

use crate::array::{View, element_count};
use crate::common::{Error, Result, ensure_shape};
use crate::runtime::Stream;
use inbounds_kernels::Element;
use inbounds_kernels::ops::rasterize::index::Index;

/// The most vertices, and the most triangles, which kernels index in 32 bits.
const MAX_COUNT: usize = 1 << 30;

/// The types in which triangles name their vertices: the integers, and `f32` and `f64` that are whole.
pub trait VertexIndex: Element + Index {}

macro_rules! vertex_indices {
    ($($index:ty),*) => { $(impl VertexIndex for $index {})* };
}

vertex_indices!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);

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

/// `[B, V, 3]`, `[T, 3]` and `[B, T]`.
#[derive(Clone, Copy)]
pub(super) struct Mesh<'a, I> {
    pub vertices: View<'a, f32, 3>,
    pub triangles: View<'a, I, 2>,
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
        triangles: View<'a, I, 2>,
        visible: Option<View<'a, u8, 2>>,
    ) -> Result<Self> {
        let ([views, count, _], [triangle_count, _]) = (vertices.shape(), triangles.shape());
        ensure_shape(("vertices", vertices.shape()), ("a batch of points", [views, count, 3]))?;
        ensure_shape(
            ("triangles", triangles.shape()),
            ("a list of triangles", [triangle_count, 3]),
        )?;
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
        let triangles = tri.with_layout(tri.layout.with_axes_swapped(0, 1));
        let whole = Self::checked(stream, ("s2d", vertices), ("tri", triangles), Some(visible))?;
        Ok(Self {
            triangles: triangles.slice(0, 0..triangle_count.saturating_sub(1))?,
            is_face_model: true,
            background: triangle_count as i32 - 1,
            ..whole
        })
    }

    fn checked(
        stream: &Stream,
        (vertices_name, mut vertices): (&'static str, View<'a, f32, 3>),
        (triangles_name, triangles): (&'static str, View<'a, I, 2>),
        mut visible: Option<View<'a, u8, 2>>,
    ) -> Result<Self> {
        let ([views, vertex_count, _], [triangle_count, _]) = (vertices.shape(), triangles.shape());
        let views = visible.filter(|_| views == 1).map_or(views, |flags| flags.shape()[0]);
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
        vertices.layout = vertices.layout.broadcast([views, vertex_count, 3]);
        Ok(Self { vertices, triangles, visible, is_face_model: false, background: -1 })
    }

    pub fn views(&self) -> usize {
        self.vertices.shape()[0]
    }
}
