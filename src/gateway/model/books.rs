//! Keeps a meter's totals in the host's ledger, so that a crash can never hide what was spent.
//!
//! No call is made before the ledger covers its worst case. The ledger is kept a little ahead,
//! so that a conversation's next call need not wait for a disk or a network.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::run::{Host, Money, Spend};

/// Leaves the processor to the call, and lets changes that follow at once share a write.
const DELAY: Duration = Duration::from_millis(50);
/// What is set aside ahead counts if the worker dies, so it is given back when no call follows.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Books {
    host: Arc<dyn Host>,
    budget: Money,
    totals: watch::Receiver<Spend>,
    cover: Mutex<Cover>,
    /// `None` while in doubt. Held while writing, so that older totals never overwrite newer ones.
    entry: tokio::sync::Mutex<Option<Spend>>,
}

#[derive(Default)]
struct Cover {
    /// A crash now would be charged at least this.
    stored: Money,
    /// To be set aside for the next call.
    ahead: Money,
    is_closed: bool,
}

fn at_stake(spend: Spend) -> Money {
    spend.spent + spend.in_flight
}

impl Books {
    /// They follow `totals` for as long as those have a sender.
    pub fn open(host: Arc<dyn Host>, budget: Money, totals: watch::Receiver<Spend>) -> Arc<Self> {
        let books = Arc::new(Self {
            host,
            budget,
            totals: totals.clone(),
            cover: Mutex::default(),
            entry: Some(Spend::default()).into(),
        });
        tokio::spawn(books.clone().follow(totals));
        books
    }

    /// Returns once the ledger covers the totals, which now hold a new call's `worst_case`.
    pub async fn cover(&self, worst_case: Money) -> Result<()> {
        {
            let mut cover = self.cover.lock();
            ensure!(!cover.is_closed, "the run has ended");
            // The quarter is for what this call will cost, and for what it adds to the conversation.
            cover.ahead = worst_case + Money(worst_case.0 / 4);
            if at_stake(*self.totals.borrow()) <= cover.stored {
                return Ok(());
            }
        }
        self.write().await
    }

    pub async fn close(&self) {
        self.cover.lock().is_closed = true;
        self.balance().await;
    }

    /// Stores the totals as they are, with nothing set aside ahead.
    async fn balance(&self) {
        self.cover.lock().ahead = Money::ZERO;
        self.write_or_warn().await;
    }

    async fn follow(self: Arc<Self>, mut totals: watch::Receiver<Spend>) {
        while totals.changed().await.is_ok() {
            sleep(DELAY).await;
            let is_idle = totals.borrow_and_update().in_flight == Money::ZERO;
            self.write_or_warn().await;
            if is_idle && timeout(PATIENCE, totals.clone().changed()).await.is_err() {
                self.balance().await;
            }
        }
    }

    /// The ledger still covers what was spent, so a failure loses nothing.
    async fn write_or_warn(&self) {
        if let Err(error) = self.write().await {
            let error = format!("{error:#}");
            tracing::warn!(error, "a model call's cost was not recorded");
        }
    }

    async fn write(&self) -> Result<()> {
        let mut last = self.entry.lock().await;
        let entry = {
            let mut cover = self.cover.lock();
            let mut entry = *self.totals.borrow();
            let ahead = cover.ahead.min(self.budget - entry.spent);
            entry.in_flight = entry.in_flight.max(ahead);
            // Until the write ends, the ledger may hold either entry.
            cover.stored = cover.stored.min(at_stake(entry));
            entry
        };
        if last.take() != Some(entry) {
            // Perhaps the run is no longer ours. The next call finds out first.
            let distrust = |_: &_| self.cover.lock().stored = Money::ZERO;
            self.host.record_spend(entry).await.inspect_err(distrust)?;
        }
        *last = Some(entry);
        self.cover.lock().stored = at_stake(entry);
        Ok(())
    }
}
