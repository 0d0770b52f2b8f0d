//! The launches of a rasterisation.

use super::mesh::Mesh;
use super::plan::Plan;
use super::{Depth, Nearest, RasterViews, Rasterization, VertexIndex};
use crate::launch::{OrEmpty, block_count};
use crate::ops::divisor;
use crate::{Array, Element, Result, Stream, ViewMut};
use inbounds_kernels::Quad;
use inbounds_kernels::ops::rasterize::index::Corners;
use inbounds_kernels::ops::rasterize::{Scene, barycentrics, prepare, sort, tile};
use std::ops::Range;

//VARIANTS
pub fn variant_shape() -> (usize, usize, usize) {
    match super::plan::hook("TILE", 0) {
        1 => (32, 32, 128),
        2 => (64, 32, 256),
        3 => (32, 16, 128),
        4 => (64, 16, 256),
        5 => (64, 32, 512),
        6 => (32, 32, 256),
        7 => (64, 16, 128),
        _ => (tile::WIDTH, tile::HEIGHT, tile::THREADS),
    }
}

/// The arrays that the launches of one round of views pass on to each other.
struct Workspace {
    vertices: Array<Quad<f32>, 1>,
    corners: Array<Corners, 1>,
    heads: Array<u32, 1>,
    links: Array<Quad<u32>, 2>,
    canvas: Array<u64, 3>,
}

/// One round of launches.
struct Round<'a> {
    stream: &'a Stream,
    plan: &'a Plan,
    scene: Scene,
    views: Range<usize>,
}

/// All the arguments have been checked against each other.
pub(super) fn draw<I: VertexIndex>(
    stream: &Stream,
    mesh: Mesh<I>,
    how: Rasterization,
    mut images: RasterViews,
) -> Result<()> {
    let shape @ [views, height, width] = images.triangle.shape();
    if shape.contains(&0) {
        return Ok(());
    }
    let (vertices, triangles) = (mesh.vertices.shape()[1], mesh.triangles.shape()[0]);
    let plan = Plan::new(shape, vertices, triangles);
    let (at_once, group) = (plan.views_at_once, 1 << plan.group_shift);
    let mut workspace = Workspace {
        vertices: stream.unwritten([at_once.next_multiple_of(group) * vertices])?,
        corners: stream.unwritten([triangles])?,
        heads: stream.unwritten([at_once * plan.bins.heads() + 1])?,
        links: stream.unwritten([at_once, triangles])?,
        canvas: stream
            .unwritten(plan.canvas.map_or([0; 3], |[rows, columns]| [at_once, rows, columns]))?,
    };
    (0..views).step_by(at_once).try_for_each(|first| {
        let views = first..views.min(first + at_once);
        let scene = Scene {
            size: [width as f32, height as f32],
            sides: [width as u32, height as u32],
            views: views.len() as u32,
            vertices: vertices as u32,
            group_shift: plan.group_shift,
            has_open_edges: (!mesh.is_face_model).into(),
            is_flat: (how.depth == Depth::Flat).into(),
            nearer: if how.nearest == Nearest::Max { 1.0 } else { -1.0 },
            background: mesh.background,
        };
        let round = Round { stream, plan: &plan, scene, views };
        round.prepare(mesh, &mut workspace)?;
        round.sort(mesh, &mut workspace)?;
        round.draw_tiles(&workspace, &mut images)?;
        round.weigh_vertices(&workspace, &mut images)
    })
}

impl Round<'_> {
    /// The blocks of one group of views, and of all groups.
    fn blocks_for(&self, items: usize, threads: usize) -> Result<[usize; 2]> {
        let in_group = items.div_ceil(threads >> self.plan.group_shift);
        Ok([
            in_group,
            block_count(&[in_group, self.views.len().div_ceil(1 << self.plan.group_shift)])?,
        ])
    }

    fn part<'a, T: Element, const N: usize>(
        &self,
        images: &'a mut ViewMut<T, N>,
    ) -> Result<ViewMut<'a, T, N>> {
        Ok(images.piece(images.view.layout.slice(0, self.views.clone())?))
    }

    fn part_or_empty<'a, T: Element>(
        &self,
        images: &'a mut Option<ViewMut<T, 3>>,
    ) -> Result<OrEmpty<'a, T, 3>> {
        Ok(OrEmpty(images.as_mut().map(|images| self.part(images)).transpose()?))
    }

    fn prepare<I: VertexIndex>(&self, mesh: Mesh<I>, workspace: &mut Workspace) -> Result<()> {
        let Workspace { vertices, corners, heads, canvas, .. } = workspace;
        let [in_group, vertex_blocks] =
            self.blocks_for(self.scene.vertices as usize, prepare::THREADS)?;
        let mut blocks = 0;
        let ends = [
            corners.len().div_ceil(prepare::THREADS),
            vertex_blocks,
            heads.len().div_ceil(prepare::CLEARED),
        ]
        .map(|count| {
            blocks += count;
            blocks as u32
        });
        let jobs = prepare::Jobs {
            ends,
            vertex_blocks: divisor(in_group)?,
            is_row_first: mesh.is_face_model.into(),
            drawn_between: if mesh.is_face_model {
                [-1.0, self.scene.size[0]]
            } else {
                [f32::NEG_INFINITY, f32::INFINITY]
            },
        };
        let cells = canvas.len();
        let given = mesh.vertices.slice(0, self.views.clone())?;
        self.stream.launch_as::<I::Prepare>(
            blocks + cells.div_ceil(prepare::CLEARED),
            (
                self.scene,
                jobs,
                given,
                mesh.triangles,
                vertices,
                corners,
                heads,
                canvas.strided_mut(0, [cells], [1])?,
            ),
        )
    }

    fn sort<I: VertexIndex>(&self, mesh: Mesh<I>, workspace: &mut Workspace) -> Result<()> {
        let Workspace { vertices, corners, heads, links, canvas } = workspace;
        let [in_group, blocks] = self.blocks_for(corners.len(), sort::THREADS)?;
        let no_flags = self.stream.unwritten([0; 2])?;
        let visible =
            mesh.visible.map_or(Ok(no_flags.view()), |all| all.slice(0, self.views.clone()))?;
        self.stream.launch(
            sort::sort_triangles,
            blocks,
            (
                self.scene,
                self.plan.bins,
                divisor(in_group)?,
                &*vertices,
                &*corners,
                visible,
                canvas.strided_mut(0, [canvas.len()], [1])?,
                heads,
                links,
            ),
        )
    }

    fn draw_tiles(&self, workspace: &Workspace, images: &mut RasterViews) -> Result<()> {
        let (Workspace { vertices, corners, heads, links, canvas }, [across, down]) =
            (workspace, self.plan.tiles);
        let blocks = block_count(&[self.views.len(), across, down])? + 1;
        let arguments = (
            self.scene,
            self.plan.bins,
            tile::Tiles { across: divisor(across)?, down: divisor(down)? },
            vertices,
            corners,
            canvas.view(),
            heads,
            links,
            OrEmpty(Some(self.part(&mut images.triangle)?)),
            self.part_or_empty(&mut images.depth)?,
            self.part_or_empty(&mut images.mask)?,
            self.part_or_empty(&mut images.coverage)?,
        );
        match super::plan::hook("TILE", 99) {
            1 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v1::draw_tiles_v1,
                blocks,
                arguments,
            ),
            2 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v2::draw_tiles_v2,
                blocks,
                arguments,
            ),
            3 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v3::draw_tiles_v3,
                blocks,
                arguments,
            ),
            4 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v4::draw_tiles_v4,
                blocks,
                arguments,
            ),
            5 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v5::draw_tiles_v5,
                blocks,
                arguments,
            ),
            6 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v6::draw_tiles_v6,
                blocks,
                arguments,
            ),
            7 => self.stream.launch(
                inbounds_kernels::ops::rasterize::tile_v7::draw_tiles_v7,
                blocks,
                arguments,
            ),
            _ => self.stream.launch(tile::draw_tiles, blocks, arguments),
        }
    }

    fn weigh_vertices(&self, workspace: &Workspace, images: &mut RasterViews) -> Result<()> {
        let Some(weights) = &mut images.barycentrics else { return Ok(()) };
        let triangle = images.triangle.view.slice(0, self.views.clone())?;
        let [views, height, width] = triangle.shape();
        let [across, down] =
            [width.div_ceil(barycentrics::SIZE[0]), height.div_ceil(barycentrics::SIZE[1])];
        self.stream.launch(
            barycentrics::weigh_vertices,
            block_count(&[views, across, down])?,
            (
                self.scene,
                [divisor(across)?, divisor(down)?],
                &workspace.vertices,
                &workspace.corners,
                triangle,
                self.part(weights)?,
            ),
        )
    }
}
