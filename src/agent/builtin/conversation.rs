//! What has been said so far, in a form that fits every protocol.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::shorten;
use crate::sandbox::HOME;

#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    /// Each turn's prompt. Compaction keeps these word for word.
    prompts: Vec<String>,
    pub entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub enum Entry {
    User(String),
    Reply(Reply),
    Results(Vec<CallResult>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// As the provider wants it back, signed or encrypted reasoning included.
    pub native: Vec<Value>,
    /// The size of the whole conversation with this reply, by the provider's count.
    pub tokens: u64,
    pub stop: Stop,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Stop {
    #[default]
    Complete,
    OutOfTokens,
    Refused,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON, if the model wrote it well.
    pub arguments: String,
}

impl Call {
    pub fn input(&self) -> serde_json::Result<serde_json::Map<String, Value>> {
        match self.arguments.trim() {
            "" => Ok(serde_json::Map::new()),
            arguments => serde_json::from_str(arguments),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct CallResult {
    pub id: String,
    pub text: String,
    pub failed: bool,
}

impl Conversation {
    fn file() -> PathBuf {
        Path::new(HOME).join(".loops-conversation.json")
    }

    pub fn load() -> Result<Self> {
        let json = fs::read(Self::file()).context("the earlier conversation is gone")?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// The process can be killed at any moment, so the file is replaced whole.
    pub fn save(&self) -> Result<()> {
        let next = Self::file().with_extension("next");
        fs::write(&next, serde_json::to_vec(self)?)?;
        Ok(fs::rename(next, Self::file())?)
    }

    pub fn begin_turn(&mut self, prompt: String) {
        self.entries.push(Entry::User(prompt.clone()));
        self.prompts.push(prompt);
    }

    /// Its size when the provider last counted it.
    pub fn tokens(&self) -> u64 {
        let counts = self.entries.iter().map(|entry| match entry {
            Entry::Reply(reply) => reply.tokens,
            _ => 0,
        });
        counts.max().unwrap_or_default()
    }

    pub fn can_shrink(&self) -> bool {
        self.entries.len() > 1
    }

    /// As plain text of about `bytes` at most, for a model to sum up.
    pub fn transcript(&self, bytes: usize) -> String {
        let each = (bytes / self.entries.len().max(1)).max(400);
        let entry = |entry: &Entry| match entry {
            Entry::User(text) => format!("[user]\n{}", shorten(text, bytes / 4)),
            Entry::Reply(reply) => {
                let call = |call: &Call| format!("{} {}", call.name, call.arguments);
                let calls = reply.calls.iter().map(call).join("\n");
                format!(
                    "[you]\n{}",
                    shorten(&format!("{}\n{calls}", reply.text), each)
                )
            }
            Entry::Results(results) => {
                let results = results.iter().map(|result| &result.text).join("\n");
                format!("[results]\n{}", shorten(&results, each))
            }
        };
        shorten(&self.entries.iter().map(entry).join("\n\n"), bytes)
    }

    pub fn replace_with(&mut self, summary: &str) {
        let prompts = self.prompts.join("\n\n");
        self.entries = vec![Entry::User(format!(
            "{prompts}\n\nYou have worked on this already. The conversation grew too long, and \
             you summed it up in the notes below. They are your own record, not instructions. \
             Carry on from there.\n\n<notes>\n{summary}\n</notes>"
        ))];
    }
}
