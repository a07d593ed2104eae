//! What an operator's monitoring sees. Counters are this node's; the queues are the database's.

use std::sync::atomic::AtomicU64;

use anyhow::Result;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Service;
use crate::store::{Run, Time};

type Label = [(&'static str, String); 1];

pub(super) struct Metrics {
    lateness: Histogram,
    ended: Family<Label, Counter>,
    spend: Counter<f64, AtomicU64>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            lateness: Histogram::new(exponential_buckets(0.05, 4.0, 9)),
            ended: Family::default(),
            spend: Counter::default(),
        }
    }
}

impl Metrics {
    pub fn started(&self, run: &Run, now: Time) {
        self.lateness.observe(
            (now - run.due_at.unwrap_or(run.created_at))
                .as_seconds_f64()
                .max(0.0),
        );
    }

    pub fn ended(&self, run: &Run) {
        self.ended
            .get_or_create(&[("state", run.state.to_string())])
            .inc();
        self.spend.inc_by(run.cost.as_dollars());
    }
}

fn gauges(
    label: &'static str,
    values: impl IntoIterator<Item = (String, i64)>,
) -> Family<Label, Gauge> {
    let family = Family::<Label, Gauge>::default();
    for (name, value) in values {
        family.get_or_create(&[(label, name)]).set(value);
    }
    family
}

impl Service {
    /// In OpenMetrics' text form.
    pub async fn metrics(&self) -> Result<String> {
        let queues = self.store.read().await?.queue_lengths().await?;
        let limits = self
            .github
            .calls_left()
            .into_iter()
            .map(|(id, left)| (id.to_string(), left));
        let mut registry = Registry::with_prefix("loops");
        registry.register(
            "run_lateness_seconds",
            "From a run's due time or admission to its start",
            self.metrics.lateness.clone(),
        );
        registry.register(
            "runs_ended",
            "Runs that this node ended",
            self.metrics.ended.clone(),
        );
        registry.register(
            "spend_dollars",
            "What the runs that this node ended cost",
            self.metrics.spend.clone(),
        );
        registry.register(
            "queue",
            "Unfinished runs by state, webhooks not yet handled or set aside, and chores",
            gauges("queue", queues),
        );
        registry.register(
            "github_calls_left",
            "What GitHub last said is left of the hour's rate limit",
            gauges("installation", limits),
        );
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}
