//! Vertex indices of any type, and the fault that reports a bad one.

use super::Scene;
use inbounds_kernels::prelude::*;

/// A triangle's three checked indices. Where one is bad: `BAD`, then its [`Form`] and its bits.
pub type Corners = Quad<u32>;

pub(super) const BAD: u32 = u32::MAX;

/// How to read the 64 bits of a bad index.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Form {
    /// As an `i64`.
    Signed,
    /// As a `u64`.
    Unsigned,
    /// As an `f64`.
    Float,
}

/// A type in which triangles name their vertices.
pub trait Index: Element {
    /// Of [`bits`](Self::bits).
    const FORM: Form;

    /// The value, widened.
    fn bits(self) -> u64;

    /// The value, or one past any count of vertices where it is negative or no whole number.
    #[inline(always)]
    fn position(self) -> u64 {
        self.bits()
    }
}

macro_rules! indices {
    ($($form:ident: $($integer:ty),*;)* ($($float:ty),*)) => {
        $($(impl Index for $integer {
            const FORM: Form = Form::$form;

            #[inline(always)]
            fn bits(self) -> u64 {
                self as u64
            }
        })*)*
        $(impl Index for $float {
            const FORM: Form = Form::Float;

            #[inline(always)]
            fn bits(self) -> u64 {
                f64::from(self).to_bits()
            }

            #[inline(always)]
            fn position(self) -> u64 {
                let whole = self as u32;
                if whole as $float == self { whole.into() } else { u64::MAX }
            }
        })*
    };
}

indices! {
    Signed: i8, i16, i32, i64;
    Unsigned: u8, u16, u32, u64;
    (f32, f64)
}

#[inline(always)]
pub(super) fn read_corners<I: Index>(triangle: Input<I, 1>, scene: Scene) -> Corners {
    let triangle = triangle.window(0, [3]);
    let indices = [triangle.read(0), triangle.read(1), triangle.read(2)];
    let mut corners = [
        indices[0].position() as u32,
        indices[1].position() as u32,
        indices[2].position() as u32,
        0,
    ];
    for corner in (0..3).rev() {
        if indices[corner].position() >= scene.vertices.into() {
            let bits = indices[corner].bits();
            corners = [BAD, I::FORM as u32, bits as u32, (bits >> 32) as u32];
        }
    }
    corners
}

/// Stops the thread with a fault that [`BadIndex::of_fault`] reads.
#[inline(always)]
pub(super) fn report(triangle: u32, [_, form, low, high]: Corners, vertices: usize) -> ! {
    let bits = u64::from(high) << 32 | u64::from(low);
    reject(form as u8, [bits, u64::from(triangle) << 32 | vertices as u64])
}

/// A visible triangle that names no vertex.
pub struct BadIndex {
    /// Its place among the triangles.
    pub triangle: usize,
    /// What it holds: a whole number, or else a float.
    pub index: Result<i128, f64>,
    /// How many vertices there are.
    pub vertices: usize,
}

impl BadIndex {
    /// From the numbers that the kernel rejected the triangle with.
    pub fn of_fault(code: u8, [bits, counts]: [u64; 2]) -> Self {
        let float = f64::from_bits(bits);
        let index = match u32::from(code) {
            form if form == Form::Signed as u32 => Ok((bits as i64).into()),
            form if form == Form::Unsigned as u32 => Ok(bits.into()),
            _ if float as i128 as f64 == float => Ok(float as i128),
            _ => Err(float),
        };
        Self { triangle: (counts >> 32) as usize, index, vertices: counts as u32 as usize }
    }
}
