//! The crate `inbounds-kernels`.

/// A view over `T` and `N` has the auto traits of `&T`, and is `Clone` or `Copy` where `T` is.
macro_rules! borrows_t {
    (@each $view:ty, $([$($given:tt)+] => [$($bounds:tt)+]),+) => {$({
        fn check<T: $($given)+, const N: usize>() {
            implements!($view => $($bounds)+);
        }
    })+};
    ($view:ty) => {
        borrows_t!(
            @each $view,
            [Sized] => [Unpin],
            [Clone] => [Clone],
            [Copy] => [Copy],
            [Sync] => [Send + Sync],
            [crate::RefUnwindSafe] => [crate::UnwindSafe + crate::RefUnwindSafe]
        )
    };
}

mod blocks;
mod elements;
pub mod macros;
mod views;
