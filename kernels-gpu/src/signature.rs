//! The hash that ties a kernel's PTX to its parameters.

use crate::element::Storable;
use core::marker::PhantomData;

/// Folds `value` into a signature, by one round of FNV-1a on whole words and a rotation.
pub(crate) const fn mix(signature: u64, value: u64) -> u64 {
    (signature ^ value).wrapping_mul(0x0100_0000_01b3).rotate_left(29)
}

/// A hash of some source text and some numbers.
pub const fn hash_of(text: &str, words: &[u64]) -> u64 {
    let (mut hash, mut position) = (!0, 0);
    while position < text.len() + words.len() {
        let is_text = position < text.len();
        let value =
            if is_text { text.as_bytes()[position] as u64 } else { words[position - text.len()] };
        (hash, position) = (mix(hash, value), position + 1);
    }
    hash
}

/// `Tag::<T>::VALUE` tells the element types apart, whatever alias names them. For any other type it is
/// that of [`Untagged`].
pub struct Tag<T>(PhantomData<T>);

impl<T: Storable> Tag<T> {
    /// An inherent constant comes before a trait's.
    pub const VALUE: u64 = T::TAG;
}

/// See [`Tag`].
pub trait Untagged {
    /// No element type has this tag.
    const VALUE: u64 = 0;
}

impl<T> Untagged for Tag<T> {}
