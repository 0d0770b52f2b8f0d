//! The launches of a rasterisation.

use super::mesh::Mesh;
use super::plan::{Painter, Plan};
use super::{Depth, Nearest, RasterViews, Rasterization, VertexIndex};
use crate::launch::{OrEmpty, block_count};
use crate::ops::divisor;
use crate::{Array, Element, Result, Stream, ViewMut};
use inbounds_kernels::Quad;
use inbounds_kernels::ops::rasterize::index::Corners;
use inbounds_kernels::ops::rasterize::{
    Scene, Vertex, barycentrics, claim, dense, mesh::Shares, prepare, sparse, tile,
};
use std::ops::Range;

//VARIANTS
pub fn sparse_most() -> usize {
    match super::plan::hook("S", 0) {
        _ => sparse::TRIANGLES,
    }
}
pub fn dense_many() -> usize {
    match super::plan::hook("D", 0) {
        _ => dense::MANY,
    }
}

/// The arrays that the launches of one round of views pass on to each other.
struct Workspace {
    vertices: Array<Vertex, 1>,
    corners: Array<Corners, 1>,
    /// The marks of the tiles, and then the heads of the bins. One launch clears both.
    words: Array<u32, 1>,
    /// How many tiles have a mark.
    marks: usize,
    links: Array<Quad<u32>, 2>,
    canvas: Array<u64, 3>,
}

impl Workspace {
    fn heads(&self) -> Range<usize> {
        self.marks * claim::MARK_PITCH..self.words.len()
    }
}

/// One round of launches.
struct Round<'a> {
    stream: &'a Stream,
    plan: &'a Plan,
    scene: Scene,
    views: Range<usize>,
}

/// All the arguments have been checked against each other.
pub(super) fn rasterize<I: VertexIndex>(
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
    let marks = if plan.has_claims { at_once * plan.tiles[0] * plan.tiles[1] } else { 0 };
    let mut workspace = Workspace {
        vertices: stream.unwritten([at_once.next_multiple_of(group) * vertices])?,
        corners: stream.unwritten([triangles])?,
        words: stream
            .unwritten([marks * claim::MARK_PITCH + at_once * plan.bins.words() as usize + 1])?,
        marks,
        links: stream.unwritten([at_once, triangles])?,
        canvas: stream.unwritten([at_once, height, width])?,
    };
    (0..views).step_by(at_once).try_for_each(|first| {
        let views = first..views.min(first + at_once);
        let scene = Scene {
            size: [width as i32, height as i32],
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
        if plan.has_claims {
            round.claim(&mut workspace)?;
        }
        round.draw(mesh, &mut workspace)?;
        round.finish(&workspace, &mut images)?;
        round.weigh_vertices(&workspace, &mut images)
    })
}

impl Round<'_> {
    /// The shares of `items` in each view, of which a block takes `at_once` in all, and the blocks.
    fn share_out(&self, items: usize, at_once: usize) -> Result<(Shares, usize)> {
        let (group, of_each_view) = (1 << self.plan.group_shift, at_once >> self.plan.group_shift);
        let in_group = items.div_ceil(of_each_view);
        let blocks = block_count(&[in_group, self.views.len().div_ceil(group)])?;
        Ok((Shares { blocks: divisor(in_group)?, items: of_each_view as u32 }, blocks))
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
        let Workspace { vertices, corners, words, canvas, .. } = workspace;
        let (shares, vertex_blocks) =
            self.share_out(self.scene.vertices as usize, prepare::THREADS)?;
        let mut blocks = 0;
        let ends = [
            corners.len().div_ceil(prepare::THREADS),
            vertex_blocks,
            words.len().div_ceil(prepare::CLEARED),
        ]
        .map(|count| {
            blocks += count;
            blocks as u32
        });
        let jobs = prepare::Jobs {
            ends,
            shares,
            is_row_first: mesh.is_face_model.into(),
            drawn_between: if mesh.is_face_model {
                [-1.0, self.scene.size[0] as f32]
            } else {
                [f32::NEG_INFINITY, f32::INFINITY]
            },
        };
        let cells = if self.plan.has_claims { 0 } else { canvas.len() };
        let given = mesh.vertices.slice(0, self.views.clone())?;
        self.stream.launch_chained::<I::Prepare>(
            blocks + cells.div_ceil(prepare::CLEARED),
            (
                self.scene,
                jobs,
                given,
                mesh.triangles,
                vertices,
                corners,
                words,
                canvas.strided_mut(0, [cells], [1])?,
            ),
        )
    }

    fn tiles(&self) -> Result<(tile::Tiles, usize)> {
        let [across, down] = self.plan.tiles;
        let tiles =
            tile::Tiles { across: divisor(across)?, down: divisor(down)?, bins: self.plan.bins };
        Ok((tiles, block_count(&[self.views.len(), across, down])?))
    }

    fn claim(&self, workspace: &mut Workspace) -> Result<()> {
        let Workspace { vertices, corners, words, canvas, marks, .. } = workspace;
        let ((shares, blocks), [across, down]) =
            (self.share_out(corners.len(), claim::THREADS)?, self.plan.tiles);
        let strides = [down * across, across, 1].map(|tiles| (tiles * claim::MARK_PITCH) as isize);
        let by_tile = words.strided_mut(0, [self.views.len(), down, across], strides)?;
        self.stream.launch_chained::<claim::mark_tiles>(
            blocks,
            (self.scene, shares, corners.view(), vertices.view(), by_tile),
        )?;
        let ((tiles, blocks), marks) =
            (self.tiles()?, words.strided(0, [*marks], [claim::MARK_PITCH as isize])?);
        self.stream.launch_chained::<claim::clear_tiles>(
            blocks,
            (tiles, marks, OrEmpty(Some(canvas.view_mut()))),
        )
    }

    fn draw<I: VertexIndex>(&self, mesh: Mesh<I>, workspace: &mut Workspace) -> Result<()> {
        let heads = workspace.heads();
        let Workspace { vertices, corners, words, links, canvas, .. } = workspace;
        let at_once = match self.plan.painter {
            Painter::DenseFew => dense::FEW,
            Painter::DenseMany => super::run::dense_many(),
            Painter::Sparse(triangles) => triangles,
        };
        let ((shares, blocks), no_flags) =
            (self.share_out(corners.len(), at_once)?, self.stream.unwritten([0; 2])?);
        let arguments = (
            self.scene,
            shares,
            corners.view(),
            vertices.view(),
            canvas.strided_mut(0, [canvas.len()], [1])?,
            mesh.visible.map_or(Ok(no_flags.view()), |all| all.slice(0, self.views.clone()))?,
            self.plan.bins,
            words.view_mut().slice(0, heads)?,
            links,
        );
        //ARMS
        //END
        match self.plan.painter {
            Painter::DenseFew => {
                self.stream.launch_chained::<dense::draw_dense_few>(blocks, arguments)
            }
            Painter::DenseMany => {
                self.stream.launch_chained::<dense::draw_dense_many>(blocks, arguments)
            }
            Painter::Sparse(_) => {
                self.stream.launch_chained::<sparse::draw_sparse>(blocks, arguments)
            }
        }
    }

    fn finish(&self, workspace: &Workspace, images: &mut RasterViews) -> Result<()> {
        let (Workspace { vertices, corners, words, links, canvas, marks }, (tiles, blocks)) =
            (workspace, self.tiles()?);
        let arguments = (
            self.scene,
            tiles,
            canvas.view(),
            words.view().slice(0, workspace.heads())?,
            words.strided(0, [*marks], [claim::MARK_PITCH as isize])?,
            OrEmpty(Some(self.part(&mut images.triangle)?)),
            self.part_or_empty(&mut images.depth)?,
            self.part_or_empty(&mut images.mask)?,
            self.part_or_empty(&mut images.coverage)?,
            corners.view(),
            vertices.view(),
            links,
        );
        self.stream.launch_chained::<tile::finish_tiles>(blocks + 1, arguments)
    }

    fn weigh_vertices(&self, workspace: &Workspace, images: &mut RasterViews) -> Result<()> {
        let Some(weights) = &mut images.barycentrics else { return Ok(()) };
        let triangle = images.triangle.view.slice(0, self.views.clone())?;
        let [views, height, width] = triangle.shape();
        let [across, down] =
            [width.div_ceil(barycentrics::SIZE[0]), height.div_ceil(barycentrics::SIZE[1])];
        self.stream.launch_chained::<barycentrics::weigh_vertices>(
            block_count(&[views, across, down])?,
            (
                self.scene,
                [divisor(across)?, divisor(down)?],
                workspace.corners.view(),
                workspace.vertices.view(),
                triangle,
                self.part(weights)?,
            ),
        )
    }
}
