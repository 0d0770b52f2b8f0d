//! `#[derive(Record)]`.

use crate::types::{spelling, with_static_lifetime};
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Fields, Index, Result};

pub fn expand(definition: &DeriveInput) -> Result<TokenStream> {
    let refuse = |reason: &str| Err(Error::new_spanned(&definition.ident, reason));
    let Data::Struct(data) = &definition.data else { return refuse("a record is a struct") };
    let Fields::Named(fields) = &data.fields else { return refuse("a record has named fields") };
    let generics = &definition.generics;
    if fields.named.is_empty() {
        return refuse("a record needs a field");
    }
    if generics.params.len() != 1 || generics.lifetimes().count() != 1 {
        return refuse("a record has one lifetime, that of its arrays, and no other generics");
    }

    let abi = quote!(::inbounds_kernels::abi);
    let name = &definition.ident;
    let idents: Vec<_> = fields.named.iter().filter_map(|field| field.ident.as_ref()).collect();
    let names: Vec<_> = idents.iter().map(|ident| ident.unraw().to_string()).collect();
    let types: Vec<_> = fields.named.iter().map(|field| with_static_lifetime(&field.ty)).collect();
    let spelled = spelling(names.iter().map(String::as_str).zip(&types));
    let positions = (0..idents.len()).map(Index::from);

    Ok(quote! {
        // SAFETY: `Fields` lists the fields' types in the order in which `assemble` takes them.
        unsafe impl ::inbounds_kernels::Record for #name<'_> {
            type Fields = (#(#types,)*);
            type Bound<'k> = #name<'k>;
            const FIELD_NAMES: &'static [#abi::Text] = &[#(#abi::Text::new(#names)),*];
            const SPELLING: u64 = {
                use #abi::Untagged as _;
                #abi::hash_of(#spelled, &[#(#abi::Tag::<#types>::VALUE),*])
            };

            #[inline(always)]
            fn assemble<'k>(fields: <Self::Fields as #abi::Params>::Bound<'k>) -> #name<'k> {
                #name { #(#idents: fields.#positions),* }
            }
        }
    })
}
