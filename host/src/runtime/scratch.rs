//! Scratch memory: what another framework lends to a call for its temporary arrays.

use crate::common::{Error, Result};

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// That of CUDA's own allocations, which keeps a warp's accesses within their cache lines.
const ALIGNMENT: usize = 256;

/// What temporary arrays of these sizes in bytes need, wherever the memory starts.
pub(crate) fn scratch_bytes(arrays: impl IntoIterator<Item = usize>) -> usize {
    let padded =
        arrays.into_iter().map(|bytes| bytes.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT));
    match padded.fold(0, usize::saturating_add) {
        0 => 0,
        total => total.saturating_add(ALIGNMENT),
    }
}

/// It is handed out once, from its start.
pub(crate) struct Scratch {
    next: AtomicUsize,
    end: usize,
}

impl Scratch {
    #[cfg(any(test, feature = "foreign"))]
    pub fn new(addresses: std::ops::Range<usize>) -> Self {
        Self { next: addresses.start.into(), end: addresses.end }
    }

    pub(super) fn take(&self, bytes: usize) -> Result<usize> {
        let after = |next: usize| next.next_multiple_of(ALIGNMENT).checked_add(bytes);
        let fitting = |next| after(next).filter(|&after| after <= self.end);
        let taken = self.next.try_update(Relaxed, Relaxed, fitting);
        let start =
            taken.map_err(|_| Error::invalid("scratch", "is smaller than the plan needs"))?;
        Ok(start.next_multiple_of(ALIGNMENT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scratch_asks_for_enough_at_any_alignment() {
        let sizes = [1, 256, 1000];
        let bytes = scratch_bytes(sizes);
        assert!(Scratch::new(0..0).take(1).is_err());
        for start in [4096, 4097, 4351] {
            let (scratch, mut free) = (Scratch::new(start..start + bytes), start);
            for len in sizes {
                let address = scratch.take(len).unwrap();
                assert!(address >= free && address.is_multiple_of(16));
                free = address + len;
            }
            assert!(free <= start + bytes && scratch.take(257).is_err());
        }
    }
}
