//! A loaded kernel, and the choice among its instances.

use super::argument::{
    Argument, either, element_of, fits, misfit, within, wrong_type, wrong_value,
};
use super::plan::Plan;
use crate::common::Result;
use inbounds_kernels::abi::{ArrayForm, Declaration, Exported, Form, Generic};
use std::mem::discriminant;

/// A `#[kernel]` function of a library.
pub struct Kernel {
    /// In Rust, from its crate's name.
    pub path: &'static str,
    /// Its doc comment, its parameters as they are written, and its generic ones.
    pub exported: &'static Exported,
    pub(super) instances: &'static [Declaration],
}

/// A generic parameter's value, as a caller names it.
fn shown(generic: &Generic, [low, high]: [u64; 2]) -> String {
    match element_of(low).filter(|_| generic.is_type) {
        Some((dtype, is_quad)) => format!("{}{}", dtype.name(), if is_quad { "x4" } else { "" }),
        None => (i128::from(high as i64) << 64 | i128::from(low)).to_string(),
    }
}

fn form_at(instance: &Declaration, position: usize) -> Option<ArrayForm> {
    match instance.parameters[position].form {
        Form::View(form) | Form::Grids(form) | Form::Ragged(form) | Form::List(form) => Some(form),
        _ => None,
    }
}

impl Kernel {
    /// A caller checks that arrays are writable before an instance is chosen.
    pub(super) fn ensure_one_access(&self) -> Result<(), String> {
        let access = |instance: &Declaration, position: usize| {
            let is_written = form_at(instance, position).map(|form| form.is_written);
            (discriminant(&instance.parameters[position].form), is_written)
        };
        for (position, (name, _)) in self.parameters().enumerate() {
            let first = access(&self.instances[0], position);
            if self.instances.iter().any(|each| access(each, position) != first) {
                return Err(format!("the instances of `{}` use `{name}` differently", self.path));
            }
        }
        Ok(())
    }

    /// The name and the form of each parameter that takes an argument. Instances differ only in the details.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, Form)> + use<> {
        let Declaration { source, parameters, .. } = &self.instances[0];
        source
            .parameter_names
            .iter()
            .zip(parameters.iter())
            .map(|(name, own)| (name.get(), own.form))
    }

    /// The values that the generic parameter at `position` was built for.
    pub fn values_of(&self, position: usize) -> String {
        self.values_among(self.instances.iter(), position)
    }

    fn values_among<'a>(
        &self,
        among: impl Iterator<Item = &'a Declaration>,
        position: usize,
    ) -> String {
        either(among.map(|each| shown(&self.exported.generics[position], each.key[position])))
    }

    /// Checks a launch. `generics` has the values that the caller gave for them, each with its position.
    pub fn plan<'a>(
        &self,
        blocks: usize,
        arguments: &'a [Argument],
        generics: &[(usize, Argument)],
    ) -> Result<Plan<'a>> {
        assert_eq!(arguments.len(), self.instances[0].parameters.len());
        let instance = match self.instances {
            [only] if generics.is_empty() => only,
            _ => self.choose(arguments, generics)?,
        };
        Plan::new(instance, blocks, arguments)
    }

    fn choose(
        &self,
        arguments: &[Argument],
        generics: &[(usize, Argument)],
    ) -> Result<&'static Declaration> {
        let mut left: Vec<_> = self.instances.iter().collect();
        for &(position, ref given) in generics {
            let generic = &self.exported.generics[position];
            let wanted = match (given, generic.is_type) {
                (Argument::Text(dtype), true) => dtype.clone(),
                (&Argument::Integer(number), false) => number.to_string(),
                (&Argument::Flag(flag), false) => u8::from(flag).to_string(),
                _ => return Err(within(generic.name)(given.must_be(&self.values_of(position)))),
            };
            left.retain(|each| shown(generic, each.key[position]) == wanted);
            if left.is_empty() {
                let problem = format!("is {wanted}, but must be {}", self.values_of(position));
                return Err(within(generic.name)(wrong_value(problem)));
            }
        }
        for (position, ((name, _), argument)) in self.parameters().zip(arguments).enumerate() {
            let first_row = if let Argument::Items(rows) = argument { rows.first() } else { None };
            let Argument::Array(array) = first_row.unwrap_or(argument) else { continue };
            let is_taken =
                |each: &&Declaration| form_at(each, position).is_none_or(|form| fits(array, form));
            if !left.iter().any(is_taken) {
                let forms: Vec<_> =
                    left.iter().filter_map(|each| form_at(each, position)).collect();
                let row = if first_row.is_some() { "[0]" } else { "" };
                return Err(within(format_args!("{name}{row}"))(misfit(array, &forms)));
            }
            left.retain(is_taken);
        }
        let is_open =
            |&position: &usize| left.iter().any(|each| each.key[position] != left[0].key[position]);
        let Some(open) = (0..self.exported.generics.len()).find(is_open) else {
            return Ok(left[0]);
        };
        let values = self.values_among(left.into_iter(), open);
        let problem = format!("does not follow from the arrays: give it by keyword, as {values}");
        Err(within(self.exported.generics[open].name)(wrong_type(problem)))
    }
}
