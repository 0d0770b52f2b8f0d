//! Kernels with every kind of parameter.

/// `y = factor * x`.
///
/// Any number of blocks is right.
#[kernel]
pub fn scale(block: &mut Block<64>, x: Input<f32, 2>, y: Output<f32, 2>, factor: f32) {
    block.map(x, y, |x| factor * x);
}

/// `y += STEP * x`, with a thread for each element.
#[kernel(for T in [f16, bf16, f32, f64], for STEP in [1, 3])]
pub fn add<T: Float, const STEP: u8>(block: &mut Block<64>, x: Input<T, 1>, y: InOut<T, 1>) {
    block.phase(|thread| {
        let i = thread.global_index();
        if i < y.len() {
            let term = T::Wide::from(f32::from(STEP)) * x.read(i).widen();
            y.write(thread, i, T::narrow(y.read(thread, i).widen() + term));
        }
    });
}

#[kernel(for T in [bool, u8, i16, i64, Complex<f32>])]
pub fn copy<T: Storable>(block: &mut Block<64>, x: Input<T, 1>, y: Output<T, 1>) {
    block.map(x, y, |x| x);
}

/// Writes each value as a float.
#[kernel]
pub fn echo(
    block: &mut Block<1>,
    flag: bool,
    byte: i8,
    seed: u64,
    half: f16,
    wave: Complex<f64>,
    pair: [u16; 2],
    device: f64,
    out: Output<f64, 1>,
) {
    let [flag, first, second] = [flag.into(), pair[0], pair[1]].map(f64::from);
    let values = [flag, byte.into(), seed as f64, half.into(), wave.im, first, second, device];
    block.phase(|thread| (0..8).for_each(|i| out.write(thread, i, values[i])));
}

#[kernel]
pub fn take(block: &mut Block<1>, x: Input<f32, 1>, index: i64, y: Output<f32, 1>) {
    block.phase(|thread| y.write(thread, 0, x.read(index)));
}

#[kernel]
pub fn is_contiguous(block: &mut Block<1>, x: Input<f32, 1>, y: Output<bool, 1>) {
    block.phase(|thread| y.write(thread, 0, x.contiguous().is_some()));
}

#[kernel]
pub fn divide(block: &mut Block<1>, by: i32, y: Output<i32, 1>) {
    block.phase(|thread| y.write(thread, 0, 12 / by));
}

#[kernel]
pub fn count_racily(block: &mut Block<2>, count: InOut<f32, 1>) {
    block.phase(|thread| count.write(thread, 0, count.read(thread, 0) + 1.0));
}

/// Raises `flags[0]`, and waits until someone else raises `flags[1]`.
#[kernel]
pub fn handshake(block: &mut Block<1>, flags: InOut<u32, 1>) {
    block.phase(|thread| {
        flags.atomic_add(thread, 0, 1);
        while flags.atomic_add(thread, 1, 0) == 0 {}
    });
}

/// A block for each row.
#[kernel]
pub fn reverse_rows(block: &mut Block<32>, rows: RaggedInput<f32>, reversed: RaggedOutput<f32>) {
    let (x, y) = (rows.at(block.index()), reversed.at(block.index()));
    block.phase(|thread| {
        for i in (thread.index()..x.len()).step_by(32) {
            y.write(thread, x.len() - 1 - i, x.read(i));
        }
    });
}

#[derive(Record)]
pub struct Particle<'k> {
    pub mass: f32,
    pub grid: Input<'k, f32, 2>,
    pub series: List<'k, f32, 1>,
}

/// `mass * (grid[1, 0] + the sum of all series)`, with a block for each particle.
#[kernel]
pub fn weigh(block: &mut Block<1>, particles: Records<Particle>, out: Output<f32, 1>) {
    let Particle { mass, grid, series } = particles.at(block.index());
    let sum: f32 = series.iter().flat_map(|one| (0..one.len()).map(move |i| one.read(i))).sum();
    block
        .phase(|thread| out.write(thread, thread.global_index(), mass * (grid.read([1, 0]) + sum)));
}

#[kernel]
pub fn sum_quads(block: &mut Block<1>, quads: Input<Quad<f32>, 1>, sums: Output<f32, 1>) {
    block.map(quads, sums, |quad| quad.iter().sum());
}

/// Copies the element (1, 2) of the last grid to (0, 1) of the first.
#[kernel]
pub fn grids(block: &mut Block<1>, x: tuning::InputGrids<f32, 2>, y: tuning::OutputGrids<f32, 2>) {
    block.phase(|thread| {
        y.at(0).place([0, 1]).write_clipped(thread, x.at(1).place([1, 2]).read_or_zero())
    });
}

macro_rules! namesakes {
    ($($module:ident: $value:literal),*) => {$(
        pub mod $module {
            #[kernel]
            pub fn fill(block: &mut Block<1>, y: Output<f32, 1>) {
                block.phase(|thread| y.write(thread, 0, $value));
            }
        }
    )*};
}

namesakes!(left: 1.0, right: 2.0);
