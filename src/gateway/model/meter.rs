//! Keeps one budget. A call's worst case is set aside before the call is made.

use std::sync::Arc;

use tokio::sync::watch;

use super::books::Books;
use super::prices::{cost_of, tokens_for};
use super::usage::Usage;
use crate::run::{Cause, Failure, Host, Money, RunBudget, Spend};

/// With less room than this, a model cannot think and also answer.
const USEFUL_OUTPUT: u64 = 1100;

/// The worst case of a call.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub input_cost: Money,
    pub output_rate: Money,
    pub output_tokens: u64,
}

impl Estimate {
    fn cost(&self, output_tokens: u64) -> Money {
        self.input_cost + cost_of(&[(output_tokens, self.output_rate)])
    }

    /// How many of the output tokens `left` pays for.
    fn affordable(&self, left: Money) -> Option<u64> {
        let tokens = tokens_for(left - self.input_cost, self.output_rate);
        (self.input_cost <= left).then_some(tokens.min(self.output_tokens))
    }
}

pub struct Meter {
    budget: RunBudget,
    totals: watch::Sender<Spend>,
    books: Option<Arc<Books>>,
}

impl Meter {
    pub fn new(budget: RunBudget, host: Option<Arc<dyn Host>>) -> Self {
        let totals = watch::Sender::default();
        Self {
            books: host.map(|host| Books::open(host, budget.amount, totals.subscribe())),
            budget,
            totals,
        }
    }

    pub fn spend(&self) -> Spend {
        *self.totals.borrow()
    }

    pub fn fits(&self, estimate: &Estimate) -> bool {
        estimate.cost(estimate.output_tokens) <= self.left(&self.spend())
    }

    /// A call that does not fit waits for those in flight. Alone, it gets as much output as is left.
    pub async fn reserve(self: &Arc<Self>, estimate: &Estimate) -> Result<Reservation, Failure> {
        let mut changes = self.totals.subscribe();
        loop {
            let mut granted = None;
            let mut alone = false;
            self.totals.send_if_modified(|totals| {
                alone = totals.in_flight == Money::ZERO;
                let least = if alone {
                    estimate.output_tokens.min(USEFUL_OUTPUT)
                } else {
                    estimate.output_tokens
                };
                granted = estimate
                    .affordable(self.left(totals))
                    .filter(|tokens| *tokens >= least);
                totals.in_flight += granted.map_or(Money::ZERO, |tokens| estimate.cost(tokens));
                granted.is_some()
            });
            if let Some(output_tokens) = granted {
                let amount = estimate.cost(output_tokens);
                return Ok(Reservation {
                    meter: self.clone(),
                    amount,
                    output_tokens,
                    owed: Money::ZERO,
                    usage: Usage::default(),
                });
            }
            if alone || changes.changed().await.is_err() {
                return Err(self.exhausted(Money::ZERO));
            }
        }
    }

    /// `owed` is the cost of a call that has not been charged yet.
    pub fn exhausted(&self, owed: Money) -> Failure {
        let (name, spent) = (&self.budget.name, self.spend().spent + owed);
        Cause::Budget.because(format!(
            "Stopped at {name}: {spent} is spent, and the rest does not cover what the model needs next. Raise the budget, or ask for less."
        ))
    }

    /// Returns once a crash could no longer hide `reservation`.
    pub async fn secure(&self, reservation: &Reservation) -> anyhow::Result<()> {
        match &self.books {
            Some(books) => books.cover(reservation.amount).await,
            None => Ok(()),
        }
    }

    /// Waits for the calls in flight to end, and records the totals. No call is made after this.
    pub async fn close(&self) -> Spend {
        let _ = self
            .totals
            .subscribe()
            .wait_for(|totals| totals.in_flight == Money::ZERO)
            .await;
        if let Some(books) = &self.books {
            books.close().await;
        }
        self.spend()
    }

    fn left(&self, totals: &Spend) -> Money {
        self.budget.amount - totals.spent - totals.in_flight
    }
}

/// Money set aside for one call. However the call ends, dropping this charges what is owed.
pub struct Reservation {
    meter: Arc<Meter>,
    pub amount: Money,
    pub output_tokens: u64,
    pub owed: Money,
    pub usage: Usage,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.meter.totals.send_modify(|totals| {
            totals.in_flight = totals.in_flight - self.amount;
            totals.spent += self.owed;
            totals.input_tokens = totals.input_tokens.saturating_add(self.usage.all_input());
            totals.output_tokens = totals.output_tokens.saturating_add(self.usage.output);
        });
    }
}
