//! `#[inline_all]`.

use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Expr, ExprCall, ExprMethodCall, ImplItemFn, ItemFn, TraitItemFn, parse_quote,
};

/// Marks each function, and each closure that is an argument: Rust allows no attribute on the others.
pub struct Inliner;

fn mark(attributes: &mut Vec<Attribute>) {
    if !attributes.iter().any(|attribute| attribute.path().is_ident("inline")) {
        attributes.push(parse_quote!(#[inline(always)]));
    }
}

fn mark_closures<'a>(arguments: impl Iterator<Item = &'a mut Expr>) {
    for argument in arguments {
        if let Expr::Closure(closure) = argument {
            mark(&mut closure.attrs);
        }
    }
}

impl VisitMut for Inliner {
    fn visit_item_fn_mut(&mut self, function: &mut ItemFn) {
        mark(&mut function.attrs);
        visit_mut::visit_item_fn_mut(self, function);
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut ImplItemFn) {
        mark(&mut method.attrs);
        visit_mut::visit_impl_item_fn_mut(self, method);
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut TraitItemFn) {
        if method.default.is_some() {
            mark(&mut method.attrs);
        }
        visit_mut::visit_trait_item_fn_mut(self, method);
    }

    fn visit_expr_call_mut(&mut self, call: &mut ExprCall) {
        mark_closures(call.args.iter_mut());
        visit_mut::visit_expr_call_mut(self, call);
    }

    fn visit_expr_method_call_mut(&mut self, call: &mut ExprMethodCall) {
        mark_closures(call.args.iter_mut());
        visit_mut::visit_expr_method_call_mut(self, call);
    }
}
