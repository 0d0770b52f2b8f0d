//! The CPU's checking mode: who last touched each cell of writable memory.
//!
//! Only a barrier orders two threads, and only within a block. So the order in which the CPU happens
//! to run them does not matter, and every race of a launch is found.

use crate::element::Element;
use std::collections::HashMap;
use std::{vec, vec::Vec};

/// A thread in a phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
pub enum Hazard {
    /// This earlier thread touched the same cell, one of the two wrote, and nothing orders them.
    Race(Toucher),
    /// The block has not written this cell of shared memory.
    UnwrittenRead,
}

#[derive(Clone, Copy, Default)]
struct History {
    writer: Option<Toucher>,
    /// Blocks run in order, and so do the threads of a phase. So if any reader races with a later
    /// write, the first of all does, or the first of the latest phase.
    first_reader: Option<Toucher>,
    first_reader_of_phase: Option<Toucher>,
}

impl History {
    fn touch(&mut self, by: Toucher, writes: bool) -> Result<(), Hazard> {
        let readers =
            [self.first_reader, self.first_reader_of_phase].into_iter().filter(|_| writes);
        let mut rivals = [self.writer].into_iter().chain(readers).flatten();
        if let Some(rival) = rivals.find(|rival| rival.is_unordered_with(by)) {
            return Err(Hazard::Race(rival));
        }
        if writes {
            self.writer = Some(by);
        } else {
            self.first_reader.get_or_insert(by);
            self.first_reader_of_phase
                .take_if(|old| (old.block, old.phase) != (by.block, by.phase));
            self.first_reader_of_phase.get_or_insert(by);
        }
        Ok(())
    }
}

pub(super) struct Shadow {
    global: HashMap<usize, History>,
    /// By the offset of an element's first byte: a shared array is only ever seen as one type.
    shared: Vec<History>,
}

impl Shadow {
    pub fn new(shared_bytes: usize) -> Self {
        Self { global: HashMap::new(), shared: vec![History::default(); shared_bytes] }
    }

    pub fn touch_global<T: Element>(
        &mut self,
        address: usize,
        by: Toucher,
        writes: bool,
    ) -> Result<(), Hazard> {
        let mut lanes = (address..address + size_of::<T>()).step_by(T::LANE_BYTES);
        lanes.try_for_each(|lane| self.global.entry(lane).or_default().touch(by, writes))
    }

    pub fn touch_shared(&mut self, offset: usize, by: Toucher, writes: bool) -> Result<(), Hazard> {
        let history = &mut self.shared[offset];
        if history.writer.is_none_or(|writer| writer.block != by.block) {
            if !writes {
                return Err(Hazard::UnwrittenRead);
            }
            *history = History::default();
        }
        history.touch(by, writes)
    }
}
