#!/bin/sh
# Cargo runs this in place of rustc, with that as the first argument.
set -eu

# What the expansion of `#[kernel]` needs, in each crate that can name it.
case " $* " in
*" inbounds_kernels="*) set -- "$@" '-Zcrate-attr=feature(abi_ptx,asm_experimental_arch,linkage)' -Aunused_features ;;
esac

# The published `cuda_std` 0.2.2 is compiled from a copy, without what today's rustc rejects. Its float
# functions need another code generator, so they are made private, where rustc does not suggest them.
if [ "${CARGO_CRATE_NAME:-}" = cuda_std ]; then
    source=$CARGO_MANIFEST_DIR/src copy=$CARGO_TARGET_DIR/cuda_std
    rm -rf "$copy"
    cp -R "$source" "$copy"
    chmod -R u+w "$copy"
    sed -e 's/ register_attr,//; s/ asm,//; s/register_attr(nvvm_internal)//' \
        -e 's/extern crate alloc;/& macro_rules! asm { ($($t:tt)*) => { core::arch::asm!($($t)*) } }/' \
        -e 's/pub mod float;/mod float;/; s/pub use float/use float/' "$source/lib.rs" >"$copy/lib.rs"
    sed -e 's/#\[nvvm_internal(addrspace(3))\]//' "$source/shared.rs" >"$copy/shared.rs"
    # Otherwise cargo would find the copy newer than its build.
    find "$copy" -exec touch -r "$source/lib.rs" {} +
    for word; do
        shift
        case $word in *src/lib.rs) word=$copy/lib.rs ;; esac
        set -- "$@" "$word"
    done
fi

exec "$@"
