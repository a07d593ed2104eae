//! The ledger that budgets are held against.

use anyhow::Result;

use super::column::row;
use super::{Db, Repository, Run, Store, Time};
use crate::config::{Money, Period};
use crate::policy::{Used, period_start};

row! {
    struct Sums {
        spent: Money,
        held: Money,
    }
}

/// What is held counts in every period until it is settled, so a run across midnight passes no limit.
fn sums(whose: &str) -> String {
    format!(
        "SELECT (SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM spend WHERE {whose} AND at >= $1 AND NOT held) AS spent,
                (SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM spend WHERE {whose} AND held) AS held"
    )
}

impl Db {
    pub async fn loop_spend(
        &mut self,
        repository_id: i64,
        loop_key: &str,
        since: Time,
    ) -> Result<Used> {
        let sql = sums("repository_id = $2 AND loop_key = $3");
        let Sums { spent, held } = self.one(&sql, &[&since, &repository_id, &loop_key]).await?;
        Ok(Used { spent, held })
    }

    /// Today's, in UTC.
    pub async fn installation_spend(&mut self, installation_id: i64, now: Time) -> Result<Used> {
        let since = period_start(Period::Day, chrono_tz::UTC, now);
        let Sums { spent, held } = self
            .one(&sums("installation_id = $2"), &[&since, &installation_id])
            .await?;
        Ok(Used { spent, held })
    }

    async fn hold(
        &mut self,
        id: &str,
        installation_id: i64,
        repository_id: i64,
        loop_key: &str,
        amount: Money,
        now: Time,
    ) -> Result<()> {
        let sql =
            "INSERT INTO spend (id, installation_id, repository_id, loop_key, amount, held, at)
                   VALUES ($1, $2, $3, $4, $5, TRUE, $6)";
        self.execute(
            sql,
            &[
                &id,
                &installation_id,
                &repository_id,
                &loop_key,
                &amount,
                &now,
            ],
        )
        .await
        .map(drop)
    }

    async fn settle(&mut self, id: &str, amount: Money, now: Time) -> Result<()> {
        let sql = "UPDATE spend SET amount = $2, held = FALSE, at = $3 WHERE id = $1 AND held";
        self.execute(sql, &[&id, &amount, &now]).await.map(drop)
    }

    /// Holds `amount` for this attempt at the run.
    pub async fn hold_for_run(&mut self, run: &Run, amount: Money, now: Time) -> Result<()> {
        let key = run.definition.name.to_lowercase();
        self.hold(
            &attempt_id(run),
            run.installation_id,
            run.repository_id,
            &key,
            amount,
            now,
        )
        .await
    }

    /// Replaces this attempt's hold by the part of `run.cost` that earlier attempts did not settle.
    pub async fn settle_run(&mut self, run: &Run, now: Time) -> Result<()> {
        let sql = "SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) AS value FROM spend WHERE id = $1 AND NOT held";
        let mut earlier = Money::ZERO;
        for attempt in 1..run.attempt {
            earlier += self
                .one::<Money>(sql, &[&format!("run-{}-{attempt}", run.id)])
                .await?;
        }
        self.settle(&attempt_id(run), run.cost - earlier, now).await
    }

    /// A hold that nobody settled, since its process died, counts in full.
    pub async fn settle_side_spend_before(&mut self, time: Time) -> Result<()> {
        self.execute(
            "UPDATE spend SET held = FALSE WHERE held AND loop_key = '' AND at < $1",
            &[&time],
        )
        .await
        .map(drop)
    }

    pub async fn purge_spend_before(&mut self, time: Time) -> Result<()> {
        self.execute("DELETE FROM spend WHERE at < $1 AND NOT held", &[&time])
            .await
            .map(drop)
    }
}

fn attempt_id(run: &Run) -> String {
    format!("run-{}-{}", run.id, run.attempt)
}

/// Money held for a model call outside any run, such as drafting a loop.
pub struct SideSpend {
    id: String,
    pub amount: Money,
}

impl Store {
    /// Holds `wanted`, or what is left under the installation's daily `ceiling`. `None` if that is nothing.
    pub async fn reserve_side_spend(
        &self,
        repository: &Repository,
        wanted: Money,
        ceiling: Money,
        now: Time,
    ) -> Result<Option<SideSpend>> {
        let mut db = self.write().await?;
        let used = db
            .installation_spend(repository.installation_id, now)
            .await?;
        let amount = wanted.min(ceiling - used.spent - used.held);
        if amount == Money::ZERO {
            return Ok(None);
        }
        let id = format!("side-{}", db.take_ids("spend", 1).await?);
        db.hold(
            &id,
            repository.installation_id,
            repository.id,
            "",
            amount,
            now,
        )
        .await?;
        db.commit().await?;
        Ok(Some(SideSpend { id, amount }))
    }

    pub async fn settle_side_spend(&self, held: SideSpend, spent: Money, now: Time) -> Result<()> {
        let mut db = self.write().await?;
        db.settle(&held.id, spent, now).await?;
        db.commit().await
    }
}
