//! Elements, indices and re-exports.

use inbounds_kernels::bytemuck::Pod;
use inbounds_kernels::{
    Atomic, Complex, Coordinate, Element, Index, Kernel, Quad, Record, bf16, f16, fma,
};

fn elements<T: Element, A: Atomic, Any>() {
    implements!(T => Pod + Send + Sync);
    implements!(u8, u16, u32, u64, i8, i16, i32, i64 => Element);
    implements!(f16, bf16, f32, f64, Complex<f32>, Complex<f64> => Element);
    implements!(Quad<f16>, Quad<bf16>, Quad<f32>, Quad<u32>, Quad<i32> => Element);
    implements!(A => Element + Ord);
    implements!(u32, i32, u64, i64 => Atomic);
    let _: fn(Quad) -> [f32; 4] = |quad| quad;
    let _: fn(Quad<Any>) -> [Any; 4] = |quad| quad;
    let _: fn(f32, f32, f32) -> f32 = fma;
}

fn indices<C: Coordinate, I: Index<N>, const N: usize>(position: [C; N]) -> impl Index<N> {
    implements!(C, I => Copy);
    implements!(i32, u32, i64, u64, isize, usize => Coordinate + Index<1>);
    let _: fn(C) -> i64 = Coordinate::widen;
    let _: fn(I) -> [i64; N] = Index::coordinates;
    position
}

/// Users may implement both traits, so neither can gain a required item or a supertrait.
#[derive(Clone, Copy)]
struct Origin;

impl Coordinate for Origin {
    fn widen(self) -> i64 {
        0
    }
}

impl<const N: usize> Index<N> for Origin {
    fn coordinates(self) -> [i64; N] {
        [0; N]
    }
}

fn numbers() -> (inbounds::f16, inbounds::bf16, inbounds::Complex<f32>) {
    (f16::from_f32(0.0), bf16::from_f32(0.0), Complex { re: 0.0, im: 0.0 })
}

/// The host's traits are these very ones.
fn traits<
    T: Element,
    K: Kernel,
    R: Record,
    HT: inbounds::Element,
    HK: inbounds::Kernel,
    HR: inbounds::Record,
>() {
    implements!(T, HT => Element + inbounds::Element);
    implements!(K, HK => Kernel + inbounds::Kernel);
    implements!(R, HR => Record + inbounds::Record);
}
