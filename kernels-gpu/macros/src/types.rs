//! Recognises the view types in a declaration.

use quote::ToTokens;
use syn::{GenericArgument, PathArguments, Type, parse_quote};

const BORROWING: [&str; 12] = [
    "InputGrids",
    "OutputGrids",
    "Input",
    "Output",
    "InOut",
    "Shared",
    "SharedTile",
    "SharedRecords",
    "List",
    "Records",
    "RaggedInput",
    "RaggedOutput",
];

pub fn is_named(declared: &Type, name: &str) -> bool {
    match declared {
        Type::Path(path) => path.path.segments.last().is_some_and(|last| last.ident == name),
        Type::Group(group) => is_named(&group.elem, name),
        _ => false,
    }
}

/// The type with `'static` for its lifetime, written or elided, so that it can be named in an impl.
/// It is only ever a name: the values that a kernel receives borrow from its launch.
pub fn with_static_lifetime(declared: &Type) -> Type {
    let mut named = declared.clone();
    if BORROWING.iter().any(|name| is_named(declared, name)) {
        make_static(&mut named);
    }
    named
}

fn make_static(declared: &mut Type) {
    let last = match declared {
        Type::Path(path) => path.path.segments.last_mut(),
        Type::Group(group) => return make_static(&mut group.elem),
        _ => None,
    };
    let Some(last) = last else { return };
    let PathArguments::AngleBracketed(generics) = &mut last.arguments else {
        last.arguments = PathArguments::AngleBracketed(parse_quote!(<'static>));
        return;
    };
    let mut others: Vec<GenericArgument> = generics.args.iter().cloned().collect();
    others.retain(|argument| !matches!(argument, GenericArgument::Lifetime(_)));
    if let ("Records", [GenericArgument::Type(record)]) = (&*last.ident.to_string(), &mut *others) {
        make_static(record);
    }
    generics.args = parse_quote!('static, #(#others),*);
}

/// The names and types as they are written, without the spaces, which vary between compilers.
pub fn spelling<'a>(parameters: impl Iterator<Item = (&'a str, &'a Type)>) -> String {
    let each = parameters.map(|(name, declared)| format!("{name}:{};", declared.to_token_stream()));
    each.collect::<String>().split_whitespace().collect()
}

/// The type as one would write it.
pub fn shown(declared: &Type) -> String {
    let text: String = declared.to_token_stream().to_string().split_whitespace().collect();
    text.replace(',', ", ").replace(';', "; ")
}
