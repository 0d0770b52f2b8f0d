//! Which arrays a failed launch has spoiled.
//!
//! A launch fails long after its call returns. So each buffer remembers the launches that its
//! contents come from, and a download asks how they ended. A spoiled result is then never read as
//! good: not on another stream, not by a second thread, and not on a second try.

use crate::queue::Queue;
use crate::{Error, Result};
use std::sync::{Arc, OnceLock};

/// The first launch of an epoch that failed. Only one is recorded, so all later ones are suspect.
#[derive(Clone)]
pub(crate) struct Failure {
    pub ticket: u64,
    pub error: Error,
}

/// How the launches of a queue between two waits ended. The second wait sets it.
pub(crate) type Epoch = OnceLock<Option<Failure>>;

/// Stands for a launch, and for all before it in its epoch.
#[derive(Clone)]
pub(crate) struct Doubt {
    pub queue: Arc<Queue>,
    pub epoch: Arc<Epoch>,
    pub ticket: u64,
}

impl Doubt {
    /// `None` while the launch may still be running.
    fn outcome(&self) -> Option<Result<()>> {
        Some(match self.epoch.get()? {
            Some(failure) if failure.ticket <= self.ticket => Err(failure.error.clone()),
            _ => Ok(()),
        })
    }
}

/// At most one doubt for each epoch.
#[derive(Clone, Default)]
pub(crate) struct Doubts(Vec<Doubt>);

impl Doubts {
    pub fn add(&mut self, doubt: Doubt) {
        match self.0.iter_mut().find(|held| Arc::ptr_eq(&held.epoch, &doubt.epoch)) {
            Some(held) => held.ticket = held.ticket.max(doubt.ticket),
            None => self.0.push(doubt),
        }
    }

    /// Takes on the open doubts of an input. Fails if the input is known to be spoiled.
    pub fn inherit(&mut self, input: &Self) -> Result<()> {
        for doubt in &input.0 {
            match doubt.outcome() {
                Some(outcome) => outcome?,
                None => self.add(doubt.clone()),
            }
        }
        Ok(())
    }

    /// Takes on the doubts of what a partial write leaves in place. One failure stands for them all.
    pub fn keep(&mut self, older: &Self) {
        if self.inherit(older).is_err() {
            let failed = older.0.iter().find(|doubt| matches!(doubt.outcome(), Some(Err(_))));
            self.0 = failed.cloned().into_iter().collect();
        }
    }

    /// Waits for every launch in doubt, and fails if one did.
    pub fn resolve(&self) -> Result<()> {
        self.0.iter().try_for_each(|doubt| {
            if doubt.outcome().is_none() {
                doubt.queue.settle();
            }
            doubt.outcome().unwrap_or(Ok(()))
        })
    }
}
