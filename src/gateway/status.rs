//! What the parts of a gateway have to say about a run.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::run::{Failure, Host, Mask, Progress, Step, StepKind};

/// An agent can provoke any number of notes and refusals.
const MOST_ENTRIES: usize = 50;

pub struct Status {
    pub mask: Mask,
    host: Option<Arc<dyn Host>>,
    failure: SetOnce<Failure>,
    notes: Mutex<Vec<String>>,
    refused_hosts: Mutex<Vec<String>>,
}

impl Status {
    pub fn new(mask: Mask, host: Option<Arc<dyn Host>>) -> Self {
        Self {
            mask,
            host,
            failure: SetOnce::new(),
            notes: Mutex::default(),
            refused_hosts: Mutex::default(),
        }
    }

    /// Ends the run. The first reason stands, and is given back.
    pub fn cut_off(&self, failure: Failure) -> Failure {
        let failure = failure.cause.because(self.mask.hide(&failure.reason));
        let _ = self.failure.set(failure.clone());
        self.failure().unwrap_or(failure)
    }

    pub fn failure(&self) -> Option<Failure> {
        self.failure.get().cloned()
    }

    pub async fn failed(&self) -> Failure {
        self.failure.wait().await.clone()
    }

    /// Adds a line to the transcript.
    pub fn tell(&self, text: &str) {
        if let Some(host) = &self.host {
            let step = Step::new(StepKind::Note, &self.mask.hide(text), "");
            host.emit(Progress::Step(step));
        }
    }

    /// Adds a sentence to the report, once.
    pub fn note(&self, text: &str) {
        self.add(&self.notes, text);
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().clone()
    }

    pub fn refuse_host(&self, host: &str, why: &str) {
        if self.add(&self.refused_hosts, host) {
            self.tell(why);
        }
    }

    pub fn refused_hosts(&self) -> Vec<String> {
        self.refused_hosts.lock().clone()
    }

    fn add(&self, entries: &Mutex<Vec<String>>, entry: &str) -> bool {
        let entry = self.mask.hide(entry);
        let mut entries = entries.lock();
        let is_new = entries.len() < MOST_ENTRIES && !entries.contains(&entry);
        if is_new {
            entries.push(entry);
        }
        is_new
    }
}
