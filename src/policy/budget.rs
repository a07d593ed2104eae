//! How much a run may spend, given what others have spent and hold.

use chrono::{DateTime, Utc};

use crate::config::Money;
use crate::run::RunBudget;

/// Less than this buys nothing useful, so the limit counts as reached.
const FLOOR: Money = Money(10_000);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Used {
    pub spent: Money,
    /// By runs that have not ended.
    pub held: Money,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// In words: "the day budget of $10.00".
    pub name: String,
    pub amount: Money,
    pub used: Used,
    pub ends: DateTime<Utc>,
}

#[derive(Debug, PartialEq)]
pub enum Grant {
    Granted(RunBudget),
    /// Other runs hold what this one needs, and may give some back.
    Held(Limit),
    Spent(Limit),
}

/// The run's own budget, or what is left of the tightest limit.
pub fn grant(wanted: RunBudget, limits: Vec<Limit>) -> Grant {
    let is_spent = |limit: &&Limit| {
        let left = limit.amount - limit.used.spent;
        left == Money::ZERO || (left < FLOOR.min(wanted.amount) && limit.used.spent > Money::ZERO)
    };
    if let Some(spent) = limits
        .iter()
        .filter(is_spent)
        .max_by_key(|limit| limit.ends)
    {
        return Grant::Spent(spent.clone());
    }
    let mut granted = wanted;
    for limit in &limits {
        let left = limit.amount - limit.used.spent;
        if left < granted.amount {
            granted = RunBudget {
                amount: left,
                name: limit.name.clone(),
            };
        }
    }
    let is_held =
        |limit: &Limit| limit.amount - limit.used.spent - limit.used.held < granted.amount;
    limits
        .into_iter()
        .find(is_held)
        .map_or_else(|| Grant::Granted(granted.clone()), Grant::Held)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant_of(spent: i64, held: i64) -> String {
        let used = Used {
            spent: Money::dollars(spent),
            held: Money::dollars(held),
        };
        let day = Limit {
            name: "day".into(),
            amount: Money::dollars(10),
            used,
            ends: DateTime::UNIX_EPOCH,
        };
        match grant(
            RunBudget {
                amount: Money::dollars(5),
                name: "run".into(),
            },
            vec![day],
        ) {
            Grant::Granted(budget) => format!("{} by {}", budget.amount, budget.name),
            Grant::Held(_) => "held".into(),
            Grant::Spent(_) => "spent".into(),
        }
    }

    #[test]
    fn a_run_gets_its_budget_or_what_is_left() {
        assert_eq!(grant_of(0, 5), "$5.00 by run");
        assert_eq!(grant_of(8, 0), "$2.00 by day");
        assert_eq!(grant_of(3, 5), "held");
        assert_eq!(grant_of(10, 0), "spent");
    }
}
