//! Whether an issue has just started to fit a filter, which is when `issue.matches` fires.

use anyhow::Result;
use chrono::TimeDelta;

use super::Event;
use crate::config::Loop;
use crate::github::Repo;
use crate::service::Service;
use crate::store::{Db, LoopRow};
use crate::trigger::Fit;

/// GitHub records the parts of one edit within this time.
const ONE_EDIT: TimeDelta = TimeDelta::seconds(3);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    None,
    Fits,
    /// It was seen not to fit in between.
    FitsAgain,
}

impl Event<'_> {
    pub(super) async fn fitted_before(&self, definition: &Loop, repo: &Repo) -> Result<bool> {
        let Some(mut before) = self.payload.undo(&self.facts) else {
            return Ok(false);
        };
        let Some(filter) = &definition.filter else {
            return Ok(true);
        };
        // Of two labels added at once, each payload shows the other as if it had been there already.
        if filter.test(&before) == Fit::Yes
            && self.payload.adds_an_alternative(filter)
            && let Some(issue) = self.payload.item()
            && let Some(edited) = issue.updated_at
        {
            before = repo
                .without_additions(issue.number, edited - ONE_EDIT, before)
                .await?;
        }
        Ok(filter.test(&before) == Fit::Yes)
    }
}

impl Service {
    /// Remembers whether the issue fits. `is_new_fit` decides for an issue that is not remembered yet.
    pub(super) async fn track_match(
        &self,
        db: &mut Db,
        event: &Event<'_>,
        row: &LoopRow,
        fits: bool,
        is_new_fit: bool,
    ) -> Result<Edge> {
        let Some(issue) = event.payload.item() else {
            return Ok(Edge::None);
        };
        let as_of = issue.updated_at.unwrap_or_else(|| self.clock.now());
        let edge = match db.last_match(row.id, issue.number).await? {
            Some((_, seen)) if seen > as_of => return Ok(Edge::None),
            Some((false, _)) if fits => Edge::FitsAgain,
            None if is_new_fit => Edge::Fits,
            _ => Edge::None,
        };
        db.save_match(row.id, issue.number, fits, as_of).await?;
        Ok(edge)
    }
}
