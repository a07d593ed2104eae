//! All SQL. Each query is a method of [`Db`], written once for SQLite and PostgreSQL.

mod approvals;
mod carried;
mod carried_claims;
mod chores;
mod column;
mod connect;
mod copy;
mod counters;
mod dashboard;
mod db;
mod deliveries;
mod loops;
mod memories;
mod publishing;
mod repositories;
mod runners;
mod runs;
mod sessions;
mod signal;
mod spend;
mod steps;
mod work;

pub use approvals::*;
pub use carried::Carried;
pub use chores::*;
pub use connect::Store;
pub use copy::copy_sqlite;
pub use dashboard::*;
pub use db::{Db, ROWS_IN_A_STATEMENT};
pub use deliveries::*;
pub use loops::*;
pub use publishing::*;
pub use repositories::*;
pub use runners::*;
pub use runs::*;
pub use signal::Topic;
pub use spend::*;
pub use steps::*;
pub use work::*;

pub type Time = chrono::DateTime<chrono::Utc>;
