//! Copies a whole database: for backups, for restoring one, and for moving to PostgreSQL.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::column::{Param, Row, ToParam, row};
use super::{Db, Store, Time};

const PAGE: usize = 128;
// SQLite's result codes.
const NO_SUCH_TABLE: &str = "1";
const NOT_A_DATABASE: &str = "26";

row! {
    struct TableColumn {
        owner: String,
        name: String,
        kind: String,
        /// Its place in the primary key, from 1; else 0.
        key: i64,
    }
}

/// A consistent copy of a SQLite file, which may be in use and is left as it is.
pub async fn copy_sqlite(from: &Path, to: &Path) -> Result<()> {
    // sqlx words an error together with its cause, so a chain would say it twice.
    let failed = |error: sqlx::Error| anyhow!("cannot copy {}: {error}", from.display());
    let open = async {
        let mut source = SqliteConnectOptions::new().filename(from).connect().await?;
        sqlx::query("SELECT 1 FROM _sqlx_migrations, runs LIMIT 0")
            .execute(&mut source)
            .await?;
        Ok(source)
    };
    let mut source = open.await.map_err(|error: sqlx::Error| {
        let code = error.as_database_error().and_then(|error| error.code());
        match code.as_deref() {
            Some(NO_SUCH_TABLE | NOT_A_DATABASE) => {
                anyhow!("{} is not a Loops backup or database", from.display())
            }
            _ => failed(error),
        }
    })?;
    sqlx::query("VACUUM INTO $1")
        .bind(to.to_string_lossy())
        .execute(&mut source)
        .await
        .map_err(failed)?;
    source.close().await.map_err(failed)
}

impl Store {
    /// Copies every row, as of one instant, into `target`, which must be empty. One of the two must
    /// be SQLite, whose catalogue says what there is to copy. Gives the number of rows.
    pub async fn copy_into(&self, target: &Store) -> Result<usize> {
        let (mut from, mut to) = (self.snapshot().await?, target.write().await?);
        let catalogue = if from.is_postgres() {
            &mut to
        } else {
            &mut from
        };
        // In the order of their making, in which a table follows those that it refers to.
        let sql = "SELECT m.name AS owner, c.name, c.type AS kind, c.pk AS key FROM sqlite_master m, pragma_table_info(m.name) c
                   WHERE m.type = 'table' AND m.name NOT IN ('_sqlx_migrations') AND m.name NOT LIKE 'sqlite%' ORDER BY m.rowid, c.cid";
        let columns: Vec<TableColumn> = catalogue.all(sql, &[]).await?;
        let used = to.rows("SELECT 1 FROM repositories LIMIT 1", &[]).await?;
        ensure!(
            used.is_empty(),
            "the database to fill is in use already, and is left untouched: name an empty one"
        );
        let mut rows = 0;
        for table in columns.chunk_by(|one, other| one.owner == other.owner) {
            to.execute(&format!("DELETE FROM {}", table[0].owner), &[])
                .await?;
            rows += copy_table(&mut from, &mut to, table).await?;
        }
        to.commit().await.map(|()| rows)
    }
}

impl Db {
    pub async fn restored_at(&mut self) -> Result<Option<Time>> {
        self.noted_time("restored-at").await
    }

    pub async fn set_restored_at(&mut self, time: Time) -> Result<()> {
        self.note_time("restored-at", time).await
    }
}

async fn copy_table(from: &mut Db, to: &mut Db, columns: &[TableColumn]) -> Result<usize> {
    let table = &columns[0].owner;
    let key = columns
        .iter()
        .filter(|column| column.key > 0)
        .sorted_by_key(|column| column.key)
        .collect_vec();
    let order = key.iter().map(|column| &column.name).join(", ");
    let after = format!(
        "WHERE ({order}) > ({})",
        (1..=key.len()).map(|at| format!("${at}")).join(", ")
    );
    let insert = format!(
        "INSERT INTO {table} ({}) VALUES {{rows}}",
        columns.iter().map(|column| &column.name).join(", ")
    );
    let (mut last, mut count) = (Vec::<Param>::new(), 0);
    loop {
        let after = if last.is_empty() { "" } else { &after };
        let params = last.iter().map(|param| param as &dyn ToParam).collect_vec();
        let page = from
            .rows(
                &format!("SELECT * FROM {table} {after} ORDER BY {order} LIMIT {PAGE}"),
                &params,
            )
            .await?;
        let Some(end) = page.last() else {
            return Ok(count);
        };
        last = key.iter().map(|column| value(end, column)).try_collect()?;
        count += page.len();
        let values = page
            .iter()
            .map(|row| {
                columns
                    .iter()
                    .map(|column| value(row, column))
                    .try_collect()
            })
            .try_collect()?;
        to.execute_rows(&insert, values).await?;
    }
}

fn value(row: &Row, TableColumn { name, kind, .. }: &TableColumn) -> Result<Param> {
    Ok(match kind.to_uppercase().as_str() {
        "BIGINT" => Param::Int(row.get(name)?),
        "BOOLEAN" => Param::Bool(row.get(name)?),
        "TEXT" => Param::Text(row.get(name)?),
        "BYTEA" => Param::Bytes(row.get(name)?),
        other => bail!("the column {name} has the type {other}, which cannot be copied"),
    })
}
