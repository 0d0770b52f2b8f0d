//! Loads and stores on the GPU.
//!
//! They are `asm!` because rustc has no address spaces: through a pointer, shared memory and arrays
//! within structs would take the slower generic path, and a 16-byte access could be split. It also
//! keeps a kernel's data race from being undefined behaviour in Rust.
//!
//! What another thread can change is loaded as `volatile`, which the driver's compiler may not repeat. So
//! an index that has passed its check stays that index: see "Races" in docs/safety.md.

use super::BlockContext;
use crate::atomic::{AtomicNumber, Encoding, Update};
use crate::element::Element;
use crate::fault::Site;
use core::arch::asm;
use core::mem::transmute_copy;

/// An address in shared memory.
pub type SharedOffset = u32;

/// A block can reach no shared memory but its own.
#[derive(Clone, Copy)]
pub struct Owner;

/// Loads a `T` with `$load`, chosen by size. `$before` and `$after` surround the instruction.
macro_rules! load {
    ($before:literal, $load:literal, $after:literal, $register:ident, $($operands:tt)*) => {{
        macro_rules! word {
            ($word:ty, $class:ident, $suffix:literal) => {{
                let mut word: $word = 0;
                asm!(
                    concat!($before, $load, $suffix, " {0}, [{address}];", $after),
                    $register($class) word, $($operands)*
                );
                transmute_copy(&word)
            }};
        }
        match size_of::<T>() {
            // Little-endian, so the byte is the first of the 16-bit register.
            1 => word!(u16, reg16, ".u8"),
            2 => word!(u16, reg16, ".b16"),
            4 => word!(u32, reg32, ".b32"),
            8 => word!(u64, reg64, ".b64"),
            _ => {
                let [mut a, mut b, mut c, mut d] = [0u32; 4];
                asm!(
                    concat!($before, $load, ".v4.b32 {{{0}, {1}, {2}, {3}}}, [{address}];", $after),
                    $register(reg32) a, $register(reg32) b, $register(reg32) c, $register(reg32) d,
                    $($operands)*
                );
                transmute_copy(&[a, b, c, d])
            }
        }
    }};
}

/// Stores a `T` with `$store`, as `load!` loads one.
macro_rules! store {
    ($before:literal, $store:literal, $after:literal, $value:expr, $($operands:tt)*) => {{
        macro_rules! word {
            ($word:expr, $class:ident, $suffix:literal) => {
                asm!(
                    concat!($before, $store, $suffix, " [{address}], {0};", $after),
                    in($class) $word, $($operands)*, options(nostack)
                )
            };
        }
        match size_of::<T>() {
            1 => word!(u16::from(transmute_copy::<T, u8>(&$value)), reg16, ".u8"),
            2 => word!(transmute_copy::<T, u16>(&$value), reg16, ".b16"),
            4 => word!(transmute_copy::<T, u32>(&$value), reg32, ".b32"),
            8 => word!(transmute_copy::<T, u64>(&$value), reg64, ".b64"),
            _ => {
                let [a, b, c, d]: [u32; 4] = transmute_copy(&$value);
                asm!(
                    concat!($before, $store, ".v4.b32 [{address}], {{{0}, {1}, {2}, {3}}};", $after),
                    in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, $($operands)*, options(nostack)
                )
            }
        }
    }};
}

/// Updates a `T` in `$space` atomically, and gives what it held. Where that goes unused, the PTX build
/// puts in an instruction that does not wait for it.
macro_rules! update {
    ($space:literal, $how:expr, $value:expr, $($address:tt)*) => {{
        macro_rules! word {
            ($word:ty, $class:ident, $operation:literal, $bits:literal, [$only:expr]) => {{
                let old: $word;
                asm!(
                    concat!("atom", $space, $operation, $bits, " {0}, [{address}], {1};"),
                    out($class) old, in($class) transmute_copy::<T, $word>(&$only), $($address)*,
                    options(nostack)
                );
                transmute_copy::<$word, T>(&old)
            }};
            ($word:ty, $class:ident, $operation:literal, $bits:literal, [$first:expr, $second:expr]) => {{
                let old: $word;
                asm!(
                    concat!("atom", $space, $operation, $bits, " {0}, [{address}], {1}, {2};"),
                    out($class) old, in($class) transmute_copy::<T, $word>(&$first),
                    in($class) transmute_copy::<T, $word>(&$second), $($address)*, options(nostack)
                );
                transmute_copy::<$word, T>(&old)
            }};
        }
        macro_rules! by_size {
            ($operation:literal) => {
                by_size!($operation, [$value])
            };
            ($operation:literal, $operands:tt) => {
                match size_of::<T>() {
                    2 => word!(u16, reg16, $operation, "16", $operands),
                    4 => word!(u32, reg32, $operation, "32", $operands),
                    _ => word!(u64, reg64, $operation, "64", $operands),
                }
            };
        }
        let swap_if = |expected: T, new: T| by_size!(".cas.b", [expected, new]);
        match ($how, T::ENCODING, size_of::<T>()) {
            (Update::SwapIf(expected), ..) => swap_if(expected, $value),
            (Update::Add, Encoding::Float, 2) => by_size!(".add.noftz.f"),
            (_, _, 2) => by_swapping($how, $value, swap_if),
            (Update::Add, Encoding::Float, _) => by_size!(".add.f"),
            (Update::Add, ..) => by_size!(".add.u"),
            (Update::Swap, ..) => by_size!(".exch.b"),
            (Update::Min, Encoding::Signed, _) => by_size!(".min.s"),
            (Update::Min, ..) => by_size!(".min.u"),
            (Update::Max, Encoding::Signed, _) => by_size!(".max.s"),
            (Update::Max, ..) => by_size!(".max.u"),
        }
    }};
}

/// An update for which the oldest GPU has no instruction.
#[inline(always)]
fn by_swapping<T: AtomicNumber>(how: Update<T>, value: T, swap_if: impl Fn(T, T) -> T) -> T {
    let mut expected = T::zeroed();
    loop {
        let old = swap_if(expected, T::updated(expected, how, value));
        if bytemuck::cast::<T, u16>(old) == bytemuck::cast::<T, u16>(expected) {
            return old;
        }
        expected = old;
    }
}

/// # Safety
/// `address` holds an aligned `T` that nothing writes during the launch.
#[inline(always)]
#[allow(unused_assignments, reason = "only a conditional load reads its zeros")]
pub unsafe fn load_constant<T: Element>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        load!("", "ld.global.nc", "", out, address = in(reg64) address, options(nostack, pure, readonly))
    }
}

/// A predicated load and no branch, so that many can be in flight at once.
///
/// # Safety
/// As for [`load_constant`], where `wanted` is not zero.
#[inline(always)]
pub unsafe fn load_constant_or_zero<T: Element>(address: usize, wanted: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        load!(
            "{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0; @p ", "ld.global.nc", " }}", inout,
            address = in(reg64) address, wanted = in(reg32) wanted,
            options(nostack, pure, readonly)
        )
    }
}

/// # Safety
/// `address` is that of an element of an array.
#[inline(always)]
pub unsafe fn prefetch(address: usize) {
    // SAFETY: the caller's promise.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nostack)) }
}

#[allow(unused_assignments, reason = "only a conditional load reads its zeros")]
impl BlockContext {
    /// The PTX build declares this symbol, and the launch gives it its size.
    #[inline(always)]
    pub(crate) fn shared_base(&self) -> SharedOffset {
        let base;
        // SAFETY: takes an address and touches nothing.
        unsafe {
            asm!("mov.b32 {}, inbounds_shared;", out(reg32) base, options(nostack, pure, nomem))
        };
        base
    }

    #[inline(always)]
    pub(crate) fn owner(&self) -> Owner {
        Owner
    }

    #[inline(always)]
    pub(crate) fn of(&self, _: Owner) -> &Self {
        self
    }

    /// # Safety
    /// `address` holds an aligned `T`.
    #[inline(always)]
    pub(crate) unsafe fn load<T: Element>(&self, address: usize, _: Site) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            load!("", "ld.volatile.global", "", out, address = in(reg64) address, options(nostack, readonly))
        }
    }

    /// # Safety
    /// `address` holds an aligned `T` that this launch may write.
    #[inline(always)]
    pub(crate) unsafe fn store<T: Element>(&self, address: usize, value: T, _: Site) {
        // SAFETY: the caller's promise.
        unsafe { store!("", "st.global", "", value, address = in(reg64) address) }
    }

    /// # Safety
    /// As for [`store`](Self::store), where `wanted` is not zero.
    #[inline(always)]
    pub(crate) unsafe fn store_if<T: Element>(
        &self,
        address: usize,
        value: T,
        wanted: u32,
        _: Site,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            store!(
                "{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0; @p ", "st.global", " }}", value,
                address = in(reg64) address, wanted = in(reg32) wanted
            )
        }
    }

    /// # Safety
    /// As for [`store`](Self::store).
    #[inline(always)]
    pub(crate) unsafe fn update<T: AtomicNumber>(
        &self,
        address: usize,
        how: Update<T>,
        value: T,
        _: Site,
    ) -> T {
        // SAFETY: the caller's promise.
        unsafe { update!(".global", how, value, address = in(reg64) address) }
    }

    /// # Safety
    /// An aligned `T` at `offset` lies in the block's shared memory.
    #[inline(always)]
    pub(crate) unsafe fn update_shared<T: AtomicNumber>(
        &self,
        offset: SharedOffset,
        how: Update<T>,
        value: T,
        _: Site,
    ) -> T {
        // SAFETY: the caller's promise.
        unsafe { update!(".shared", how, value, address = in(reg32) offset) }
    }

    /// # Safety
    /// An aligned `T` at `offset` lies in the block's shared memory.
    #[inline(always)]
    pub(crate) unsafe fn load_shared<T: Element>(&self, offset: SharedOffset, _: Site) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            load!("", "ld.volatile.shared", "", out, address = in(reg32) offset, options(nostack, readonly))
        }
    }

    /// # Safety
    /// An aligned `T` at `offset` lies in the block's shared memory.
    #[inline(always)]
    pub(crate) unsafe fn store_shared<T: Element>(&self, offset: SharedOffset, value: T, _: Site) {
        // SAFETY: the caller's promise.
        unsafe { store!("", "st.shared", "", value, address = in(reg32) offset) }
    }

    /// # Safety
    /// As for [`store_shared`](Self::store_shared).
    #[inline(always)]
    pub(crate) unsafe fn store_shared_if<T: Element>(
        &self,
        offset: SharedOffset,
        value: T,
        wanted: u32,
        _: Site,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            store!(
                "{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0; @p ", "st.shared", " }}", value,
                address = in(reg32) offset, wanted = in(reg32) wanted
            )
        }
    }

    /// # Safety
    /// As for [`store_shared`](Self::store_shared) and [`load_constant_or_zero`].
    #[inline(always)]
    pub(crate) unsafe fn copy_to_shared<T: Element>(
        &self,
        offset: SharedOffset,
        address: usize,
        wanted: u32,
        site: Site,
    ) {
        macro_rules! copy {
            ($type:literal, $words:literal, $zero:literal, $cache:literal, $bytes:literal) => {
                asm!(
                    concat!(
                        "{{ .reg .pred p; .reg .b32 a, b, c, d; setp.ne.b32 p, {wanted}, 0;\n",
                        "mov.b32 a, 0; ", $zero, "@p ld.global.nc", $type, " ", $words, ", [{address}]; ",
                        "st.shared", $type, " [{offset}], ", $words, ";",
                        // With a source size of zero it reads nothing, and writes zeros.
                        " // sm_80: selp.b32 a, ", $bytes, ", 0, p; ",
                        "cp.async", $cache, ".shared.global [{offset}], [{address}], ", $bytes, ", a;\n\t}}"
                    ),
                    offset = in(reg32) offset, address = in(reg64) address,
                    wanted = in(reg32) wanted, options(nostack)
                )
            };
        }
        // SAFETY: the caller's promise. The PTX build makes a thread wait for its copies before it
        // exits, so that none can land in another block's memory.
        unsafe {
            match size_of::<T>() {
                4 => copy!(".b32", "a", "", ".ca", "4"),
                8 => copy!(".v2.b32", "{{a, b}}", "mov.b32 b, 0; ", ".ca", "8"),
                16 => copy!(
                    ".v4.b32",
                    "{{a, b, c, d}}",
                    "mov.b32 b, 0; mov.b32 c, 0; mov.b32 d, 0; ",
                    ".cg",
                    "16"
                ),
                _ => self.store_shared(offset, load_constant_or_zero::<T>(address, wanted), site),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn await_copies(&self, pending: usize) {
        macro_rules! wait {
            ($pending:literal) => {
                asm!(
                    concat!("// sm_80: cp.async.commit_group; cp.async.wait_group ", $pending, ";"),
                    options(nostack)
                )
            };
        }
        // SAFETY: a wait has no preconditions.
        unsafe {
            match pending {
                0 => wait!("0"),
                1 => wait!("1"),
                2 => wait!("2"),
                _ => wait!("3"),
            }
        }
    }
}
