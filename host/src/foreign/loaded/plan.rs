//! A launch whose arguments have been checked.

use super::argument::{Argument, within, wrong_value};
use super::slots::{Reach, Slots};
use crate::common::{Error, Launch, LaunchOptions, Result, block_count};
use crate::foreign::call::Reached;
use crate::foreign::overlap::overlap;
use crate::foreign::streams::finish;
use crate::foreign::{Operand, Place};
use crate::runtime::Stream;
use inbounds_kernels::abi::Declaration;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// A launch that matches its kernel.
pub struct Plan<'a> {
    kernel: &'static Declaration,
    blocks: u32,
    arguments: &'a [Argument],
    /// For arrays that stay where they are, and a table with no address yet.
    slots: Slots<'a>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        kernel: &'static Declaration,
        blocks: usize,
        arguments: &'a [Argument],
    ) -> Result<Self> {
        let blocks = block_count(&[blocks])? as u32;
        let slots = Slots::new(kernel, arguments, 0, &|array| array.address)?;
        let plan = Self { kernel, blocks, arguments, slots };
        if let Some(stray) = plan.slots.arrays.iter().find(|each| each.array.gpu != plan.gpu()) {
            return Err(plan.refuse(stray, "is on another device than", &plan.slots.arrays[0]));
        }
        plan.ensure_apart().map(|()| plan)
    }

    fn refuse(&self, one: &Reach, relation: &str, other: &Reach) -> Error {
        let [one, other] =
            [one, other].map(|each| self.kernel.source.parameter_names[each.position]);
        let other = if one.get() == other.get() {
            "another of its own arrays".into()
        } else {
            format!("`{other}`")
        };
        within(one)(wrong_value(format!("{relation} {other}")))
    }

    /// Compares only the arrays whose spans meet, so that a long list takes no quadratic time.
    fn ensure_apart(&self) -> Result<()> {
        let mut arrays: Vec<_> = self.slots.arrays.iter().collect();
        arrays.sort_by_key(|each| each.array.span.start);
        let (mut written, mut read) = (Vec::<&Reach>::new(), Vec::<&Reach>::new());
        for next in arrays {
            let is_open = |earlier: &&Reach| earlier.array.span.end > next.array.span.start;
            written.retain(is_open);
            if next.is_written {
                read.retain(is_open);
            }
            let mut rivals = written.iter().chain(if next.is_written { &*read } else { &[] });
            if let Some(&rival) = rivals.find(|rival| overlap(rival.array, next.array)) {
                let [one, other] = if next.is_written { [next, rival] } else { [rival, next] };
                return Err(self.refuse(one, "is written, but overlaps", other));
            }
            if next.is_written { &mut written } else { &mut read }.push(next);
        }
        Ok(())
    }

    /// The GPU that holds the arrays.
    pub fn gpu(&self) -> Option<usize> {
        self.slots.arrays.first().and_then(|first| first.array.gpu)
    }

    /// What the caller must lend for the table of lists and records, on the arrays' GPU.
    pub fn scratch_bytes(&self) -> usize {
        self.gpu().map_or(0, |_| size_of_val(&*self.slots.table))
    }

    /// Runs the launch. On a framework's stream, it waits for its own fault only if `is_awaited`.
    ///
    /// # Safety
    /// As for [`Job::run`](crate::foreign::Job::run).
    pub unsafe fn run(
        self,
        place: Place,
        scratch: Option<&Operand>,
        is_awaited: bool,
    ) -> Result<()> {
        let lent = scratch.filter(|own| own.gpu == self.gpu() && own.address.is_multiple_of(8));
        let lent =
            lent.filter(|own| own.strided().is_row_major()).map_or(0..0, |own| own.span.clone());
        if lent.len() < self.scratch_bytes() {
            return Err(Error::invalid("scratch", "is not what the plan needs"));
        }
        // SAFETY: the caller's promise.
        let stream = unsafe { place.open(self.gpu(), 0..0, is_awaited) }?;
        // SAFETY: the caller's promise. Each table is at the address that its slots were given, and no
        // argument reaches it.
        unsafe {
            match &stream.queue.gpu {
                Some(_) if self.gpu().is_none() => return self.run_staged(&stream),
                _ if self.slots.table.is_empty() => self.launch(&stream, &self.slots)?,
                Some(gpu) => {
                    let slots = self.slots_at(lent.start, &|array| array.address)?;
                    gpu.upload_foreign(bytemuck::cast_slice(&slots.table), lent.start)?;
                    self.launch(&stream, &slots)?;
                }
                None => {
                    let mut table = self.slots.table.clone();
                    let start = table.as_mut_ptr();
                    let slots = self.slots_at(start.expose_provenance(), &|array| array.address)?;
                    start.copy_from_nonoverlapping(slots.table.as_ptr(), table.len());
                    self.launch(&stream, &slots)?;
                }
            }
        }
        finish(&stream)
    }

    fn slots_at(&self, table: usize, address_of: &dyn Fn(&Operand) -> usize) -> Result<Slots<'a>> {
        Slots::new(self.kernel, self.arguments, table, address_of)
    }

    /// Takes host arrays to a GPU and back. The outputs go there too, as a kernel need not write all of one.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_staged(&self, stream: &Stream) -> Result<()> {
        let key = |array: &Operand| (array.span.start, array.span.end);
        let mut copies = BTreeMap::new();
        for Reach { array, .. } in &self.slots.arrays {
            crate::foreign::call::host_values::<u8>(array)?;
            if let Entry::Vacant(entry) = copies.entry(key(array)) {
                // SAFETY: the caller's promise.
                entry.insert(unsafe { Reached::new(stream, array, true) }?);
            }
        }
        let mut table = stream.unwritten([self.slots.table.len()])?;
        let slots =
            self.slots_at(table.buffer.address(), &|array| copies[&key(array)].address())?;
        stream.upload_into(&slots.table, &mut table)?;
        // SAFETY: each copy has its array's shape and strides. They and the table belong to this stream.
        unsafe { self.launch(stream, &slots) }?;
        stream.wait()?;
        let mut written = slots.arrays.iter().filter(|each| each.is_written);
        // SAFETY: the caller's promise.
        written.try_for_each(|each| unsafe { copies[&key(each.array)].deliver(stream) })
    }

    /// # Safety
    /// All that the slots point to is valid on the stream's device until the kernel ends.
    unsafe fn launch(&self, stream: &Stream, slots: &Slots) -> Result<()> {
        let (kernel, blocks, start) = (self.kernel, self.blocks, slots.words.as_ptr().cast::<u8>());
        let each_slot: Vec<_> =
            kernel.parameters.iter().map(|each| start.wrapping_add(each.offset)).collect();
        let options = LaunchOptions::default();
        let launch = Launch { kernel, blocks, slots: start, each_slot: &each_slot, options };
        // SAFETY: the caller's promise. Each slot has its parameter's form, and no written array overlaps another.
        unsafe { stream.queue.launch(&launch, &mut []) }
    }
}
