//! How our types become columns and back, the same on both databases.

use anyhow::{Context, Result};
use sqlx::Row as _;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;

use super::Time;
use crate::config::{Loop, Money, OutputKind, Permissions};
use crate::run::{Fate, Origin, Proposal, Request, RunState, Stage, StepKind};

/// A bound value. Even a NULL has a type, which PostgreSQL needs.
#[derive(Clone, Debug)]
pub enum Param {
    Int(Option<i64>),
    Bool(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<T: Column>(&self, name: &str) -> Result<T> {
        T::Raw::read(self, name)
            .and_then(T::from_raw)
            .with_context(|| format!("column {name}"))
    }
}

/// One of the four types that both databases hold alike.
pub trait Raw: Sized {
    fn read(row: &Row, name: &str) -> Result<Option<Self>>;
    fn param(value: Option<Self>) -> Param;
}

pub trait Column: Sized {
    type Raw: Raw;
    fn from_raw(raw: Option<Self::Raw>) -> Result<Self>;
    fn to_raw(&self) -> Option<Self::Raw>;
}

impl<T: Column> Column for Option<T> {
    type Raw = T::Raw;
    fn from_raw(raw: Option<T::Raw>) -> Result<Self> {
        raw.map(|raw| T::from_raw(Some(raw))).transpose()
    }
    fn to_raw(&self) -> Option<T::Raw> {
        self.as_ref().and_then(T::to_raw)
    }
}

pub trait ToParam: Sync {
    fn to_param(&self) -> Param;
}

impl<T: Column + Sync> ToParam for T {
    fn to_param(&self) -> Param {
        T::Raw::param(self.to_raw())
    }
}

impl ToParam for &str {
    fn to_param(&self) -> Param {
        (*self).to_owned().to_param()
    }
}

impl ToParam for Option<&str> {
    fn to_param(&self) -> Param {
        self.map(str::to_owned).to_param()
    }
}

impl ToParam for Param {
    fn to_param(&self) -> Param {
        self.clone()
    }
}

pub trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

/// A query of one column names it `value`.
impl<T: Column> FromRow for T {
    fn from_row(row: &Row) -> Result<Self> {
        row.get("value")
    }
}

/// Declares a struct whose fields are read from the columns of the same names.
macro_rules! row {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)?
    }) => {
        $(#[$meta])*
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type),* }

        impl $crate::store::column::FromRow for $name {
            fn from_row(row: &$crate::store::column::Row) -> anyhow::Result<Self> {
                Ok(Self { $($field: row.get(stringify!($field))?),* })
            }
        }
    };
}

/// Stores `$type` as `$raw`, by a function each way.
macro_rules! stored_as {
    ($type:ty, $raw:ty, $read:expr, $write:expr) => {
        impl $crate::store::column::Column for $type {
            type Raw = $raw;
            fn from_raw(raw: Option<$raw>) -> anyhow::Result<Self> {
                let read: fn($raw) -> anyhow::Result<Self> = $read;
                read(anyhow::Context::context(raw, "it is NULL")?)
            }
            fn to_raw(&self) -> Option<$raw> {
                let write: fn(&Self) -> $raw = $write;
                Some(write(self))
            }
        }
    };
}

/// Stores each type as the text of its `Display` and `FromStr`.
macro_rules! stored_as_word {
    ($($type:ty),+) => {
        $($crate::store::column::stored_as!($type, String, |text| Ok(text.parse()?), ToString::to_string);)+
    };
}

macro_rules! stored_as_json {
    ($($type:ty),+) => {
        $($crate::store::column::stored_as!(
            $type,
            String,
            |text| Ok(serde_json::from_str(&text)?),
            |value| serde_json::to_string(value).expect("our own types have text keys")
        );)+
    };
}
pub(super) use {row, stored_as, stored_as_json, stored_as_word};

macro_rules! raw {
    ($($type:ty => $param:expr),+) => {$(
        impl Raw for $type {
            fn read(row: &Row, name: &str) -> Result<Option<Self>> {
                Ok(match row {
                    Row::Sqlite(row) => row.try_get(name)?,
                    Row::Postgres(row) => row.try_get(name)?,
                })
            }
            fn param(value: Option<Self>) -> Param {
                $param(value)
            }
        }
        stored_as!($type, $type, Ok, Clone::clone);
    )+};
}

/// PostgreSQL refuses a NUL in text.
fn text_param(text: Option<String>) -> Param {
    Param::Text(text.map(|text| {
        if text.contains('\0') {
            text.replace('\0', "\u{fffd}")
        } else {
            text
        }
    }))
}

raw!(i64 => Param::Int, bool => Param::Bool, String => text_param, Vec<u8> => Param::Bytes);
stored_as!(u64, i64, |number| Ok(number.cast_unsigned()), |number| {
    number.cast_signed()
});
stored_as!(u32, i64, |number| Ok(number.try_into()?), |number| {
    (*number).into()
});
stored_as!(Money, i64, |micros| Ok(Money(micros)), |money| money.0);
stored_as!(
    Time,
    i64,
    |ms| Time::from_timestamp_millis(ms).context("not a time"),
    Time::timestamp_millis
);
stored_as_word!(
    RunState,
    Stage,
    StepKind,
    Origin,
    Permissions,
    OutputKind,
    Fate
);
stored_as_json!(Loop, Request, Proposal, Vec<String>, serde_json::Value);
