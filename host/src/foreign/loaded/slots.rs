//! Checks each argument against its parameter, and lays it out as the kernel reads it.

use super::argument::{
    Argument, each_item, element_of, fits, misfit, within, wrong_type, wrong_value,
};
use super::values::push_value;
use crate::array::as_grids;
use crate::common::Result;
use crate::foreign::Operand;
use inbounds_kernels::abi::{ArrayForm, Declaration, Form, Parameter, RawView};

const WORD: usize = size_of::<u64>();

/// An array that a launch can reach.
pub(super) struct Reach<'a> {
    pub array: &'a Operand,
    pub is_written: bool,
    /// That of its parameter.
    pub position: usize,
}

/// The raw arguments of a launch.
#[derive(Default)]
pub(super) struct Slots<'a> {
    /// Each parameter's slot, at its offset.
    pub words: Vec<u64>,
    /// The rows, lists and records that the slots point to. It lies at the address that `new` was given.
    pub table: Vec<u64>,
    /// In the order of the parameters.
    pub arrays: Vec<Reach<'a>>,
}

struct Builder<'a, 'b> {
    slots: Slots<'a>,
    position: usize,
    table_address: usize,
    address_of: &'b dyn Fn(&Operand) -> usize,
}

impl<'a> Slots<'a> {
    /// `address_of` says where the kernel finds an array's element at index zero.
    pub fn new(
        kernel: &Declaration,
        arguments: &'a [Argument],
        table_address: usize,
        address_of: &dyn Fn(&Operand) -> usize,
    ) -> Result<Self> {
        let mut builder =
            Builder { slots: Slots::default(), position: 0, table_address, address_of };
        let mut words = vec![0; kernel.parameters.iter().map(|each| each.bytes / WORD).sum()];
        let mut slot = Vec::new();
        for (position, (parameter, argument)) in kernel.parameters.iter().zip(arguments).enumerate()
        {
            builder.position = position;
            let name = kernel.source.parameter_names[position];
            builder.push_slot(parameter, argument, &mut slot).map_err(within(name))?;
            words[parameter.offset / WORD..][..slot.len()].copy_from_slice(&slot);
            slot.clear();
        }
        Ok(Self { words, ..builder.slots })
    }
}

impl<'a> Builder<'a, '_> {
    fn push_slot(
        &mut self,
        parameter: &Parameter,
        given: &'a Argument,
        to: &mut Vec<u64>,
    ) -> Result<()> {
        let start = to.len();
        match parameter.form {
            Form::Flag => {
                let &Argument::Flag(flag) = given else { return Err(given.must_be("a bool")) };
                to.push(flag.into());
            }
            Form::Value(bytes, name) => {
                let mut raw = Vec::with_capacity(parameter.bytes);
                push_value(name().get(), bytes, given, &mut raw)?;
                push_bytes(&raw, to);
            }
            Form::View(form) => _ = self.push_view(form, given, to)?,
            Form::Grids(form) => {
                let mut view = Vec::new();
                let bytes = self.push_view(form, given, &mut view)?;
                let push = [
                    push_grids::<2, 1>,
                    push_grids::<3, 2>,
                    push_grids::<4, 3>,
                    push_grids::<5, 4>,
                ];
                let push = push.get(form.rank.wrapping_sub(2));
                push.ok_or_else(|| wrong_type("has grids of no rank from 1 to 4".into()))?(
                    &view, bytes, to,
                )?;
            }
            Form::List(form) => {
                let views = self.views(form, given)?;
                to.extend([self.store(views), given.items()?.len() as u64]);
            }
            Form::Ragged(form) => {
                let (views, mut offsets) = (self.views(form, given)?, vec![0u64]);
                for row in views.chunks(3) {
                    let end = offsets[offsets.len() - 1]
                        .checked_add(row[1])
                        .filter(|&end| end >> 63 == 0);
                    offsets
                        .push(end.ok_or_else(|| wrong_value("has 2^63 elements or more".into()))?);
                }
                let (len, no_values) = (offsets.len() as u64, [0; 3]);
                to.extend(no_values);
                to.extend([self.store(views), self.store(offsets), len, WORD as u64]);
            }
            Form::Records(names, fields) => {
                let (records, mut words) = (given.items()?, Vec::new());
                each_item(records, |record| {
                    let values = record.items()?;
                    assert_eq!(values.len(), fields.len());
                    names.iter().zip(fields.iter()).zip(values).try_for_each(
                        |((name, field), value)| {
                            self.push_slot(field, value, &mut words)
                                .map_err(within(format_args!(".{name}")))
                        },
                    )
                })?;
                to.extend([self.store(words), records.len() as u64]);
            }
        }
        assert_eq!(
            (to.len() - start) * WORD,
            parameter.bytes,
            "host and kernel lay slots out alike"
        );
        Ok(())
    }

    /// Appends a `RawView`, and returns the size of its element.
    fn push_view(
        &mut self,
        form: ArrayForm,
        given: &'a Argument,
        to: &mut Vec<u64>,
    ) -> Result<usize> {
        let array = given.array()?;
        if !fits(array, form) {
            return Err(misfit(array, &[form]));
        }
        let (address, size) = ((self.address_of)(array), array.dtype.bytes());
        let strides =
            array.strides[..form.rank].iter().map(|&stride| (stride as usize).wrapping_mul(size));
        let is_quad = element_of(form.element).is_some_and(|(_, is_quad)| is_quad);
        let element_bytes = if is_quad { 4 * size } else { size };
        if is_quad
            && (array.shape[form.rank] != 4 || !array.is_empty() && array.strides[form.rank] != 1)
        {
            return Err(wrong_value("must end in an axis of four adjacent elements".into()));
        }
        let offsets = strides.clone().fold(address, |bits, stride| bits | stride);
        if !array.is_empty() && !offsets.is_multiple_of(element_bytes) {
            return Err(wrong_value(format!("is not aligned to {element_bytes} bytes")));
        }
        if form.is_written && !array.strided().has_distinct_elements() {
            return Err(wrong_value("has strides that could write an element twice".into()));
        }
        let shape = array.shape[..form.rank].iter().copied();
        // A kernel may ask whether a line is contiguous, which one element is.
        let strides = shape.clone().zip(strides).enumerate().map(|(axis, (len, stride))| {
            if axis + 1 == form.rank && len <= 1 { element_bytes } else { stride }
        });
        to.extend([address].into_iter().chain(shape).chain(strides).map(|word| word as u64));
        self.slots.arrays.push(Reach {
            array,
            is_written: form.is_written,
            position: self.position,
        });
        Ok(element_bytes)
    }

    fn views(&mut self, form: ArrayForm, given: &'a Argument) -> Result<Vec<u64>> {
        let mut views = Vec::new();
        each_item(given.items()?, |item| self.push_view(form, item, &mut views).map(drop))?;
        Ok(views)
    }

    /// Adds them to the table, and returns their address.
    fn store(&mut self, words: Vec<u64>) -> u64 {
        let address = self.table_address + size_of_val(&*self.slots.table);
        self.slots.table.extend(words);
        address as u64
    }
}

/// Padded to whole words.
fn push_bytes(bytes: &[u8], to: &mut Vec<u64>) {
    let start = to.len();
    to.resize(start + bytes.len().div_ceil(WORD), 0);
    bytemuck::cast_slice_mut(&mut to[start..])[..bytes.len()].copy_from_slice(bytes);
}

/// From the words of a `RawView`.
fn push_grids<const RANK: usize, const N: usize>(
    view: &[u64],
    element_bytes: usize,
    to: &mut Vec<u64>,
) -> Result<()> {
    let view = RawView::<RANK> {
        address: view[0] as usize,
        shape: std::array::from_fn(|axis| view[1 + axis] as usize),
        strides: std::array::from_fn(|axis| view[1 + RANK + axis] as isize),
    };
    let grids = as_grids::<RANK, N>(view, element_bytes).map_err(wrong_value)?;
    push_bytes(bytemuck::cast_slice(&grids.halves().collect::<Vec<_>>()), to);
    Ok(())
}
