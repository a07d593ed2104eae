//! One turn: ask the model, do what it says, and repeat until it answers.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::conversation::{CallResult, Conversation, Entry, Reply, Stop};
use super::provider::{Provider, TooLong};
use super::say;
use super::workbench::Workbench;
use crate::agent::Turn;
use crate::agent::launch::Said;
use crate::run::StepKind;

const SYSTEM: &str = include_str!("../../../templates/prompts/builtin.md");
const SUM_UP: &str = include_str!("../../../templates/prompts/builtin-summary.md");

/// Within the window of current hosted models. A smaller window shows itself by an error.
const COMPACT_AT_TOKENS: u64 = 150_000;
/// How often the same calls may give the same results before a warning, and before the end.
const REPEATS: (u32, u32) = (5, 25);
/// How many replies in a row may be empty or cut off.
const NUDGES: u32 = 3;
const CUT_OFF: &str = "Your reply was cut off. Go on, in smaller steps.";

struct Session {
    provider: Provider,
    workbench: Workbench,
    system: String,
    conversation: Conversation,
    tokens: u64,
    last_round: String,
    repeats: u32,
}

pub async fn take_turn(turn: Turn) -> Result<String> {
    let mut conversation = match turn.continues {
        true => Conversation::load()?,
        false => Conversation::default(),
    };
    conversation.begin_turn(turn.prompt);
    conversation.save()?;
    let mut session = Session {
        provider: Provider::new(turn.model.context("it was given no model")?, turn.effort)?,
        workbench: Workbench::open().await?,
        system: format!("{SYSTEM}\n{}", turn.instructions),
        tokens: conversation.tokens(),
        conversation,
        last_round: String::new(),
        repeats: 0,
    };
    session.work().await
}

impl Session {
    async fn work(&mut self) -> Result<String> {
        let mut nudges = 0;
        loop {
            let reply = self.next_reply().await?;
            say(Said::text(StepKind::Message, &reply.text));
            ensure!(reply.stop != Stop::Refused, "the model declined the task");
            let (text, stop) = (reply.text.trim().to_owned(), reply.stop);
            if !reply.calls.is_empty() {
                let mut results = self.carry_out(&reply).await?;
                match results.last_mut().filter(|_| stop == Stop::OutOfTokens) {
                    Some(last) => {
                        last.text += &format!("\n\n[{CUT_OFF}]");
                        nudges += 1;
                    }
                    None => nudges = 0,
                }
                self.record([Entry::Reply(reply), Entry::Results(results)])?;
                ensure!(nudges <= NUDGES, "the model's replies are cut off");
                continue;
            }
            // Providers refuse a conversation that holds an empty reply.
            self.record((!text.is_empty()).then_some(Entry::Reply(reply)))?;
            let nudge = match stop {
                Stop::OutOfTokens => CUT_OFF,
                _ if text.is_empty() && !self.workbench.has_finished() => {
                    "Your reply was empty. Go on with the task, or say what you did."
                }
                _ => return Ok(text),
            };
            nudges += 1;
            ensure!(nudges <= NUDGES, "the model's replies are empty or cut off");
            self.record([Entry::User(nudge.into())])?;
        }
    }

    fn record(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        self.conversation.entries.extend(entries);
        self.conversation.save()
    }

    async fn next_reply(&mut self) -> Result<Reply> {
        // After `finish` it is the gateway that answers, and it sums nothing up.
        if self.tokens >= COMPACT_AT_TOKENS && !self.workbench.has_finished() {
            self.compact().await?;
        }
        loop {
            let (entries, tools) = (&self.conversation.entries, self.workbench.tools());
            match self.provider.reply(&self.system, entries, tools).await {
                Ok(reply) => {
                    self.tokens = reply.tokens;
                    return Ok(reply);
                }
                Err(error) if error.is::<TooLong>() && self.conversation.can_shrink() => {
                    self.compact().await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn compact(&mut self) -> Result<()> {
        // What fitted before, at a cautious two bytes for a token.
        let mut bytes = usize::try_from(self.tokens * 2)?.clamp(8_000, 300_000);
        let summary = loop {
            let transcript = [Entry::User(self.conversation.transcript(bytes))];
            match self.provider.reply(SUM_UP, &transcript, &[]).await {
                Err(error) if error.is::<TooLong>() && bytes > 2_000 => bytes /= 2,
                reply => break reply.context("summing up the conversation")?.text,
            }
        };
        ensure!(
            !summary.trim().is_empty(),
            "the conversation is too long, and the model did not sum it up"
        );
        self.conversation.replace_with(&summary);
        self.tokens = 0;
        let note = format!("Summed up the conversation to make room\n\n{summary}");
        say(Said::text(StepKind::Note, &note));
        Ok(())
    }

    async fn carry_out(&mut self, reply: &Reply) -> Result<Vec<CallResult>> {
        let mut results = self.workbench.carry_out(&reply.calls).await;
        let round = reply.calls.iter().zip(&results);
        let round = round
            .flat_map(|(call, result)| [&call.name, &call.arguments, &result.text])
            .join("\0");
        self.repeats = if round == self.last_round {
            self.repeats + 1
        } else {
            1
        };
        self.last_round = round;
        let (warning, end) = REPEATS;
        if self.repeats >= end {
            bail!("the model made the same call {end} times in a row, with the same result");
        }
        if let Some(last) = results.last_mut().filter(|_| self.repeats >= warning) {
            last.text +=
                "\n\n[You keep making this call and getting this result. Try another way.]";
        }
        Ok(results)
    }
}
