//! Static slices and strings in the layout of C, which code from two compilers can share.

use core::fmt;
use core::ops::Deref;

/// A `&'static [T]`.
#[repr(C)]
pub struct Span<T: 'static> {
    start: *const T,
    len: usize,
}

// SAFETY: it is a shared reference.
unsafe impl<T: Sync> Sync for Span<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Send for Span<T> {}

impl<T> Span<T> {
    /// Of all of `items`.
    pub const fn new(items: &'static [T]) -> Self {
        Self { start: items.as_ptr(), len: items.len() }
    }

    /// The slice that it was made from.
    pub const fn items(self) -> &'static [T] {
        // SAFETY: these are the parts of a static slice.
        unsafe { core::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T> Clone for Span<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<T> {}

impl<T> Deref for Span<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.items()
    }
}

impl<T: fmt::Debug> fmt::Debug for Span<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items().fmt(f)
    }
}

/// A `&'static str`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Text(Span<u8>);

impl Text {
    /// Of all of `text`.
    pub const fn new(text: &'static str) -> Self {
        Self(Span::new(text.as_bytes()))
    }

    /// The string that it was made from.
    pub const fn get(self) -> &'static str {
        // SAFETY: these are the bytes of a string.
        unsafe { core::str::from_utf8_unchecked(self.0.items()) }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get())
    }
}
