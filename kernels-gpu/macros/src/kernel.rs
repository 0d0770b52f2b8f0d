//! `#[kernel]`.
//!
//! The expansion only names types and calls the function from safe code. `abi::Declaration::of` derives
//! the sizes and the binding of arguments from those names, so nothing that the function's attributes
//! or its neighbours do to it can make the two disagree.

use crate::export::{export, is_for_python};
use crate::instances::{Instance, Options};
use crate::types::{is_named, shown, spelling, with_static_lifetime};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Error, FnArg, GenericParam, Ident, Index, ItemFn, Pat, Result, ReturnType, Type, Visibility,
};

struct Parameter {
    name: String,
    declared: Type,
    /// The name and the type, for a reader.
    shown: String,
}

/// A function's parameters.
struct Signature {
    block: Type,
    /// Those for which a launch gives an argument.
    passed: Vec<Parameter>,
    shared: Vec<Parameter>,
    /// The call's arguments after the block, as parts of `passed` and `shared`.
    arguments: Vec<TokenStream>,
}

fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

impl Signature {
    fn of(function: &ItemFn) -> Result<Self> {
        let signature = &function.sig;
        let refuse = |reason: &str| Err(Error::new_spanned(signature, reason));
        if signature.unsafety.is_some() || signature.asyncness.is_some() {
            return refuse("a kernel is a plain, safe function");
        }
        if !matches!(signature.output, ReturnType::Default) {
            return refuse("a kernel returns nothing: write to an `Output`");
        }
        let mut all = Vec::new();
        for input in &signature.inputs {
            let FnArg::Typed(typed) = input else { return refuse("a kernel is not a method") };
            let Pat::Ident(name) = &*typed.pat else {
                return refuse("each parameter needs a name");
            };
            let name = name.ident.unraw().to_string();
            let declared = match is_named(&typed.ty, "bool") {
                true => syn::parse_quote!(::inbounds_kernels::abi::Flag),
                false => with_static_lifetime(&typed.ty),
            };
            all.push(Parameter { shown: format!("{name}: {}", shown(&typed.ty)), name, declared });
        }
        let mut all = all.into_iter();
        let Some(Type::Reference(block)) = all.next().map(|first| first.declared) else {
            return refuse("the first parameter is `block: &mut Block<THREADS>`");
        };
        let (mut passed, mut shared, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
        for parameter in all {
            if ["Shared", "SharedTile", "SharedRecords"]
                .iter()
                .any(|name| is_named(&parameter.declared, name))
            {
                let (list, rest) = (local("shared"), vec![Index::from(1); shared.len()]);
                arguments.push(quote!(#list #(.#rest)* .0));
                shared.push(parameter);
            } else {
                let (tuple, position) = (local("passed"), Index::from(passed.len()));
                arguments.push(quote!(#tuple.#position));
                passed.push(parameter);
            }
        }
        Ok(Self { block: *block.elem, passed, shared, arguments })
    }
}

pub fn expand(options: &Options, mut function: ItemFn) -> Result<TokenStream> {
    let abi = quote!(::inbounds_kernels::abi);
    let instances = options.instances(&function.sig)?;
    let parameters = Signature::of(&function)?.passed;
    let passed: Vec<_> = parameters.iter().map(|each| &each.declared).collect();
    let visibility = std::mem::replace(&mut function.vis, Visibility::Inherited);
    let docs: Vec<_> = function.attrs.extract_if(.., |a| a.path().is_ident("doc")).collect();
    let (name, generics) = (&function.sig.ident, &function.sig.generics);
    let (of_impl, of_type, bounds) = generics.split_for_impl();

    let statics: Vec<_> = (0..instances.len()).map(|i| format_ident!("__INSTANCE_{i}")).collect();
    let declarations = instances.iter().map(|instance| declaration(options, &function, instance));
    let declarations = declarations.collect::<Result<Vec<_>>>()?;
    let key = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            quote!([<#ident as ::inbounds_kernels::Storable>::TAG, 0])
        }
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            quote!([#ident as u64, (#ident as u128 >> 64) as u64])
        }
        GenericParam::Lifetime(_) => unreachable!("`instances` refuses a lifetime"),
    });
    let definition = definition(name, &visibility, &instances[0]);
    let heading = parameters.iter().map(|each| &*each.shown).collect::<Vec<_>>().join(", ");
    let export = is_for_python().then(|| export(&function.sig, &docs, &heading, &statics));

    Ok(quote! {
        #(#docs)*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        #definition

        const _: () = {
            #(static #statics: #abi::Declaration = #declarations;)*
            #export

            // SAFETY: each declaration is derived from the `Params` of the instance that has its key.
            unsafe impl #of_impl ::inbounds_kernels::Kernel for #name #of_type #bounds {
                type Params = (#(#passed,)*);
                const KEY: &'static [[u64; 2]] = &[#(#key),*];
                const VALUE_TYPES: &'static [u64] = {
                    use #abi::Untagged as _;
                    &[#(#abi::Tag::<#passed>::VALUE),*]
                };
                const INSTANCES: &'static [&'static #abi::Declaration] = &[#(&#statics),*];
            }
        };
    })
}

/// The type that stands for the kernel, with a value of the same name.
fn definition(name: &Ident, visibility: &Visibility, first: &Instance) -> TokenStream {
    if first.values.is_empty() {
        return quote!(#visibility struct #name;);
    }
    // A unit struct cannot be generic, but a unit variant can.
    let (parameters, types) = (first.parameters_with_defaults(), first.type_parameters());
    let never = format_ident!("__{}", name);
    quote! {
        #[allow(clippy::manual_non_exhaustive)]
        #visibility enum #name<#(#parameters),*> {
            #[doc(hidden)]
            #name,
            #[doc(hidden)]
            #never(::core::convert::Infallible, ::core::marker::PhantomData<(#(#types,)*)>),
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        #visibility use self::#name::*;
    }
}

/// An expression for the declaration of one instance, which holds its GPU entry point too.
fn declaration(options: &Options, generic: &ItemFn, instance: &Instance) -> Result<TokenStream> {
    let abi = quote!(::inbounds_kernels::abi);
    let (name, of_kernel) = (&generic.sig.ident, generic.sig.generics.split_for_impl().1);
    let mut function = instance.specialised(generic);
    function.sig.ident = format_ident!("__body");
    let Signature { block, passed, shared, arguments } = Signature::of(&function)?;
    let (of_impl, of_type, bounds) = function.sig.generics.split_for_impl();

    let (items, types, own) = (instance.items(), instance.type_parameters(), instance.own_type());
    let (entry, min_blocks) = (instance.entry_name(name), options.min_blocks(instance));
    let (entry_text, name_text) = (entry.unraw().to_string(), name.to_string());
    let all = || passed.iter().chain(&shared);
    let names = all().map(|parameter| &parameter.name);
    let spelled = spelling(all().map(|parameter| (&*parameter.name, &parameter.declared)));
    let shared_types = shared
        .iter()
        .rfold(quote!(()), |rest, Parameter { declared, .. }| quote!((#declared, #rest)));
    let [of_block, of_passed, of_shared, launch] =
        ["block", "passed", "shared", "launch"].map(local);

    let slots: Vec<_> = (0..passed.len()).map(|i| local(&format!("slot{i}"))).collect();
    let slot_types = passed.iter().enumerate().map(|(position, Parameter { declared, .. })| {
        quote! {
            impl #of_impl #abi::ParamAt<#position> for __Instance #of_type #bounds {
                type Param = #declared;
            }
        }
    });
    let positions = 0..passed.len();

    Ok(quote! {{
        #items
        const __THREADS: usize = <#block>::THREADS;
        struct __Instance<#(#types),*>(::core::marker::PhantomData<(#(#types,)*)>);

        impl #of_impl #abi::Body<__THREADS> for __Instance #of_type #bounds {
            type Kernel = #name #of_kernel;
            type Shared = #shared_types;
            const SOURCE: #abi::Source = #abi::Source {
                name: #abi::Text::new(#entry_text),
                path: #abi::Text::new(::core::concat!(::core::module_path!(), "::", #name_text)),
                parameter_names: #abi::Span::new(&[#(#abi::Text::new(#names)),*]),
                spelling: #abi::Text::new(#spelled),
                min_blocks: #min_blocks,
                ptx: &crate::PTX,
            };

            #[inline(always)]
            #[allow(unused_variables)]
            fn body<'k>(
                #of_block: &mut ::inbounds_kernels::Block<'k, __THREADS>,
                #of_passed: #abi::Passed<'k, Self::Kernel>,
                #of_shared: <Self::Shared as #abi::SharedArrays>::Bound<'k>,
            ) {
                #[inline(always)]
                // `std` has an unstable `erf`.
                #[allow(clippy::too_many_arguments, unstable_name_collisions)]
                #function

                __body::<#(#types),*>(#of_block, #(#arguments),*)
            }
        }

        #[cfg(target_os = "cuda")]
        const _: () = {
            #(#slot_types)*
            type __Own = #own;
            const _: () = {
                use #abi::nvvm_internal;

                #[#abi::entry]
                #[allow(improper_ctypes_definitions, private_interfaces, clippy::too_many_arguments)]
                pub unsafe fn #entry(
                    #(#slots: #abi::SlotAt<__Own, #positions>,)*
                    #launch: #abi::LaunchRecord,
                ) {
                    // SAFETY: the first is a comment, which tells the PTX build where the kernel is.
                    // The host built the arguments from the same declaration.
                    unsafe {
                        ::core::arch::asm!(::core::concat!(
                            "// inbounds-path ", ::core::module_path!(), "::", #name_text, " ", #entry_text
                        ));
                        #abi::enter::<__Own, __THREADS>(#launch, &(#(#slots,)*))
                    }
                }
            };
        };

        #abi::Declaration::of::<#own, __THREADS>()
    }})
}
