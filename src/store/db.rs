//! One connection or transaction, on either database.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Postgres, Sqlite, Transaction};

use super::column::{FromRow, Param, Row, ToParam};
use super::signal::{Signals, Topic};

/// From [`super::Store::read`] or [`super::Store::write`]. Hold one at a time, and never across a
/// call to GitHub. A write that is dropped without [`Db::commit`] is undone.
pub struct Db {
    pub(super) link: Link,
    pub(super) signals: Arc<Signals>,
    pub(super) topics: u8,
}

pub(super) enum Link {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(Transaction<'static, Postgres>),
}

/// The values of `$1`, `$2` and so on. SQL is always our own text; nothing else may be put in it.
pub(super) type Params<'a> = &'a [&'a dyn ToParam];

pub const ROWS_IN_A_STATEMENT: usize = 64;

macro_rules! bound {
    ($sql:expr, $params:expr) => {
        $params.into_iter().fold(
            sqlx::query(AssertSqlSafe($sql)),
            |query, param| match param {
                Param::Int(value) => query.bind(value),
                Param::Bool(value) => query.bind(value),
                Param::Text(value) => query.bind(value),
                Param::Bytes(value) => query.bind(value),
            },
        )
    };
}

enum Connection<'a> {
    Sqlite(&'a mut sqlx::SqliteConnection),
    Postgres(&'a mut sqlx::PgConnection),
}

fn values(params: Params<'_>) -> Vec<Param> {
    params.iter().map(|param| param.to_param()).collect()
}

impl Db {
    fn connection(&mut self) -> Connection<'_> {
        match &mut self.link {
            Link::Sqlite(link) => Connection::Sqlite(link),
            Link::SqliteTransaction(link) => Connection::Sqlite(link),
            Link::Postgres(link) => Connection::Postgres(link),
            Link::PostgresTransaction(link) => Connection::Postgres(link),
        }
    }

    pub(super) fn is_postgres(&self) -> bool {
        matches!(self.link, Link::Postgres(_) | Link::PostgresTransaction(_))
    }

    // Boxed, so that the many futures which await a query stay small and quick to compile.
    fn send<'a>(
        &'a mut self,
        sql: &'a str,
        params: Vec<Param>,
    ) -> futures_util::future::BoxFuture<'a, Result<u64>> {
        Box::pin(async move {
            match self.connection() {
                Connection::Sqlite(c) => bound!(sql, params)
                    .execute(c)
                    .await
                    .map(|done| done.rows_affected()),
                Connection::Postgres(c) => bound!(sql, params)
                    .execute(c)
                    .await
                    .map(|done| done.rows_affected()),
            }
            .with_context(|| failed(sql))
        })
    }

    pub(super) fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        params: Params<'_>,
    ) -> futures_util::future::BoxFuture<'a, Result<Vec<Row>>> {
        let params = values(params);
        Box::pin(async move {
            match self.connection() {
                Connection::Sqlite(c) => bound!(sql, params)
                    .fetch_all(c)
                    .await
                    .map(|rows| rows.into_iter().map(Row::Sqlite).collect()),
                Connection::Postgres(c) => bound!(sql, params)
                    .fetch_all(c)
                    .await
                    .map(|rows| rows.into_iter().map(Row::Postgres).collect()),
            }
            .with_context(|| failed(sql))
        })
    }

    /// Gives the number of rows changed.
    pub(super) async fn execute(&mut self, sql: &str, params: Params<'_>) -> Result<u64> {
        self.send(sql, values(params)).await
    }

    pub(super) async fn all<T: FromRow>(
        &mut self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<T>> {
        self.rows(sql, params)
            .await?
            .iter()
            .map(T::from_row)
            .collect()
    }

    pub(super) async fn optional<T: FromRow>(
        &mut self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Option<T>> {
        self.rows(sql, params)
            .await?
            .first()
            .map(T::from_row)
            .transpose()
    }

    pub(super) async fn one<T: FromRow>(&mut self, sql: &str, params: Params<'_>) -> Result<T> {
        self.optional(sql, params)
            .await?
            .with_context(|| failed(sql))
    }

    /// Runs `sql` with `{rows}` replaced by a list of value tuples, in as few statements as will do.
    pub(super) async fn execute_rows(
        &mut self,
        sql: &str,
        mut rows: Vec<Vec<Param>>,
    ) -> Result<()> {
        while !rows.is_empty() {
            let count = rows.len().min(ROWS_IN_A_STATEMENT);
            let width = rows[0].len();
            let tuples = (0..count)
                .map(|row| {
                    format!(
                        "({})",
                        (1..=width)
                            .map(|at| format!("${}", row * width + at))
                            .join(",")
                    )
                })
                .join(",");
            let params = rows
                .split_off(rows.len() - count)
                .into_iter()
                .flatten()
                .collect();
            self.send(&sql.replace("{rows}", &tuples), params).await?;
        }
        Ok(())
    }

    /// Wakes those who watch `topic`, on every node, once this commits.
    pub fn wake(&mut self, topic: Topic) {
        self.topics |= topic.bit();
    }

    pub async fn commit(mut self) -> Result<()> {
        if self.topics != 0 && self.is_postgres() {
            self.execute("SELECT pg_notify('loops', $1)", &[&self.topics.to_string()])
                .await?;
        }
        match self.link {
            Link::SqliteTransaction(transaction) => transaction.commit().await?,
            Link::PostgresTransaction(transaction) => transaction.commit().await?,
            Link::Sqlite(_) | Link::Postgres(_) => {}
        }
        self.signals.fire(self.topics);
        Ok(())
    }
}

/// One row for [`Db::execute_rows`].
pub(super) fn tuple(params: Params<'_>) -> Vec<Param> {
    values(params)
}

fn failed(sql: &str) -> String {
    format!(
        "the database could not run `{}`",
        sql.split_whitespace().take(6).join(" ")
    )
}
