//! The state behind a stream: it orders work among streams, and collects its faults.

use crate::buffer::Buffer;
use crate::driver::GpuStream;
use crate::foreign::Scratch;
use crate::outcome::{Doubt, Doubts, Epoch, Failure};
use crate::{Device, Error, Result, lock};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// Outlives its [`Stream`](crate::Stream) for as long as a buffer needs it.
///
/// Locks are taken in this order: buffers by address, then one queue's state.
pub(crate) struct Queue {
    pub device: Device,
    /// `None` on the CPU, where work runs within its call.
    pub gpu: Option<GpuStream>,
    /// Where a stream of another framework takes its arrays from.
    pub scratch: Option<Scratch>,
    state: Mutex<State>,
    /// An error that the next wait returns.
    unreported: Mutex<Option<Arc<Failure>>>,
    is_finished: AtomicBool,
    pub launches: AtomicU64,
    pub allocations: AtomicU64,
    pub copies: AtomicU64,
}

#[derive(Default)]
struct State {
    next_ticket: u64,
    epoch: Arc<Epoch>,
    cpu_failure: Option<Arc<Failure>>,
}

/// What a piece of work does to a buffer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Read,
    /// Reads and writes.
    Update,
    /// A kernel writes to a part.
    WritePart,
    /// A kernel is given all of it to write, but need not write every element.
    WriteWhole,
    /// A transfer, which cannot fault, sets every byte.
    Replace,
}

/// A buffer, the name that errors give it, and its use.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub(crate) buffer: &'a Buffer,
    pub(crate) name: &'static str,
    pub(crate) usage: Use,
}

/// The fault of a kernel that has already run, as on the CPU. The next wait reports it.
pub(crate) type Fault = Option<Error>;

impl Queue {
    pub fn new(device: Device) -> Result<Self> {
        Ok(Self::on(device, device.gpu().map(GpuStream::new).transpose()?))
    }

    pub fn on(device: Device, gpu: Option<GpuStream>) -> Self {
        Self {
            device,
            gpu,
            scratch: None,
            state: Mutex::default(),
            unreported: Mutex::default(),
            is_finished: AtomicBool::new(false),
            launches: AtomicU64::new(0),
            allocations: AtomicU64::new(0),
            copies: AtomicU64::new(0),
        }
    }

    /// Fails unless this queue can use `buffer`.
    pub fn ensure_reaches(&self, argument: &'static str, buffer: &Buffer) -> Result<()> {
        self.ensure_is_local(argument, buffer).and_then(|()| self.ensure_usable())
    }

    /// [`ensure_reaches`](Self::ensure_reaches) for a call that goes on to submit work.
    pub fn ensure_is_local(&self, argument: &'static str, buffer: &Buffer) -> Result<()> {
        if buffer.device() != self.device {
            return Err(Error::WrongDevice {
                argument,
                found: buffer.device(),
                expected: self.device,
            });
        }
        Ok(())
    }

    /// Comes before any lock, which after a fork may be held by a thread that is gone.
    fn ensure_usable(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), GpuStream::ensure_usable)
    }

    /// Runs `work`, which is given its ticket, once this queue has the use of every buffer. No other
    /// thread then has a conflicting use. Returns the doubts about what the work read.
    pub fn submit(
        self: &Arc<Self>,
        touches: &mut [Touch<'_>],
        work: impl FnOnce(u64) -> Result<Fault>,
    ) -> Result<Doubts> {
        self.ensure_usable()?;
        touches.iter().try_for_each(|touch| self.ensure_is_local(touch.name, touch.buffer))?;
        self.scratch.as_ref().map_or(Ok(()), |scratch| scratch.ensure_suffices(self.device))?;
        touches.sort_by_key(|touch| (std::ptr::from_ref(touch.buffer), touch.usage == Use::Read));

        let (mut read, mut written, mut doubts) = (Vec::new(), Vec::new(), Doubts::default());
        for group in touches.chunk_by(|one, next| std::ptr::eq(one.buffer, next.buffer)) {
            let Touch { buffer, name, usage } = group[0];
            if usage == Use::Read {
                let history = buffer.history.read().unwrap_or_else(PoisonError::into_inner);
                doubts.inherit(&history.doubts)?;
                history.before_read(self)?;
                read.push(history);
            } else if let Some(other) = group.get(1) {
                return Err(Error::Overlap { written: name, other: other.name });
            } else {
                let mut history = buffer.history.write().unwrap_or_else(PoisonError::into_inner);
                if usage == Use::Update {
                    doubts.inherit(&history.doubts)?;
                }
                history.before_write(self)?;
                written.push((history, usage));
            }
        }

        let mut state = lock(&self.state);
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        if let Some(error) = work(ticket)? {
            state.cpu_failure.get_or_insert(Failure::new(ticket, error));
        }
        for (history, usage) in &mut written {
            let mut inherited = doubts.clone();
            if *usage != Use::Replace {
                inherited.add(Doubt { queue: self.clone(), epoch: state.epoch.clone(), ticket });
                inherited.keep(&history.doubts, *usage == Use::WriteWhole);
            }
            history.doubts = inherited;
        }
        Ok(doubts)
    }

    /// Makes this queue's later work wait for all that `other` has been given.
    pub fn come_after(&self, other: &Self) -> Result<()> {
        match (&self.gpu, &other.gpu) {
            (Some(own), Some(theirs)) if !std::ptr::eq(self, other) => own.come_after(theirs),
            _ => Ok(()),
        }
    }

    /// Waits for all work so far and closes its epoch. A failure is kept for the next `wait`.
    pub fn settle(&self) {
        let mut state = lock(&self.state);
        let failure = match &self.gpu {
            // If the wait itself fails, nothing is known of any launch.
            Some(gpu) => gpu.wait().unwrap_or_else(|error| Some(Failure::new(0, error))),
            None => state.cpu_failure.take(),
        };
        if let Some(failure) = &failure {
            lock(&self.unreported).get_or_insert_with(|| failure.clone());
        }
        std::mem::take(&mut state.epoch).get_or_init(|| failure);
    }

    pub fn wait(&self) -> Result<()> {
        self.ensure_usable()?;
        self.settle();
        lock(&self.unreported).take().map_or(Ok(()), |failure| Err(failure.report()))
    }

    pub fn report_later(&self, error: Error) {
        if !matches!(error, Error::Forked | Error::Exiting) {
            lock(&self.unreported).get_or_insert(Failure::new(0, error));
        }
    }

    /// Waits for the last time. Nobody is told of a failure, but the arrays that it spoiled keep it.
    pub fn finish(&self) {
        if self.gpu.as_ref().is_some_and(|gpu| gpu.is_foreign || gpu.ensure_usable().is_err()) {
            return;
        }
        self.settle();
        if self.gpu.as_ref().is_none_or(|gpu| gpu.release_staging().is_ok()) {
            self.is_finished.store(true, Ordering::Release);
        }
    }

    /// Whether all of the queue's reads and writes are over, for good.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Acquire)
    }
}
