//! The options of `#[kernel]`, and the instances of a generic kernel that they list.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, Expr, GenericArgument, GenericParam, Ident, ItemFn, Result, Signature, Token, bracketed,
};

#[derive(Default)]
pub struct Options {
    min_blocks: Option<Expr>,
    lists: Vec<(Ident, Vec<GenericArgument>)>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let word = input.call(Ident::parse_any)?;
            if word == "min_blocks" {
                input.parse::<Token![=]>()?;
                options.min_blocks = Some(input.parse()?);
            } else if word == "for" {
                let parameter = input.parse()?;
                input.parse::<Token![in]>()?;
                let list;
                bracketed!(list in input);
                let values = Punctuated::<_, Token![,]>::parse_terminated(&list)?;
                options.lists.push((parameter, values.into_iter().collect()));
            } else {
                let known = "the options are `min_blocks = N` and `for T in [..]`";
                return Err(Error::new_spanned(word, known));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    /// Every combination of the listed values. A kernel that is not generic has one instance.
    pub fn instances(&self, signature: &Signature) -> Result<Vec<Instance>> {
        let parameters = &signature.generics.params;
        let mut all = vec![Instance { values: Vec::new() }];
        for parameter in parameters {
            let Some(name) = name_of(parameter) else {
                return Err(Error::new_spanned(parameter, "a kernel has no lifetime parameters"));
            };
            let list = self.lists.iter().find(|(own, values)| own == name && !values.is_empty());
            let Some((_, values)) = list else {
                let advice =
                    format!("list the values of `{name}`: `#[kernel(for {name} in [..])]`");
                return Err(Error::new_spanned(parameter, advice));
            };
            let extended = |instance: Instance| {
                values.iter().map(move |value| {
                    let mut values = instance.values.clone();
                    values.push((parameter.clone(), value.clone()));
                    Instance { values }
                })
            };
            all = all.into_iter().flat_map(extended).collect();
        }
        if self.lists.len() != parameters.len() {
            return Err(Error::new_spanned(signature, "each `for` needs a generic parameter"));
        }
        Ok(all)
    }

    pub fn min_blocks(&self, instance: &Instance) -> TokenStream {
        self.min_blocks.as_ref().map_or(quote!(0), |count| instance.concrete(quote!(#count)))
    }
}

fn name_of(parameter: &GenericParam) -> Option<&Ident> {
    match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    }
}

/// A value for each generic parameter.
///
/// Stable Rust cannot compute a length from a generic parameter. So a constant parameter becomes a
/// plain constant, and within a constant expression a type parameter stands for its listed type.
pub struct Instance {
    pub values: Vec<(GenericParam, GenericArgument)>,
}

fn alias(parameter: &Ident) -> Ident {
    format_ident!("__{}", parameter, span = parameter.span())
}

impl Instance {
    pub fn type_parameters(&self) -> Vec<&Ident> {
        let types = self.values.iter().filter(|(each, _)| matches!(each, GenericParam::Type(_)));
        types.filter_map(|(parameter, _)| name_of(parameter)).collect()
    }

    pub fn parameters_with_defaults(&self) -> impl Iterator<Item = TokenStream> {
        self.values.iter().map(|(parameter, value)| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                quote!(const #ident: #ty = { #value })
            }
            _ => {
                let name = name_of(parameter);
                quote!(#name = #value)
            }
        })
    }

    /// The constants, and an alias for each type.
    pub fn items(&self) -> TokenStream {
        let item = |(parameter, value): &(GenericParam, _)| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                quote!(const #ident: #ty = #value;)
            }
            _ => {
                let alias = name_of(parameter).map(alias);
                quote!(type #alias = #value;)
            }
        };
        self.values.iter().map(item).collect()
    }

    /// The expansion's own type for this instance.
    pub fn own_type(&self) -> TokenStream {
        let aliases = self.type_parameters().into_iter().map(alias);
        quote!(__Instance<#(#aliases),*>)
    }

    /// Such as `blur_complex_f32`.
    pub fn entry_name(&self, kernel: &Ident) -> Ident {
        let mut name = kernel.unraw().to_string();
        for (_, value) in &self.values {
            let text = value.to_token_stream().to_string().to_lowercase().replace('-', "minus ");
            let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
            name.extend(words.filter(|word| !word.is_empty()).flat_map(|word| ["_", word]));
        }
        if self.values.is_empty() { kernel.clone() } else { Ident::new(&name, kernel.span()) }
    }

    /// The function, generic in its types alone.
    pub fn specialised(&self, function: &ItemFn) -> ItemFn {
        let mut function = function.clone();
        let parameters = &mut function.sig.generics.params;
        let types = parameters.iter().filter(|each| matches!(each, GenericParam::Type(_)));
        *parameters = types.cloned().collect();
        if !parameters.is_empty() {
            Constants(self).visit_item_fn_mut(&mut function);
        }
        function
    }

    /// With each type parameter replaced by its alias.
    fn concrete(&self, tokens: TokenStream) -> TokenStream {
        let types = self.type_parameters();
        let replaced = |token| match token {
            TokenTree::Ident(name) if types.contains(&&name) => alias(&name).into(),
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), self.concrete(group.stream()));
                inner.set_span(group.span());
                inner.into()
            }
            other => other,
        };
        tokens.into_iter().map(replaced).collect()
    }
}

/// Finds the expressions that must be constant.
struct Constants<'a>(&'a Instance);

impl Constants<'_> {
    fn make_concrete(&self, constant: &mut Expr) {
        let tokens = self.0.concrete(constant.to_token_stream());
        *constant = syn::parse_quote!(#tokens);
    }
}

impl VisitMut for Constants<'_> {
    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        match argument {
            GenericArgument::Const(constant) => self.make_concrete(constant),
            other => visit_mut::visit_generic_argument_mut(self, other),
        }
    }

    fn visit_type_array_mut(&mut self, array: &mut syn::TypeArray) {
        self.visit_type_mut(&mut array.elem);
        self.make_concrete(&mut array.len);
    }

    fn visit_expr_repeat_mut(&mut self, array: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut array.expr);
        self.make_concrete(&mut array.len);
    }

    /// Any other item within the kernel has generic parameters of its own.
    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        if let syn::Item::Const(constant) = item {
            *item = syn::Item::Verbatim(self.0.concrete(constant.to_token_stream()));
        }
    }
}
