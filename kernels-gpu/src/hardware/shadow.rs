//! The CPU's checking mode: who last touched each cell of writable memory.
//!
//! Only a barrier orders two threads, and only within a block. So the order in which the CPU happens
//! to run them does not matter, and every race of a launch is found.

use crate::element::Element;
use std::boxed::Box;
use std::collections::HashMap;
use std::{vec, vec::Vec};

/// A thread in a phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Toucher {
    /// Its block.
    pub block: u32,
    /// Its index in the block.
    pub thread: u32,
    pub(super) phase: u64,
}

impl Toucher {
    fn is_unordered_with(self, other: Self) -> bool {
        self.block != other.block || (self.phase == other.phase && self.thread != other.thread)
    }
}

/// An access whose result the GPU does not define.
#[derive(Clone, Copy, Debug)]
#[repr(C, u32)]
pub enum Hazard {
    /// This earlier thread touched the same cell, one of the two wrote, and nothing orders them.
    Race(Toucher),
    /// The block has not written this cell of shared memory.
    UnwrittenRead,
}

/// Accesses that do not race with each other.
///
/// Blocks and phases run in order. So if any of them races with a later access, the first of all does,
/// or one of the first two of the latest phase.
#[derive(Clone, Copy, Default)]
struct Sharers {
    first: Option<Toucher>,
    of_phase: [Option<Toucher>; 2],
}

impl Sharers {
    fn ensure_before(&self, by: Toucher) -> Result<(), Hazard> {
        [self.first, self.of_phase[0], self.of_phase[1]]
            .into_iter()
            .try_for_each(|earlier| ensure_before(earlier, by))
    }

    fn add(&mut self, by: Toucher) {
        self.first.get_or_insert(by);
        self.of_phase = match self.of_phase {
            [Some(one), another] if (one.block, one.phase) == (by.block, by.phase) => {
                [Some(one), another.or((one != by).then_some(by))]
            }
            _ => [Some(by), None],
        };
    }
}

fn ensure_before(earlier: Option<Toucher>, by: Toucher) -> Result<(), Hazard> {
    earlier
        .filter(|rival| rival.is_unordered_with(by))
        .map_or(Ok(()), |rival| Err(Hazard::Race(rival)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Touch {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Default)]
struct History {
    writer: Option<Toucher>,
    readers: Sharers,
    /// Boxed, because few cells have any.
    atomics: Option<Box<Sharers>>,
}

impl History {
    fn touch(&mut self, by: Toucher, how: Touch) -> Result<(), Hazard> {
        ensure_before(self.writer, by)?;
        if how != Touch::Read {
            self.readers.ensure_before(by)?;
        }
        if let Some(atomics) = self.atomics.as_ref().filter(|_| how != Touch::Atomic) {
            atomics.ensure_before(by)?;
        }
        match how {
            Touch::Read => self.readers.add(by),
            Touch::Write => self.writer = Some(by),
            Touch::Atomic => self.atomics.get_or_insert_default().add(by),
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
struct SharedCell {
    history: History,
    /// The latest write has landed once this many groups of copies have.
    lands_with: u64,
}

pub(super) struct Shadow {
    global: HashMap<usize, History>,
    /// By byte. One array may be seen as several types, so an element stands at each even byte of it.
    shared: Vec<SharedCell>,
    /// Groups of copies.
    closed: u64,
    landed: u64,
}

impl Shadow {
    pub fn new(shared_bytes: usize) -> Self {
        let shared = vec![SharedCell::default(); shared_bytes];
        Self { global: HashMap::new(), shared, closed: 0, landed: 0 }
    }

    pub fn touch_global<T: Element>(
        &mut self,
        address: usize,
        by: Toucher,
        how: Touch,
    ) -> Result<(), Hazard> {
        let mut lanes = (address..address + size_of::<T>()).step_by(T::LANE_BYTES);
        lanes.try_for_each(|lane| self.global.entry(lane).or_default().touch(by, how))
    }

    fn cells<T>(&mut self, offset: usize) -> impl Iterator<Item = &mut SharedCell> {
        self.shared[offset..][..size_of::<T>()].iter_mut().step_by(2)
    }

    pub fn touch_shared<T>(
        &mut self,
        offset: usize,
        by: Toucher,
        how: Touch,
    ) -> Result<(), Hazard> {
        let landed = self.landed;
        self.cells::<T>(offset).try_for_each(|cell| {
            match cell.history.writer.filter(|writer| writer.block == by.block) {
                Some(writer) if cell.lands_with > landed => return Err(Hazard::Race(writer)),
                Some(_) => {}
                None if how == Touch::Write => *cell = SharedCell::default(),
                None => return Err(Hazard::UnwrittenRead),
            }
            cell.history.touch(by, how)
        })
    }

    pub fn mark_in_flight<T>(&mut self, offset: usize) {
        let group = self.closed + 1;
        self.cells::<T>(offset).for_each(|cell| cell.lands_with = group);
    }

    pub fn await_copies(&mut self, pending: usize) {
        self.closed += 1;
        self.landed = self.landed.max(self.closed.saturating_sub(pending as u64));
    }
}
