//! A copy of an array with its axes in another order.

use super::choice::Rates;
use crate::array::{Batch, Batches, Layout, Strided, View, ViewMut};
use crate::common::{Result, block_count};
use crate::ops::shared::divisor;
use crate::runtime::{Buffer, Stream};
use inbounds_kernels::ops::convolve::rearrange::{
    AXES, Axes, MAX_SIDE, Order, rearrange, tile_len,
};
use inbounds_kernels::{Complex, Element};
use std::cmp::Reverse;

/// The time of moving an element, in products.
const COPY: f64 = 12.0;

/// An array with no gaps, and the way from or to the caller's.
pub(super) struct Rearranged {
    strides: Vec<isize>,
    pub len: usize,
    order: Order,
    blocks: usize,
    /// Where the source and the target reach, in one launch.
    spans: [Layout<1>; 2],
    others: Batches<2>,
}

impl Rearranged {
    /// Its axes lie in the order of their `ranks`. It is the source if it `is_written` first. `own` is
    /// not empty.
    pub fn new<T>(own: Strided, ranks: &[usize], is_written: bool) -> Result<Self> {
        assert!(!own.shape.contains(&0));
        let mut axes: Vec<_> = (0..own.shape.len()).collect();
        axes.sort_by_key(|&axis| ranks[axis]);
        let (mut strides, mut len) = (vec![0; axes.len()], 1);
        for &axis in &axes {
            (strides[axis], len) = (len as isize, len * own.shape[axis]);
        }
        let directed = |theirs, ours| if is_written { [ours, theirs] } else { [theirs, ours] };
        let each = axes.iter().map(|&axis| Batch {
            len: own.shape[axis],
            strides: directed(own.strides[axis], strides[axis]),
        });
        let (sets, others) =
            sets_of(each.filter(|axis| axis.len > 1).collect(), tile_len::<T>().isqrt());

        let lens = sets.each_ref().map(|set| set.iter().map(|axis| axis.len).product::<usize>());
        let (whole, shorter) = (tile_len::<T>(), usize::from(lens[1] < lens[0]));
        let side = lens[shorter].next_power_of_two().clamp(whole / MAX_SIDE, whole.isqrt());
        let sides = if shorter == 0 { [side, whole / side, 1] } else { [whole / side, side, 1] };
        let tiles = [0, 1, 2].map(|set| lens[set].div_ceil(sides[set]));
        let reach = |array: usize, side: fn(isize, isize) -> isize| -> isize {
            sets.iter()
                .flatten()
                .map(|axis| side(0, (axis.len as isize - 1) * axis.strides[array]))
                .sum()
        };
        let (lowest, starts) =
            ([0, 1].map(|i| reach(i, isize::min)), directed(own.offset as isize, 0));
        let spans = [0, 1].map(|i| Layout {
            offset: (starts[i] + lowest[i]) as usize,
            ..Layout::contiguous([(reach(i, isize::max) - lowest[i]) as usize + 1])
        });
        let [reads, writes, rest] =
            [0, 1, 2].map(|set| for_kernel(&sets[set], lens[set], tiles[set]));
        let order = Order {
            sets: [reads?, writes?, rest?],
            first: lowest.map(|low| -low as i64),
            log2_sides: [sides[0].ilog2(), sides[1].ilog2()],
        };
        Ok(Self { strides, len, order, blocks: block_count(&tiles)?, spans, others })
    }

    /// In place of `own`.
    pub fn strided<'a>(&'a self, own: Strided<'a>) -> Strided<'a> {
        Strided { offset: 0, strides: &self.strides, ..own }
    }

    /// An estimate, in microseconds.
    pub fn time<T>(&self, rates: &Rates) -> f64 {
        let bytes = 2.0 * (self.len / self.others.count() * size_of::<T>()) as f64;
        self.others.count() as f64 * rates.launch(self.blocks, COPY * tile_len::<T>() as f64, bytes)
    }

    /// From the first buffer to the second, which is held to be written.
    pub fn copy<T>(&self, stream: &Stream, buffers: [&Buffer; 2], is_whole: bool) -> Result<()> {
        macro_rules! copy {
            ($bits:ty) => {
                self.others.offsets(self.spans.map(|span| span.offset)).try_for_each(|offsets| {
                    let [source, view] = self.views::<$bits>(buffers, offsets);
                    let arguments = (source, ViewMut { view, is_whole }, self.order);
                    stream.launch(rearrange::<$bits>, self.blocks, arguments)
                })
            };
        }
        match size_of::<T>() {
            1 => copy!(u8),
            2 => copy!(u16),
            4 => copy!(u32),
            8 => copy!(u64),
            _ => copy!(Complex<f64>),
        }
    }

    fn views<'a, T: Element>(
        &self,
        buffers: [&'a Buffer; 2],
        offsets: [usize; 2],
    ) -> [View<'a, T, 1>; 2] {
        [0, 1].map(|i| View::new(buffers[i], Layout { offset: offsets[i], ..self.spans[i] }))
    }
}

/// The kernel's three sets, and the axes that it has no room for. The first two get `side` indices if they can.
fn sets_of(mut axes: Vec<Batch<2>>, side: usize) -> ([Vec<Batch<2>>; 3], Batches<2>) {
    let mut sets = [const { Vec::<Batch<2>>::new() }; 3];
    for array in [0, 1].repeat(AXES) {
        if sets[array].iter().map(|axis| axis.len).product::<usize>() < side {
            axes.sort_by_key(|axis| Reverse(axis.strides[array].unsigned_abs()));
            sets[array].extend(axes.pop());
        }
    }
    axes.sort_by_key(|axis| axis.len);
    sets[2] = axes.split_off(axes.len().saturating_sub(AXES));
    (sets, Batches(axes))
}

fn for_kernel(set: &[Batch<2>], len: usize, tiles: usize) -> Result<Axes> {
    let (lens, len) = ([divisor(1)?; AXES], divisor(len)?.get());
    let mut axes = Axes { strides: [[0; 2]; AXES], lens, tiles: divisor(tiles)?, len };
    for (i, axis) in set.iter().enumerate() {
        (axes.lens[i], axes.strides[i]) =
            (divisor(axis.len)?, axis.strides.map(|stride| stride as i64));
    }
    Ok(axes)
}
