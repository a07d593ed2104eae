//! A whole run of a real agent against the scripted model.

use loops::config::Money;
use loops::run::{Failure, Outcome, Proposal, StepKind};
use loops::settings::{Price, Protocol};

use crate::support::host::Bench;
use crate::support::model::{Act, Model};

pub const BUILTIN: &str = "agent: builtin\nmodel: anthropic/claude-sonnet-5-5";
pub const BUILTIN_RESPONSES: &str = "agent: builtin\nmodel: openai/gpt-6.1-sol";
pub const BUILTIN_CHAT: &str = "agent: builtin\nmodel: local/small";
pub const CLAUDE_CODE: &str = "agent: claude-code\nmodel: anthropic/claude-sonnet-5-5";
pub const CODEX: &str = "agent: codex\nmodel: openai/gpt-6.1-sol";

/// Makes a test of each story for each agent, which the story takes as keys of a loop.
macro_rules! for_each {
    ($agents:tt: $($story:ident),+ $(,)?) => { $(for_each!(@story $story $agents);)+ };
    (@story $story:ident [$($name:ident = $keys:ident),+]) => {
        mod $story {
            $(#[tokio::test]
            async fn $name() {
                super::$story(crate::agents::trial::$keys).await;
            })+
        }
    };
}
pub(super) use for_each;

pub struct Trial {
    pub bench: Bench,
    pub model: Model,
}

impl Trial {
    /// A token costs 1 micro-dollar in, 10 out, 2 read from the cache and 3 written to it.
    pub async fn new(files: &[(&str, &str)], script: impl IntoIterator<Item = Act>) -> Self {
        let (mut bench, model) = (Bench::new(files), Model::start(script).await);
        let settings = &mut bench.settings;
        model.configure(settings);
        let local = model.provider(Protocol::Chat);
        settings.providers.insert("local".into(), local);
        let price = Price {
            input: Money::dollars(1),
            cache_read: Money::dollars(2),
            cache_write: Money::dollars(3),
            output: Money::dollars(10),
        };
        let models = "anthropic/claude-sonnet-5-5 openai/gpt-6.1-sol openai/gpt-5.5 local/small";
        settings.prices = models.split(' ').map(|name| (name.into(), price)).collect();
        Self { bench, model }
    }

    /// Runs a loop with a prompt, the agent's keys and `more`.
    pub async fn run(&self, agent: &str, more: &str) -> Proposal {
        let keys = format!("prompt: Fix the greeting.\n{agent}\n{more}");
        self.bench.run(self.bench.job(&keys)).await
    }

    /// The same for a run that must not fail.
    pub async fn succeed(&self, agent: &str, more: &str) -> Proposal {
        let proposal = self.run(agent, more).await;
        let failed = matches!(proposal.outcome, Outcome::Failed(_));
        assert!(
            !failed,
            "{:?}\n{:#?}",
            proposal.outcome,
            self.bench.host.steps()
        );
        proposal
    }

    /// The titles of the steps of one kind.
    pub fn titles(&self, kind: StepKind) -> Vec<String> {
        let steps = self.bench.host.steps().into_iter();
        steps
            .filter(|step| step.kind == kind)
            .map(|step| step.title)
            .collect()
    }

    /// Whether the model's latest request holds `text`.
    pub fn model_saw(&self, text: &str) -> bool {
        self.model.requests().last().unwrap().mentions(text)
    }

    /// What the provider would charge, in micro-dollars.
    pub fn billed(&self) -> Money {
        let bill = self.model.bill();
        let micros = bill.input + 2 * bill.cache_read + 3 * bill.cache_write + 10 * bill.output;
        Money(micros.try_into().unwrap())
    }
}

pub fn failure(proposal: &Proposal) -> &Failure {
    match &proposal.outcome {
        Outcome::Failed(failure) => failure,
        other => panic!("the run did not fail: {other:?}"),
    }
}

pub fn text(path: &str, content: &str) -> (String, Option<String>) {
    (path.into(), Some(content.into()))
}
