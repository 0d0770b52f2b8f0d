//! Tiles and records in shared memory.

use crate::THREADS;
use inbounds_kernels::bytemuck::{Pod, Zeroable};
use inbounds_kernels::prelude::*;

/// Writes the transpose of each 5 x 24 tile, from `start` and then 5 rows further each time.
#[kernel(for T in [f16, f32, f64], for STAGES in [1, 2, 4])]
pub fn transpose<T: Element, const STAGES: usize>(
    block: &mut Block<THREADS>,
    start: [i64; 2],
    source: Input<T, 2>,
    targets: Output<T, 3>,
    tile: SharedTile<T, 5, 24, STAGES>,
) {
    block.pipeline(
        targets.shape()[0],
        |loader| {
            tile.load(loader, source, [start[0].wrapping_add(5 * loader.step() as i64), start[1]])
        },
        |block, step| {
            block.phase(|thread| {
                for i in (thread.index()..5 * 24).step_by(THREADS) {
                    targets.write(
                        thread,
                        [step, i / 5, i % 5],
                        tile.at(step).read(thread, [i % 5, i / 5]),
                    );
                }
            });
        },
    );
}

/// Makes one access, of the kind `how`, at `index`.
#[kernel]
pub fn reach(
    block: &mut Block<32>,
    how: u32,
    index: [i64; 2],
    tile: SharedTile<f16, 16, 16>,
    pairs: SharedRecords<[u32; 2], 3>,
) {
    block.warp_phase(&mut block.per_warp(Sums::<16, 8>::ZERO), |warp, sums| match how {
        0 => warp.each_thread(|thread| tile.write(thread, index, f16::ONE)),
        1 => warp.each_thread(|thread| _ = tile.read(thread, index)),
        2 => warp.each_thread(|thread| _ = tile.read_quad(thread, index)),
        3 => warp.each_thread(|thread| pairs.write(thread, index[0], [1, 2])),
        4 => warp.each_thread(|thread| _ = pairs.read(thread, index[0])),
        _ => sums.add_product(warp, tile, tile, index.map(|i| i as usize)),
    });
}

/// Reads the stage that is still being loaded.
#[kernel]
pub fn read_early(block: &mut Block<1>, source: Input<f32, 2>, tile: SharedTile<f32, 1, 4, 2>) {
    block.pipeline(
        2,
        |loader| tile.load(loader, source, [0, 0]),
        |block, step| block.phase(|thread| _ = tile.at(step + 1).read(thread, [0, 0])),
    );
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "inbounds_kernels::bytemuck")]
#[repr(C)]
pub struct Sample {
    value: f64,
    owner: u16,
    flags: [u8; 6],
}

/// Each thread writes the fields of the next one's record.
#[kernel]
pub fn pass_records(
    block: &mut Block<THREADS>,
    fields: Output<f64, 2>,
    samples: SharedRecords<Sample, THREADS>,
) {
    block.phase(|thread| {
        let i = thread.index();
        samples.write(
            thread,
            i,
            Sample { value: i as f64 / 3.0, owner: 300 + i as u16, flags: [i as u8; 6] },
        );
    });
    block.phase(|thread| {
        let Sample { value, owner, flags } = samples.read(thread, (thread.index() + 1) % THREADS);
        for (i, field) in [value, owner.into(), flags[5].into()].into_iter().enumerate() {
            fields.write(thread, [thread.index(), i], field);
        }
    });
}
