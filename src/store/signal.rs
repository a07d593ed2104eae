//! Wake-ups after a commit. Waiters poll as well, so a lost one only delays.

use strum::{EnumCount, VariantArray};
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, EnumCount, VariantArray)]
pub enum Topic {
    /// A delivery can be taken.
    Inbox,
    /// A run may be ready for a worker.
    Work,
    Chores,
    /// Loops changed, or are about to.
    Loops,
    /// A person cancelled a live run or answered its approval.
    Control,
    /// A run has new steps or a new state.
    Progress,
}

impl Topic {
    pub(super) fn bit(self) -> u8 {
        1 << self as u8
    }
}

#[derive(Default)]
pub(super) struct Signals([watch::Sender<u64>; Topic::COUNT]);

impl Signals {
    pub fn watch(&self, topic: Topic) -> watch::Receiver<u64> {
        self.0[topic as usize].subscribe()
    }

    pub fn count(&self, topic: Topic) -> u64 {
        *self.0[topic as usize].borrow()
    }

    pub fn fire(&self, bits: u8) {
        for topic in Topic::VARIANTS
            .iter()
            .filter(|topic| bits & topic.bit() != 0)
        {
            self.0[*topic as usize].send_modify(|count| *count += 1);
        }
    }
}
