//! What `#[kernel]` adds in a build for Python, which finds each kernel by a symbol.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, GenericParam, Ident, Signature};

/// `inbounds-build` sets the variable for such a build, which has a target folder of its own.
pub fn is_for_python() -> bool {
    std::env::var_os("INBOUNDS_IS_FOR_PYTHON").is_some()
}

/// `instances` names the static declaration of each.
pub fn export(
    signature: &Signature,
    docs: &[Attribute],
    heading: &str,
    instances: &[Ident],
) -> TokenStream {
    let (abi, name) = (quote!(::inbounds_kernels::abi), signature.ident.to_string());
    let lines = docs.iter().filter_map(|line| Some(&line.meta.require_name_value().ok()?.value));
    let generics = signature.generics.params.iter().map(|parameter| {
        let (name, is_type) = match parameter {
            GenericParam::Type(parameter) => (parameter.ident.to_string(), true),
            GenericParam::Const(parameter) => (parameter.ident.to_string(), false),
            GenericParam::Lifetime(_) => unreachable!("`instances` refuses a lifetime"),
        };
        quote!(#abi::Generic { name: #abi::Text::new(#name), is_type: #is_type })
    });
    quote! {
        #[cfg(not(target_os = "cuda"))]
        #[unsafe(export_name = ::core::concat!("inbounds::", ::core::module_path!(), "::", #name))]
        static __EXPORTED: #abi::Exported = #abi::Exported {
            version: #abi::ABI_VERSION,
            doc: #abi::Text::new(::core::concat!(#(#lines, "\n"),*)),
            heading: #abi::Text::new(#heading),
            generics: #abi::Span::new(&[#(#generics),*]),
            instances: #abi::Span::new(&[#(&#instances),*]),
        };
    }
}
