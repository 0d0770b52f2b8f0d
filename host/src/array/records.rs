//! Arrays of structs that own the arrays they point to.

use super::arguments::Argument;
use super::view::Array;
use crate::common::Result;
use crate::runtime::{Buffer, Stream, Touch, Use};
use bytemuck::Pod;
use inbounds_kernels::abi::{Field, Fields, RawTable};
use inbounds_kernels::{Element, Input, List, Record, Records};
use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// An array of `#[derive(Record)]` structs on a device, made by [`Stream::upload_records`].
///
/// It keeps every array that its records hold alive, and shares them: a later write to one is seen
/// by all the records that hold it.
pub struct RecordArray<R> {
    /// The records, and then the entries of their lists. No handle to it exists but this one.
    table: Array<u64, 1>,
    len: usize,
    held: Vec<Arc<Buffer>>,
    marker: PhantomData<fn() -> R>,
}

/// A table under construction, in the words that a kernel reads.
#[derive(Default)]
pub struct TableBuilder {
    records: Vec<u64>,
    lists: Vec<u64>,
    /// The words of `records` that hold a byte offset into `lists`, and must become an address.
    list_pointers: Vec<usize>,
    held: BTreeMap<*const Buffer, Arc<Buffer>>,
}

impl TableBuilder {
    /// The words of the array's `RawView`. The table now holds the array.
    fn hold<T: Element, const N: usize>(
        &mut self,
        array: &Array<T, N>,
    ) -> impl Iterator<Item = u64> + use<T, N> {
        self.held.entry(Arc::as_ptr(&array.buffer)).or_insert_with(|| array.buffer.clone());
        let raw = array.view().raw();
        let strides = raw.strides.map(|stride| stride as usize);
        [raw.address].into_iter().chain(raw.shape).chain(strides).map(|word| word as u64)
    }

    fn push_list<T: Element, const N: usize>(&mut self, arrays: &[impl Borrow<Array<T, N>>]) {
        self.list_pointers.push(self.records.len());
        self.records.extend([size_of_val(&*self.lists) as u64, arrays.len() as u64]);
        for array in arrays {
            let words = self.hold(array.borrow());
            self.lists.extend(words);
        }
    }
}

/// A value for a record's field of type `F`.
///
/// | field | value |
/// | --- | --- |
/// | a plain value | the same type |
/// | `Input<T, N>` | `&Array<T, N>` |
/// | `List<T, N>` | a slice, array or `Vec`, by reference, of `Array<T, N>` or `&Array<T, N>` |
///
/// # Safety
/// Not to be implemented outside this crate.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be the value of a field of type `{F}`")]
pub unsafe trait FieldValue<F: Field> {
    /// Appends the field's slot, and holds every array that it points to.
    #[doc(hidden)]
    fn add_to_table(self, table: &mut TableBuilder);
}

/// A tuple with a [`FieldValue`] for each field in `F`, in the order of the struct.
///
/// # Safety
/// Not to be implemented outside this crate.
#[diagnostic::on_unimplemented(message = "the values `{Self}` do not match the fields `{F}`")]
pub unsafe trait FieldValues<F: Fields> {
    #[doc(hidden)]
    fn add_to_table(self, table: &mut TableBuilder);
}

// SAFETY: the slot is the value, padded to whole words.
unsafe impl<T: Pod + Sync> FieldValue<T> for T {
    fn add_to_table(self, table: &mut TableBuilder) {
        table.records.extend(bytemuck::bytes_of(&self).chunks(8).map(|bytes| {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            u64::from_ne_bytes(word)
        }));
    }
}

// SAFETY: the slot is the array's `RawView`, and the array is held.
unsafe impl<T: Element, const N: usize> FieldValue<Input<'static, T, N>> for &Array<T, N> {
    fn add_to_table(self, table: &mut TableBuilder) {
        let words = table.hold(self);
        table.records.extend(words);
    }
}

macro_rules! list_values {
    ($($list:ty $(, $len:ident)?;)*) => {$(
        // SAFETY: the slot is a `RawTable` of `RawView`s, and each array is held.
        unsafe impl<T: Element, const N: usize, A: Borrow<Array<T, N>> $(, const $len: usize)?>
            FieldValue<List<'static, T, N>> for &$list
        {
            fn add_to_table(self, table: &mut TableBuilder) {
                table.push_list(self);
            }
        }
    )*};
}

list_values!([A]; Vec<A>; [A; LEN], LEN;);

macro_rules! field_values {
    () => {};
    ($($field:ident $value:ident $position:tt,)*) => {
        // SAFETY: the slots follow one another in the order of the fields.
        unsafe impl<$($field: Field + 'static, $value: FieldValue<$field>),*>
            FieldValues<($($field,)*)> for ($($value,)*)
        {
            fn add_to_table(self, table: &mut TableBuilder) {
                $(self.$position.add_to_table(table);)*
            }
        }
    };
}

inbounds_kernels::for_each_tuple!(field_values);

impl Stream {
    /// Builds an array of `R` from a tuple of [`FieldValue`]s for each record. It costs one
    /// allocation and one copy: the arrays that the records hold are shared, not copied.
    pub fn upload_records<R: Record>(
        &self,
        records: impl IntoIterator<Item = impl FieldValues<R::Fields>>,
    ) -> Result<RecordArray<R>> {
        let (mut builder, mut len) = (TableBuilder::default(), 0);
        for record in records {
            record.add_to_table(&mut builder);
            len += 1;
        }
        let TableBuilder { records: mut words, lists, list_pointers, held } = builder;
        assert_eq!(
            size_of_val(&*words),
            len * R::Fields::BYTES,
            "host and kernel lay records out alike"
        );
        held.values().try_for_each(|buffer| self.queue.ensure_reaches("records", buffer))?;

        let mut table = self.unwritten([words.len() + lists.len()])?;
        let lists_address = table.buffer.address() + size_of_val(&*words);
        list_pointers.into_iter().for_each(|word| words[word] += lists_address as u64);
        words.extend(lists);
        self.upload_into(&words, &mut table)?;
        Ok(RecordArray { table, len, held: held.into_values().collect(), marker: PhantomData })
    }
}

impl<R> RecordArray<R> {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

// SAFETY: the table and every buffer that it points to are listed, and a kernel can write none.
unsafe impl<'a, R: Record + 'static> Argument<'a, Records<'static, R>> for &'a RecordArray<R> {
    fn lower(self, name: &'static str, touches: &mut Vec<Touch<'a>>) -> Result<RawTable> {
        let buffers = self.held.iter().chain([&self.table.buffer]);
        touches.extend(buffers.map(|buffer| Touch { buffer, name, usage: Use::Read }));
        Ok(RawTable { address: self.table.buffer.address(), len: self.len })
    }
}

impl<R> fmt::Debug for RecordArray<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}] on {}", std::any::type_name::<R>(), self.len, self.table.device())
    }
}
