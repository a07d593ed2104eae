//! The rows that one job of the Action hands on to the next, as JSON. For SQLite only.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Db, Topic};
use crate::run::RunId;

/// Each table with its key, parents first.
const TABLES: [(&str, &[&str]); 11] = [
    ("counters", &["name"]),
    ("repositories", &["id"]),
    ("loops", &["id"]),
    ("memories", &["loop_id"]),
    ("matches", &["loop_id", "issue"]),
    ("runs", &["id"]),
    ("spend", &["id"]),
    ("reservations", &["repository_id", "key"]),
    ("pull_requests", &["repository_id", "number"]),
    ("own_commits", &["repository_id", "branch", "sha"]),
    ("writes", &["repository_id", "key"]),
];

pub(super) type Row = Map<String, Value>;
/// By key.
pub(super) type Rows = BTreeMap<String, Row>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Carried(BTreeMap<String, Rows>);

impl Carried {
    pub(super) fn table(&mut self, name: &str) -> &mut Rows {
        self.0.entry(name.to_owned()).or_default()
    }

    pub(super) fn rows(&self, table: &str) -> impl Iterator<Item = (&String, &Row)> {
        self.0.get(table).into_iter().flatten()
    }

    fn row(&self, table: &str, key: &str) -> Option<&Row> {
        self.0.get(table)?.get(key)
    }

    pub(super) fn insert(&mut self, table: &str, row: Row) {
        let columns = TABLES
            .iter()
            .filter(|(name, _)| *name == table)
            .flat_map(|(_, key)| *key);
        let key = columns.filter_map(|column| row.get(*column)).join(" ");
        self.table(table).insert(key, row);
    }

    /// Makes the changes that led from `base` to `ours`, column by column. What others changed stays.
    pub fn merge(&mut self, base: &Self, ours: &Self) {
        for (table, _) in TABLES {
            let theirs = self.table(table);
            theirs
                .retain(|key, _| base.row(table, key).is_none() || ours.row(table, key).is_some());
            for (key, new) in ours.rows(table) {
                let Some(old) = base.row(table, key) else {
                    theirs.insert(key.clone(), new.clone());
                    continue;
                };
                let Some(row) = theirs.get_mut(key) else {
                    continue;
                };
                for (column, value) in changed(old, new) {
                    let count =
                        |row: &Row| row.get(column).and_then(Value::as_i64).unwrap_or_default();
                    let adds_up =
                        column == "runs_started" || (column == "failures" && count(new) > 0);
                    let sum = adds_up.then(|| (count(row) + count(new) - count(old)).max(0).into());
                    row.insert(column.clone(), sum.unwrap_or_else(|| value.clone()));
                }
            }
        }
    }
}

fn changed<'a>(old: &'a Row, new: &'a Row) -> impl Iterator<Item = (&'a String, &'a Value)> {
    new.iter()
        .filter(|(column, value)| old.get(*column) != Some(value))
}

impl Db {
    async fn columns(&mut self, table: &str) -> Result<Vec<String>> {
        self.all("SELECT name AS value FROM pragma_table_info($1)", &[&table])
            .await
    }

    pub async fn last_run_id(&mut self) -> Result<RunId> {
        self.one("SELECT COALESCE(MAX(id), 0) AS value FROM runs", &[])
            .await
    }

    pub async fn run_ids_after(&mut self, id: RunId) -> Result<Vec<RunId>> {
        self.all(
            "SELECT id AS value FROM runs WHERE id > $1 ORDER BY id",
            &[&id],
        )
        .await
    }

    pub async fn carried(&mut self) -> Result<Carried> {
        let mut carried = Carried::default();
        for (table, _) in TABLES {
            let pairs = self
                .columns(table)
                .await?
                .iter()
                .map(|column| format!("'{column}', {column}"))
                .join(", ");
            carried.table(table);
            for row in self
                .all::<String>(
                    &format!("SELECT json_object({pairs}) AS value FROM {table}"),
                    &[],
                )
                .await?
            {
                carried.insert(table, serde_json::from_str(&row)?);
            }
        }
        Ok(carried)
    }

    /// Writes what differs between `from`, which stands for this database, and `to`.
    pub async fn apply_carried(&mut self, from: &Carried, to: &Carried) -> Result<()> {
        for (table, key_columns) in TABLES {
            // Only the schema's own names get into SQL. A column that a row lacks takes its default.
            let known = self.columns(table).await?;
            let same_key = key_columns
                .iter()
                .map(|column| format!("{column} = $1 ->> '{column}'"))
                .join(" AND ");
            for (_, gone) in from
                .rows(table)
                .filter(|(key, _)| to.row(table, key).is_none())
            {
                let sql = format!("DELETE FROM {table} WHERE {same_key}");
                self.execute(&sql, &[&serde_json::to_string(gone)?]).await?;
            }
            for (key, new) in to.rows(table) {
                let old = from.row(table, key);
                let differs = |column: &&String| {
                    new.get(*column)
                        .is_some_and(|value| old.and_then(|old| old.get(*column)) != Some(value))
                };
                let columns = known.iter().filter(differs).collect_vec();
                let (names, values) = (
                    columns.iter().join(", "),
                    columns
                        .iter()
                        .map(|column| format!("$1 ->> '{column}'"))
                        .join(", "),
                );
                let sql = match old {
                    _ if columns.is_empty() => continue,
                    Some(_) => {
                        format!("UPDATE {table} SET ({names}) = ({values}) WHERE {same_key}")
                    }
                    None => format!("INSERT OR IGNORE INTO {table} ({names}) VALUES ({values})"),
                };
                self.execute(&sql, &[&serde_json::to_string(new)?]).await?;
            }
        }
        self.wake(Topic::Loops);
        self.wake(Topic::Work);
        Ok(())
    }
}
