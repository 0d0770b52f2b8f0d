//! One GPU, and all that its streams share.

use super::context::{Context, Handle, despite_capture};
use super::discovery;
use super::fault_slot::FaultSlot;
use super::lifecycle::{self, Permit};
use super::memory::Memory;
use super::modules::Modules;
use super::staging::Staging;
use super::status::Status;
use crate::common::{Device, Kind, Result, lock};
use cust::sys;
use std::sync::{Mutex, OnceLock};

/// Never dropped.
pub(crate) struct Gpu {
    ordinal: usize,
    pub name: String,
    /// Whether it has asynchronous copies, and tensor cores for `bf16`.
    pub is_sm_80: bool,
    /// Of a multiprocessor.
    pub(super) shared_bytes: usize,
    /// Whether it can set a kernel up while the last one runs.
    pub(super) can_chain: bool,
    pub(super) total_bytes: usize,
    pub(super) context: Context,
    pub(super) memory: Memory,
    pub(super) modules: Modules,
    /// Streams are reused rather than destroyed, as freeing their pinned memory would stall the GPU.
    pub(super) idle_streams: Mutex<Vec<Handles>>,
    pub(super) idle_staging: Mutex<Vec<Staging>>,
    /// For launches on all the streams of other frameworks.
    #[cfg_attr(not(feature = "foreign"), expect(dead_code))]
    pub(super) foreign_fault: FaultSlot,
    opened_next: OnceLock<&'static Gpu>,
}

/// What a stream passes on to the next one when it is dropped.
#[derive(Clone, Copy)]
pub(super) struct Handles {
    pub stream: Handle<sys::CUstream>,
    pub fault: FaultSlot,
}

/// The start of a list that is read without a lock, which after a fork could be held for ever.
static OPENED_FIRST: OnceLock<&'static Gpu> = OnceLock::new();

impl Gpu {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _permit = Permit::take()?;
        lifecycle::watch_fork();
        let _sole = lock(&OPENING);
        if let Some(gpu) = Self::opened().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu);
        }
        let gpu = discovery::explained(ordinal, || Self::initialise(ordinal))?;
        lifecycle::watch_exit();
        let end = Self::opened().last().map_or(&OPENED_FIRST, |last| &last.opened_next);
        Ok(end.get_or_init(|| Box::leak(Box::new(gpu))))
    }

    pub fn opened() -> impl Iterator<Item = &'static Self> {
        std::iter::successors(OPENED_FIRST.get(), |gpu| gpu.opened_next.get()).copied()
    }

    fn initialise(ordinal: usize) -> Result<Self> {
        let device = discovery::find(ordinal)?;
        let (name, total_bytes) = (device.name().check()?, device.total_memory().check()?);
        let context = Context::retain(device)?;
        let (foreign_fault, memory) = context.with(|| {
            despite_capture(|| Ok((FaultSlot::new()?, Memory::new(device, total_bytes)?)))
        })?;
        let (modules, idle_streams, idle_staging, opened_next) = Default::default();
        Ok(Self {
            ordinal,
            name,
            is_sm_80: discovery::is_sm_80(device)?,
            shared_bytes: discovery::shared_bytes(device)?,
            can_chain: discovery::can_chain(device)?,
            total_bytes,
            context,
            memory,
            modules,
            idle_streams,
            idle_staging,
            foreign_fault,
            opened_next,
        })
    }

    pub fn device(&self) -> Device {
        Device(Kind::Cuda(self.ordinal))
    }

    /// Fails with the fault of a launch on another framework's stream. It waits for the whole GPU if
    /// there is one, or if `must_wait`.
    #[cfg(feature = "foreign")]
    pub fn report_foreign_fault(&self, must_wait: bool) -> Result<()> {
        if must_wait || self.foreign_fault.is_claimed() {
            // SAFETY: a wait has no preconditions.
            self.context.with(|| unsafe { sys::cuCtxSynchronize() }.check())?;
            return self.foreign_fault.take(&self.modules).map_or(Ok(()), |(_, error)| Err(error));
        }
        Ok(())
    }

    pub fn memory_in_use(&self) -> Result<usize> {
        self.context.with(|| self.memory.bytes_in_use())
    }
}
