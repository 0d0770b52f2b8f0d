//! The state behind a stream: it orders work among streams, and collects its faults.

use super::cpu::Cpu;
use super::outcome::{Epoch, Failure};
use super::scratch::Scratch;
use crate::common::{Device, Error, Result, lock};
use crate::driver::GpuStream;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// Outlives its [`Stream`](crate::Stream) for as long as a buffer needs it.
///
/// Locks are taken in this order: buffers by address, then one queue's state.
pub(crate) struct Queue {
    pub device: Device,
    /// `None` on the CPU, where work runs within its call.
    pub gpu: Option<GpuStream>,
    pub cpu: Cpu,
    /// Where a stream of another framework takes its arrays from.
    pub scratch: Option<Scratch>,
    pub(super) state: Mutex<State>,
    /// An error that the next wait returns.
    unreported: Mutex<Option<Arc<Failure>>>,
    is_finished: AtomicBool,
    pub launches: AtomicU64,
    pub allocations: AtomicU64,
    pub copies: AtomicU64,
}

#[derive(Default)]
pub(super) struct State {
    pub next_ticket: u64,
    pub epoch: Arc<Epoch>,
    pub cpu_failure: Option<Arc<Failure>>,
}

impl Queue {
    pub fn new(device: Device, gpu: Option<GpuStream>) -> Self {
        Self {
            device,
            gpu,
            cpu: Cpu::default(),
            scratch: None,
            state: Mutex::default(),
            unreported: Mutex::default(),
            is_finished: AtomicBool::new(false),
            launches: AtomicU64::new(0),
            allocations: AtomicU64::new(0),
            copies: AtomicU64::new(0),
        }
    }

    /// Comes before any lock, which after a fork may be held by a thread that is gone.
    pub(super) fn ensure_usable(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), GpuStream::ensure_usable)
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
            Some(gpu) => {
                let fault = gpu.wait().unwrap_or_else(|error| Some((0, error)));
                fault.map(|(ticket, error)| Failure::new(ticket, error))
            }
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
