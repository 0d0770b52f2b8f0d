//! Streams that run nothing until something waits for it, so that a missing wait always shows.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

#[derive(Clone, Copy)]
pub enum Work {
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Zero {
        to: usize,
        bytes: usize,
    },
    Free(usize),
    /// For a stream to reach a position.
    Wait((usize, usize)),
}

pub struct Timeline {
    /// Each stream's work, and how much of it has run.
    streams: Vec<(Vec<Work>, usize)>,
    allocations: BTreeMap<usize, usize>,
}

pub fn timeline() -> MutexGuard<'static, Timeline> {
    static TIMELINE: Mutex<Timeline> =
        Mutex::new(Timeline { streams: Vec::new(), allocations: BTreeMap::new() });
    TIMELINE.lock().unwrap()
}

const POISON: u8 = 0xff;

impl Timeline {
    pub fn new_stream(&mut self) -> usize {
        self.streams.push((Vec::new(), 0));
        self.streams.len() - 1
    }

    pub fn push(&mut self, stream: usize, work: Work) {
        self.streams[stream].0.push(work);
    }

    pub fn end_of(&self, stream: usize) -> (usize, usize) {
        (stream, self.streams[stream].0.len())
    }

    pub fn allocate(&mut self, bytes: usize) -> usize {
        let address = vec![u128::from_ne_bytes([POISON; 16]); bytes.div_ceil(16)]
            .leak()
            .as_mut_ptr() as usize;
        self.allocations.insert(address, bytes);
        address
    }

    pub unsafe fn free(&mut self, address: usize) {
        let bytes = self.allocations.remove(&address).expect("freed twice");
        unsafe { (address as *mut u8).write_bytes(POISON, bytes) }
    }

    pub fn bytes_in_use(&self) -> usize {
        self.allocations.values().sum()
    }

    pub unsafe fn run_all(&mut self) {
        (0..self.streams.len()).for_each(|stream| unsafe { self.run(stream, usize::MAX) });
    }

    pub unsafe fn run(&mut self, stream: usize, until: usize) {
        while self.streams[stream].1 < until.min(self.streams[stream].0.len()) {
            let (queued, done) = &mut self.streams[stream];
            let work = queued[*done];
            *done += 1;
            unsafe {
                match work {
                    Work::Copy { to, from, bytes } => {
                        (to as *mut u8).copy_from(from as *const u8, bytes)
                    }
                    Work::Zero { to, bytes } => (to as *mut u8).write_bytes(0, bytes),
                    Work::Free(address) => self.free(address),
                    Work::Wait((other, position)) => self.run(other, position),
                }
            }
        }
    }
}
