//! Lasting changes to how GitHub, or one repository, behaves.

use std::time::Duration;

use chrono::TimeDelta;

/// Set with `github.set(|it| it.page_size = 2)`.
#[derive(Clone, Debug)]
pub struct Switches {
    /// Before each answer.
    pub delay: Duration,
    /// The most that a page holds, whatever is asked.
    pub page_size: usize,
    /// Lists leave out what is younger than this.
    pub list_lag: TimeDelta,
    /// Every object in answers and payloads gains a field that nobody knows.
    pub unknown_fields: bool,
    pub token_lifetime: TimeDelta,
    /// A new installation token gets 401 for this many calls.
    pub token_refusals: u32,
    /// Calls an hour for each installation and person. `None`: no limit and no headers.
    pub rate_limit: Option<u32>,
    /// The cap on creating content, which is 80 at GitHub.
    pub writes_per_minute: Option<usize>,
    pub webhooks: Webhooks,
    /// GitHub does, but then no test could receive a webhook after set-up.
    pub refuse_local_webhooks: bool,
    /// The manifest's conversion gives `webhook_secret: null`.
    pub no_webhook_secret: bool,
    /// Who is signed in to GitHub in the browser. `None`: the sign-in page asks.
    pub signed_in: Option<String>,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            delay: Duration::ZERO,
            page_size: 100,
            list_lag: TimeDelta::zero(),
            unknown_fields: false,
            token_lifetime: TimeDelta::hours(1),
            token_refusals: 0,
            rate_limit: Some(5000),
            writes_per_minute: None,
            webhooks: Webhooks::Sent,
            refuse_local_webhooks: false,
            no_webhook_secret: false,
            signed_in: None,
        }
    }
}

/// What becomes of the webhooks for events from now on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhooks {
    Sent,
    /// The deliveries API lists them as failed.
    Dropped,
    /// They leave no trace.
    Lost,
    Twice,
    /// Until `release_webhooks` or `release_webhooks_reversed`.
    Held,
    Unsigned,
    BadlySigned,
    FormEncoded,
}

/// Set with `repo.set(|it| it.no_drafts = true)`.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub no_drafts: bool,
    pub no_issues: bool,
    /// `GITHUB_TOKEN` may not open pull requests.
    pub no_pulls_from_actions: bool,
    /// A ruleset keeps tokens from moving the branches whose names start with one of these.
    pub protected: Vec<String>,
    /// A ruleset asks for signed commits on every branch.
    pub signatures: bool,
    /// Push protection refuses a commit that adds this text.
    pub secret: Option<String>,
    pub logs_expired: bool,
}
