//! Names every documented item of release 0.1.0, so that `cargo check` fails when one breaks.
//! An error here is an error for users: mend the library, not this crate.
//!
//! A function is pinned by coercing it to a pointer of its released type, from generic code with
//! exactly the released bounds. A type parameter stands for each `impl Trait` argument.

#![allow(dead_code, reason = "nothing here is called: it only has to type-check")]
#![allow(clippy::type_complexity, reason = "signatures are spelled out")]
#![allow(clippy::extra_unused_lifetimes, reason = "the lint overlooks their use in bodies")]

use std::panic::{RefUnwindSafe, UnwindSafe};

inbounds_kernels::embed_ptx!();

/// Each type meets the bounds. The types may name the generics in scope, but the bounds may not.
macro_rules! implements {
    ($($subject:ty),+ => $($bounds:tt)+) => {{
        fn holds<Subject: $($bounds)+>() {}
        $(holds::<$subject>();)+
    }};
}

/// A type over `T` and `N` has each auto trait, and each trait listed, whenever `T` has it.
macro_rules! follows_t {
    (@each $outer:ty, $($bound:path),+) => {$({
        fn check<T: $bound, const N: usize>() {
            implements!($outer => $bound);
        }
    })+};
    ($outer:ty $(=> $($derived:path),+)?) => {
        follows_t!(
            @each $outer, Send, Sync, Unpin, crate::UnwindSafe, crate::RefUnwindSafe
            $($(, $derived)+)?
        )
    };
}

mod host;
mod kernels;

/// All the auto traits.
trait Auto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}

impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Auto for T {}

fn main() {}
