//! The procedural macros of `inbounds-kernels`, which re-exports and documents them.

mod export;
mod inline;
mod instances;
mod kernel;
mod record;
mod types;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use std::env::var;
use std::path::Path;
use syn::visit_mut::VisitMut;
use syn::{DeriveInput, Error, Item, ItemFn, parse_macro_input, parse_quote};

/// Derives the GPU entry point, the CPU entry point and the launch's types from one function.
///
/// | option | |
/// | --- | --- |
/// | `min_blocks = N` | limits registers so that N blocks fit on a multiprocessor |
/// | `for T in [f32, f64]` | builds the kernel for each value of a generic parameter, which is an element type or a constant |
#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let options = parse_macro_input!(attribute as instances::Options);
    let mut function = parse_macro_input!(item as ItemFn);
    inline::Inliner.visit_block_mut(&mut function.block);
    kernel::expand(&options, function).unwrap_or_else(Error::into_compile_error).into()
}

/// Puts `#[inline(always)]` on a function, or on all those of an `impl` or a trait, and on the closures that
/// they pass.
///
/// A kernel's helpers want it. On the CPU, only what is inlined into the kernel gets fused multiply-adds
/// and wide vectors. `#[kernel]` does the same for the closures in its own function.
#[proc_macro_attribute]
pub fn inline_all(attribute: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(attribute as syn::parse::Nothing);
    let mut item = parse_macro_input!(item as Item);
    inline::Inliner.visit_item_mut(&mut item);
    item.into_token_stream().into()
}

/// Lets a struct of scalars, `Input`s and `List`s be the element of a `Records` array.
#[proc_macro_derive(Record)]
pub fn record(item: TokenStream) -> TokenStream {
    let definition = parse_macro_input!(item as DeriveInput);
    record::expand(&definition).unwrap_or_else(Error::into_compile_error).into()
}

/// `cuda_std::kernel` leaves this attribute for its own code generator. rustc's back end wants the
/// `ptx-kernel` ABI instead. The symbol stays mangled, so that two modules can use one name.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn nvvm_internal(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(item as ItemFn);
    function.sig.abi = Some(parse_quote!(extern "ptx-kernel"));
    function.attrs.retain(|attribute| !attribute.path().is_ident("no_mangle"));
    function.attrs.push(parse_quote!(#[linkage = "external"]));
    function.into_token_stream().into()
}

/// The text of the crate's PTX: what its build script made, else the file of `cargo xtask build-ptx`.
/// Python keeps the PTX beside the library.
#[doc(hidden)]
#[proc_macro]
pub fn ptx_text(_: TokenStream) -> TokenStream {
    let folder = var("CARGO_MANIFEST_DIR").unwrap_or_default();
    let text = if export::is_for_python() {
        quote!("")
    } else if var("INBOUNDS_BUILT_PACKAGE").is_ok_and(|built| built == folder) {
        quote!(include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")))
    } else if Path::new(&folder).join("ptx/sm_75.ptx").exists() {
        quote!(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/sm_75.ptx")))
    } else {
        quote!(compile_error!(
            "this crate has no PTX: call `inbounds_build::compile_kernels()` from its build.rs"
        ))
    };
    text.into()
}
