//! Which arrays a failed launch has spoiled.
//!
//! A launch fails long after its call returns. So each buffer remembers the launches that its
//! contents come from, and a download asks how they ended. A spoiled result is then never read as
//! good: not on another stream, not by a second thread, and not on a second try.

use super::outcome::{Epoch, Failure};
use super::queue::Queue;
use crate::common::Result;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Stands for a launch, and for all before it in its epoch.
#[derive(Clone)]
pub(crate) struct Doubt {
    pub queue: Arc<Queue>,
    pub epoch: Arc<Epoch>,
    pub ticket: u64,
}

impl Doubt {
    /// `None` while the launch may still be running.
    fn outcome(&self) -> Option<Result<(), &Failure>> {
        Some(match self.epoch.get()? {
            Some(failure) if failure.ticket <= self.ticket => Err(failure),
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
                Some(outcome) => outcome.map_err(Failure::report)?,
                None => self.add(doubt.clone()),
            }
        }
        Ok(())
    }

    /// Takes on the doubts of what a write may leave in place. One failure stands for them all.
    /// A caller that was told of a failure and `is_starting_over` has put it behind.
    pub fn keep(&mut self, older: &Self, is_starting_over: bool) {
        for doubt in &older.0 {
            match doubt.outcome() {
                None => self.add(doubt.clone()),
                Some(Ok(())) => {}
                Some(Err(failure)) if is_starting_over && failure.is_reported.load(Relaxed) => {}
                Some(Err(_)) => return self.0 = vec![doubt.clone()],
            }
        }
    }

    /// Waits for every launch in doubt, and fails if one did.
    pub fn resolve(&self) -> Result<()> {
        self.0.iter().try_for_each(|doubt| {
            if doubt.outcome().is_none() {
                doubt.queue.settle();
            }
            doubt.outcome().unwrap_or(Ok(())).map_err(Failure::report)
        })
    }
}
