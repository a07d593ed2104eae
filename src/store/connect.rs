//! Opens the database and brings its schema up to date.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{PgPool, SqlitePool};
use tokio::sync::watch;

use super::db::{Db, Link};
use super::signal::{Signals, Topic};

static MIGRATIONS: Migrator = sqlx::migrate!();

/// Every write takes one lock, so each sees all earlier ones, as on SQLite. A node that freezes
/// while it holds the lock is cut off by the timeout.
const BEGIN_ON_POSTGRES: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'; \
                                 SELECT pg_advisory_xact_lock(7236837)";

#[derive(Clone)]
pub struct Store {
    pools: Pools,
    signals: Arc<Signals>,
}

#[derive(Clone)]
enum Pools {
    /// Writers queue for one connection, which is quicker than SQLite's own sleeping and retrying.
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
    /// With one writer too, or a frozen node would hold up the others once for each that it has waiting.
    Postgres { readers: PgPool, writer: PgPool },
}

impl Store {
    pub async fn sqlite(file: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .statement_cache_capacity(256)
            .busy_timeout(Duration::from_secs(30));
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .test_before_acquire(false)
        };
        let cannot_open = || format!("cannot open the database {}", file.display());
        // SQLite's migrator takes no lock, and several processes may start at once.
        let starting =
            std::fs::File::create(file.with_extension("lock")).with_context(cannot_open)?;
        let starting =
            tokio::task::spawn_blocking(move || starting.lock().map(|()| starting)).await??;
        let writer = pool(1)
            .connect_with(options.clone())
            .await
            .with_context(cannot_open)?;
        explain(MIGRATIONS.run(&writer).await).with_context(cannot_open)?;
        drop(starting);
        let readers = pool(4).connect_lazy_with(options.pragma("query_only", "ON"));
        Ok(Self {
            pools: Pools::Sqlite { readers, writer },
            signals: Arc::default(),
        })
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        let pool = |size| PgPoolOptions::new().max_connections(size);
        let writer = pool(1).connect(url).await;
        let writer = writer.context("cannot reach the database that LOOPS_DATABASE_URL names")?;
        explain(MIGRATIONS.run(&writer).await)?;
        let readers = pool(9).connect_lazy(url)?;
        Ok(Self {
            pools: Pools::Postgres { readers, writer },
            signals: Arc::default(),
        })
    }

    pub async fn read(&self) -> Result<Db> {
        Ok(self.db(match &self.pools {
            Pools::Sqlite { readers, .. } => Link::Sqlite(readers.acquire().await?),
            Pools::Postgres { readers, .. } => Link::Postgres(readers.acquire().await?),
        }))
    }

    /// Starts a transaction that excludes all other writers, on every node. Keep it short.
    pub async fn write(&self) -> Result<Db> {
        // A task of its own, since a `BEGIN` that is dropped halfway could leave the lock held.
        let pools = self.pools.clone();
        let begin = tokio::spawn(async move {
            anyhow::Ok(match pools {
                Pools::Sqlite { writer, .. } => {
                    Link::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?)
                }
                Pools::Postgres { writer, .. } => {
                    Link::PostgresTransaction(writer.begin_with(BEGIN_ON_POSTGRES).await?)
                }
            })
        });
        Ok(self.db(begin.await??))
    }

    /// Like [`Self::write`], for a single statement. SQLite then needs no `BEGIN` and `COMMIT` to exclude the others.
    pub async fn write_one_statement(&self) -> Result<Db> {
        match self.pools {
            Pools::Sqlite { .. } => self.write_unlocked().await,
            Pools::Postgres { .. } => self.write().await,
        }
    }

    /// For one statement that may cross other nodes' transactions.
    pub(super) async fn write_unlocked(&self) -> Result<Db> {
        Ok(self.db(match &self.pools {
            Pools::Sqlite { writer, .. } => Link::Sqlite(writer.acquire().await?),
            Pools::Postgres { writer, .. } => Link::Postgres(writer.acquire().await?),
        }))
    }

    /// Reads the database as of one instant, and holds up no writer.
    pub(super) async fn snapshot(&self) -> Result<Db> {
        Ok(self.db(match &self.pools {
            Pools::Sqlite { readers, .. } => Link::SqliteTransaction(readers.begin().await?),
            Pools::Postgres { readers, .. } => Link::PostgresTransaction(
                readers
                    .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                    .await?,
            ),
        }))
    }

    fn db(&self, link: Link) -> Db {
        Db {
            link,
            signals: self.signals.clone(),
            topics: 0,
        }
    }

    pub async fn ping(&self) -> Result<()> {
        self.read()
            .await?
            .execute("SELECT 1 FROM counters LIMIT 1", &[])
            .await
            .map(drop)
    }

    /// Subscribe before you query, so that no change falls between the two.
    pub fn watch(&self, topic: Topic) -> watch::Receiver<u64> {
        self.signals.watch(topic)
    }

    /// How often `topic` has fired, by which a cache knows that it is stale.
    pub fn changes(&self, topic: Topic) -> u64 {
        self.signals.count(topic)
    }

    /// Passes on other nodes' wake-ups. Returns at once on SQLite, else only with an error.
    pub async fn listen(&self) -> Result<()> {
        let Pools::Postgres { readers, .. } = &self.pools else {
            return Ok(());
        };
        let mut listener = PgListener::connect_with(readers).await?;
        listener.listen("loops").await?;
        loop {
            // After a lost connection, anything may have happened.
            let notice = listener.try_recv().await?;
            self.signals.fire(
                notice
                    .and_then(|notice| notice.payload().parse().ok())
                    .unwrap_or(u8::MAX),
            );
        }
    }

    pub async fn close(&self) {
        match &self.pools {
            Pools::Sqlite { readers, writer } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres { readers, writer } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}

fn explain(migrated: Result<(), MigrateError>) -> Result<()> {
    if let Err(MigrateError::VersionMissing(version)) = migrated {
        bail!(
            "it was made by a newer Loops (schema {version}) and is left untouched: upgrade Loops"
        );
    }
    migrated.context("cannot bring its schema up to date")
}
