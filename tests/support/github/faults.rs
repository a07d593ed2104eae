//! Things that go wrong with chosen requests.
//!
//! ```ignore
//! github.on("POST */pulls").after_effect().fail(Fault::Status(502));
//! let hold = github.on("POST */git-receive-pack").hold();
//! hold.reached().await;
//! hold.release();
//! ```

use std::time::Duration;

use globset::{Glob, GlobMatcher};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::GitHub;
use super::call::Reply;
use super::limits;
use super::site::Site;

#[derive(Clone, Debug)]
pub enum Fault {
    /// From 500 up the body is HTML.
    Status(u16),
    /// An error with this message.
    Refuse(u16, &'static str),
    Answer(u16, Value),
    /// The hour's calls are used up, for this many seconds more.
    PrimaryLimit {
        status: u16,
        seconds: i64,
    },
    SecondaryLimit {
        status: u16,
        retry_after: Option<u64>,
    },
    /// The connection closes without an answer.
    Disconnect,
    /// No answer for this long, and then the connection closes.
    Hang(Duration),
    /// The request takes effect, and half of the answer arrives.
    CutOff,
    /// The request takes effect, and its answer is changed: for a null user, or a new enum value.
    Rewrite(fn(&mut Value)),
}

impl Fault {
    /// The answer that takes the real one's place, for the faults that are one.
    pub(super) fn reply(&self, site: &Site) -> Option<Reply> {
        Some(match self {
            Self::Status(status @ 500..) => {
                Reply::html("<h1>Something went wrong</h1>").with_status(*status)
            }
            Self::Status(status) => {
                let status = http::StatusCode::from_u16(*status).unwrap();
                Reply::error(status.as_u16(), status.canonical_reason().unwrap_or(""))
            }
            Self::Refuse(status, message) => Reply::error(*status, message),
            Self::Answer(status, body) => Reply::json(*status, body.clone()),
            Self::PrimaryLimit { status, seconds } => {
                limits::primary(*status, 5000, site.now().timestamp() + seconds)
            }
            Self::SecondaryLimit {
                status,
                retry_after,
            } => limits::secondary(*status, *retry_after),
            _ => return None,
        })
    }
}

/// Keeps a request waiting until it is released or dropped.
pub struct Hold(Gate);

#[derive(Clone, Default)]
pub(super) struct Gate {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Hold {
    pub async fn reached(&self) {
        tokio::time::timeout(Duration::from_secs(120), self.0.reached.cancelled())
            .await
            .expect("no request came to the hold");
    }

    /// The request goes on, even if its sender is gone by now.
    pub fn release(self) {}
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.released.cancel();
    }
}

impl Gate {
    pub async fn pass(&self) {
        self.reached.cancel();
        self.released.cancelled().await;
    }
}

#[derive(Clone)]
pub(super) enum Effect {
    Fail(Fault),
    Hold(Gate),
}

pub(super) struct Trap {
    pattern: GlobMatcher,
    containing: String,
    skip: u32,
    times: u32,
    one_in: u32,
    after: bool,
}

#[must_use = "nothing happens without `fail` or `hold`"]
pub struct On<'a>(&'a GitHub, Trap);

impl GitHub {
    /// The next request whose `METHOD /path` fits the glob. The path has no query and no `/api/v3`.
    pub fn on(&self, pattern: &str) -> On<'_> {
        let trap = Trap {
            pattern: Glob::new(pattern).unwrap().compile_matcher(),
            containing: String::new(),
            skip: 0,
            times: 1,
            one_in: 1,
            after: false,
        };
        On(self, trap)
    }

    /// Ends every fault that was set with [`Self::on`].
    pub fn heal(&self) {
        self.world().traps.clear();
    }

    /// Of the choices that [`On::one_in`] makes.
    pub fn seed_faults(&self, seed: u64) {
        self.world().chance = rand::SeedableRng::seed_from_u64(seed);
    }
}

impl On<'_> {
    /// Only if its query or body holds `text`.
    pub fn containing(mut self, text: &str) -> Self {
        self.1.containing = text.to_owned();
        self
    }

    pub fn skip(mut self, requests: u32) -> Self {
        self.1.skip = requests;
        self
    }

    pub fn times(mut self, requests: u32) -> Self {
        self.1.times = requests;
        self
    }

    /// Until [`GitHub::heal`].
    pub fn always(self) -> Self {
        self.times(u32::MAX)
    }

    /// At random, until [`GitHub::heal`].
    pub fn one_in(mut self, requests: u32) -> Self {
        self.1.one_in = requests;
        self.always()
    }

    /// The request is carried out first.
    pub fn after_effect(mut self) -> Self {
        self.1.after = true;
        self
    }

    pub fn fail(mut self, fault: Fault) {
        self.1.after |= matches!(fault, Fault::CutOff | Fault::Rewrite(_));
        self.0.world().traps.push((self.1, Effect::Fail(fault)));
    }

    pub fn hold(self) -> Hold {
        let gate = Gate::default();
        let effect = Effect::Hold(gate.clone());
        self.0.world().traps.push((self.1, effect));
        Hold(gate)
    }
}

/// What happens to this request before it takes effect, and what after.
pub(super) fn spring(
    traps: &mut [(Trap, Effect)],
    chance: &mut StdRng,
    line: &str,
    content: &str,
) -> (Option<Effect>, Option<Effect>) {
    for (trap, effect) in traps {
        if trap.times == 0 || !trap.pattern.is_match(line) || !content.contains(&trap.containing) {
            continue;
        }
        if trap.skip > 0 {
            trap.skip -= 1;
        } else if chance.random_ratio(1, trap.one_in) {
            trap.times -= 1;
            let effect = Some(effect.clone());
            return if trap.after {
                (None, effect)
            } else {
                (effect, None)
            };
        }
    }
    (None, None)
}
