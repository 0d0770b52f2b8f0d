//! How the launches between two waits ended.

use crate::common::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// The first launch of an epoch that failed. Only one is recorded, so all later ones are suspect.
pub(crate) struct Failure {
    pub ticket: u64,
    error: Error,
    pub is_reported: AtomicBool,
}

impl Failure {
    pub fn new(ticket: u64, error: Error) -> Arc<Self> {
        Arc::new(Self { ticket, error, is_reported: AtomicBool::new(false) })
    }

    /// The error, for a caller that will return it.
    pub fn report(&self) -> Error {
        self.is_reported.store(true, Relaxed);
        self.error.clone()
    }
}

/// How the launches of a queue between two waits ended. The second wait sets it.
pub(crate) type Epoch = OnceLock<Option<Arc<Failure>>>;
