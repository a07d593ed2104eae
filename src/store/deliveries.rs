//! The inbox of webhooks.

use anyhow::Result;
use itertools::Itertools;

use super::column::row;
use super::db::tuple;
use super::{Db, Store, Time, Topic};

pub struct NewDelivery {
    /// GitHub's, which a redelivery keeps.
    pub id: String,
    pub installation_id: i64,
    /// The deliveries of one lane are handled one at a time, in the order they came.
    pub lane: String,
    pub reconfigures: bool,
    pub payload: String,
    /// Why it cannot be read. It is set aside at once.
    pub problem: Option<String>,
}

row! {
    #[derive(Clone, Debug)]
    pub struct Delivery {
        pub id: String,
        pub lane: String,
        pub reconfigures: bool,
        pub payload: String,
        pub received_at: Time,
        pub attempts: u32,
        pub problem: Option<String>,
    }
}

impl Store {
    /// One that is there already is left as it is, unless it was set aside.
    pub async fn add_deliveries(&self, deliveries: &[NewDelivery], now: Time) -> Result<()> {
        let mut db = self.write_unlocked().await?;
        // The time gives their order, which saves a counter and a transaction around it.
        let first = now.timestamp_micros();
        // PostgreSQL refuses to update one row twice in a statement.
        let distinct = deliveries.iter().unique_by(|new| &new.id);
        let rows = distinct.zip(first..).map(|(new, number)| {
            let ready_at = new.problem.is_none().then_some(now);
            tuple(&[
                &new.id,
                &number,
                &new.installation_id,
                &new.lane,
                &new.reconfigures,
                &new.payload,
                &now,
                &ready_at,
                &new.problem,
            ])
        });
        let sql = "INSERT INTO deliveries (id, number, installation_id, lane, reconfigures, payload, received_at,
                   ready_at, problem) VALUES {rows} ON CONFLICT (id) DO UPDATE
                   SET installation_id = excluded.installation_id, lane = excluded.lane, reconfigures = excluded.reconfigures,
                     payload = excluded.payload, ready_at = excluded.ready_at, problem = excluded.problem, attempts = 0
                   WHERE deliveries.ready_at IS NULL AND deliveries.problem IS NOT NULL";
        db.execute_rows(sql, rows.collect()).await?;
        db.wake(Topic::Inbox);
        if deliveries.iter().any(|new| new.reconfigures) {
            db.wake(Topic::Loops);
        }
        db.commit().await
    }
}

impl Db {
    pub async fn has_delivery(&mut self, id: &str) -> Result<bool> {
        Ok(self
            .optional::<String>("SELECT id AS value FROM deliveries WHERE id = $1", &[&id])
            .await?
            .is_some())
    }

    /// Up to when GitHub's list of failed deliveries has been gone through.
    pub async fn recovered_until(&mut self) -> Result<Option<Time>> {
        self.noted_time("recovered-until").await
    }

    pub async fn set_recovered_until(&mut self, time: Time) -> Result<()> {
        self.note_time("recovered-until", time).await
    }

    pub async fn is_reconfiguring(&mut self, installation_id: i64) -> Result<bool> {
        let sql = "SELECT id AS value FROM deliveries WHERE installation_id = $1 AND reconfigures
                   AND ready_at IS NOT NULL LIMIT 1";
        Ok(self
            .optional::<String>(sql, &[&installation_id])
            .await?
            .is_some())
    }

    /// The oldest ready delivery in a lane that nobody is working on.
    pub async fn next_delivery(&mut self, now: Time) -> Result<Option<Delivery>> {
        // It hops from lane to lane through the index, so a long queue in a busy lane costs nothing.
        let sql = "WITH RECURSIVE lanes (name) AS (
                     SELECT MIN(lane) FROM deliveries WHERE ready_at IS NOT NULL
                     UNION ALL
                     SELECT (SELECT MIN(lane) FROM deliveries WHERE ready_at IS NOT NULL AND lane > name)
                     FROM lanes WHERE name IS NOT NULL)
                   SELECT * FROM deliveries WHERE id IN (
                     SELECT (SELECT id FROM deliveries WHERE lane = name AND ready_at IS NOT NULL AND ready_at <= $1
                             ORDER BY number LIMIT 1)
                     FROM lanes WHERE name NOT IN
                       (SELECT lane FROM deliveries WHERE lease_until IS NOT NULL AND lease_until > $1))
                   ORDER BY number LIMIT 1";
        self.optional(sql, &[&now]).await
    }

    pub async fn has_ready_deliveries(&mut self, now: Time) -> Result<bool> {
        let sql = "SELECT id AS value FROM deliveries WHERE ready_at IS NOT NULL AND ready_at <= $1 LIMIT 1";
        Ok(self.optional::<String>(sql, &[&now]).await?.is_some())
    }

    pub async fn lease_delivery(&mut self, id: &str, until: Time) -> Result<()> {
        let sql = "UPDATE deliveries SET lease_until = $2 WHERE id = $1 AND ready_at IS NOT NULL";
        self.execute(sql, &[&id, &until]).await.map(drop)
    }

    /// Only its id stays, by which a second delivery is known.
    pub async fn settle_delivery(&mut self, delivery: &Delivery) -> Result<()> {
        let sql = "UPDATE deliveries SET ready_at = NULL, lease_until = NULL, payload = '', problem = NULL WHERE id = $1";
        self.freed(delivery);
        self.execute(sql, &[&delivery.id]).await.map(drop)
    }

    /// Puts it off until `again`, or sets it aside for good.
    pub async fn fail_delivery(
        &mut self,
        delivery: &Delivery,
        problem: &str,
        again: Option<Time>,
    ) -> Result<()> {
        let sql = "UPDATE deliveries SET ready_at = $2, lease_until = NULL, attempts = attempts + 1, problem = $3
                   WHERE id = $1 AND ready_at IS NOT NULL";
        self.freed(delivery);
        self.execute(sql, &[&delivery.id, &again, &problem])
            .await
            .map(drop)
    }

    fn freed(&mut self, delivery: &Delivery) {
        self.wake(Topic::Inbox);
        if delivery.reconfigures {
            self.wake(Topic::Loops);
        }
    }

    pub async fn deliveries_set_aside(&mut self) -> Result<Vec<Delivery>> {
        self.all("SELECT * FROM deliveries WHERE ready_at IS NULL AND problem IS NOT NULL ORDER BY number", &[]).await
    }

    pub async fn purge_deliveries_before(&mut self, time: Time) -> Result<()> {
        self.execute(
            "DELETE FROM deliveries WHERE ready_at IS NULL AND received_at < $1",
            &[&time],
        )
        .await
        .map(drop)
    }
}
