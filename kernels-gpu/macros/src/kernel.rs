//! `#[kernel]`.

use crate::types::{is_named, with_static_lifetime};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Error, Expr, FnArg, Index, ItemFn, Pat, Result, ReturnType, Type, Visibility};

#[derive(Default)]
pub struct Options {
    min_blocks: Option<Expr>,
}

impl Options {
    pub fn parse(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        if !meta.path.is_ident("min_blocks") {
            return Err(meta.error("the only option is `min_blocks = N`"));
        }
        self.min_blocks = Some(meta.value()?.parse()?);
        Ok(())
    }
}

struct Parameter {
    name: String,
    declared: Type,
}

/// The block's type, and the parameters after it.
fn parameters(function: &ItemFn) -> Result<(Type, Vec<Parameter>)> {
    let signature = &function.sig;
    let refuse = |reason: &str| Err(Error::new_spanned(signature, reason));
    if signature.unsafety.is_some() || signature.asyncness.is_some() {
        return refuse("a kernel is a plain, safe function");
    }
    if !signature.generics.params.is_empty() {
        return refuse("a kernel is not generic: call a generic function from it");
    }
    if !matches!(signature.output, ReturnType::Default) {
        return refuse("a kernel returns nothing: write to an `Output`");
    }
    let mut all = Vec::new();
    for input in &signature.inputs {
        let FnArg::Typed(typed) = input else { return refuse("a kernel is not a method") };
        let Pat::Ident(name) = &*typed.pat else { return refuse("each parameter needs a name") };
        let name = name.ident.unraw().to_string();
        all.push(Parameter { name, declared: with_static_lifetime(&typed.ty) });
    }
    match all.first().map(|first| first.declared.clone()) {
        Some(Type::Reference(block)) => Ok((*block.elem, all.split_off(1))),
        _ => refuse("the first parameter is `block: &mut Block<THREADS>`"),
    }
}

pub fn expand(options: &Options, mut function: ItemFn) -> Result<TokenStream> {
    let (block, parameters) = parameters(&function)?;
    let abi = quote!(::inbounds_kernels::abi);
    let name = std::mem::replace(&mut function.sig.ident, format_ident!("__body"));
    let visibility = std::mem::replace(&mut function.vis, Visibility::Inherited);
    let docs: Vec<_> = function.attrs.extract_if(.., |a| a.path().is_ident("doc")).collect();
    let min_blocks = options.min_blocks.as_ref().map_or(quote!(0), |count| quote!(#count));

    let (mut passed, mut described, mut bound) = (Vec::new(), Vec::new(), Vec::new());
    let mut shared_bytes = quote!(0);
    for (position, Parameter { name, declared }) in parameters.iter().enumerate() {
        let site = quote!(#abi::Site::of_parameter(#position));
        if is_named(declared, "Shared") {
            described.push(quote!(#abi::Parameter::shared(#name, <#declared>::BYTES)));
            bound.push(quote!(#abi::bind_shared(context, const { #shared_bytes }, #site)));
            shared_bytes = quote!(#shared_bytes + <#declared>::BYTES);
        } else {
            let slot = Index::from(passed.len());
            described.push(quote!(#abi::Parameter::passed::<#declared>(#name)));
            bound.push(quote!(<#declared as #abi::Param>::bind(&slots.#slot.0, #site)));
            passed.push(declared);
        }
    }
    let slots: Vec<_> = (0..passed.len()).map(|i| format_ident!("slot{i}")).collect();

    Ok(quote! {
        #(#docs)*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        #visibility struct #name;

        const _: () = {
            #[inline(always)]
            #[allow(clippy::too_many_arguments)]
            #function

            const __THREADS: usize = <#block>::THREADS;
            static __DECLARATION: #abi::Declaration = #abi::Declaration::new(
                stringify!(#name),
                __THREADS,
                #min_blocks,
                &[#(#described),*],
                &crate::PTX,
            );

            // SAFETY: the declaration, the parameter types and `run` come from one signature.
            unsafe impl ::inbounds_kernels::Kernel for #name {
                type Params = (#(#passed,)*);
                const DECLARATION: &'static #abi::Declaration = &__DECLARATION;

                #[cfg_attr(target_os = "cuda", inline(always))]
                unsafe fn run(context: &#abi::BlockContext, slots: &#abi::Slots<Self>) {
                    #abi::with_fma(#[inline(always)] || {
                        // SAFETY: the caller vouches for the context and the slots. Each view
                        // borrows from one of them, so the body cannot keep it.
                        unsafe {
                            __body(&mut ::inbounds_kernels::Block::<__THREADS>::new(context), #(#bound),*)
                        }
                    })
                }
            }

            #[cfg(target_os = "cuda")]
            const _: () = {
                type __Kernel = #name;
                const _: () = {
                    use #abi::{cuda_std, nvvm_internal};

                    #[cuda_std::kernel]
                    #[allow(improper_ctypes_definitions, clippy::too_many_arguments)]
                    pub unsafe fn #name(
                        #(#slots: #abi::Slot<<#passed as #abi::Param>::Raw>,)*
                        launch: #abi::LaunchRecord,
                    ) {
                        // SAFETY: the host built these arguments from the same declaration.
                        unsafe { #abi::enter::<__Kernel>(launch, &(#(#slots,)*)) }
                    }
                };
            };
        };
    })
}
