//! The figures of the status issue.

use anyhow::Result;

use crate::store::Db;
use crate::store::column::row;

row! {
    /// The runs that ended well, and those that failed, in the history that is kept.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct RunTally {
        pub good: u32,
        pub failed: u32,
    }
}

impl Db {
    pub async fn tally_runs(&mut self, loop_id: i64) -> Result<RunTally> {
        let sql = "SELECT COUNT(*) FILTER (WHERE state IN ('succeeded', 'nothing-to-do')) AS good,
                     COUNT(*) FILTER (WHERE state = 'failed') AS failed FROM runs WHERE loop_id = $1";
        self.one(sql, &[&loop_id]).await
    }
}
