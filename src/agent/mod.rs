//! The agents: how each is started in a sandbox, and how its steps are read.

pub mod builtin;
mod claude_code;
mod codex;
mod command;
mod launch;
mod program;
pub mod tools;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{AgentKind, Effort};
use crate::run::{Cause, Failure, Step};
use crate::sandbox::{self, Bind, Command, Limits, Machine, Spec, WorkTree};
use crate::settings::{Protocol, Settings};

/// Programs insist on a key. The gateway puts the real one in its place.
const DUMMY_KEY: &str = "added-by-the-gateway";

#[derive(Clone, Debug)]
pub enum Agent {
    /// A loop's `run:`.
    Command(String),
    Builtin,
    /// With its program on the host.
    ClaudeCode(PathBuf),
    /// With its program on the host.
    Codex(PathBuf),
}

/// One stretch of an agent's work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    /// The system prompt. It must hold the repository's `AGENTS.md`: no agent loads that itself.
    pub instructions: String,
    pub prompt: String,
    /// `None` only for a `run:` without a `prompt`, which then is not told of the model's address.
    pub model: Option<Model>,
    pub effort: Option<Effort>,
    /// Goes on with the conversation that the last turn left in the same home folder.
    pub continues: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    /// As the provider knows it.
    pub name: String,
    pub protocol: Protocol,
}

/// Takes each step as it happens. Steps are not masked yet.
pub type Emit<'a> = &'a (dyn Fn(Step) + Send + Sync);

impl Agent {
    /// Fails if the agent's program is not installed.
    pub fn find(kind: AgentKind, machine: &Machine) -> Result<Self, Failure> {
        match kind {
            AgentKind::Builtin => Ok(Self::Builtin),
            AgentKind::ClaudeCode => claude_code::PROGRAM.find(machine).map(Self::ClaudeCode),
            AgentKind::Codex => codex::PROGRAM.find(machine).map(Self::Codex),
        }
    }

    /// Gives the agent's final text. When this returns or is dropped, all its processes are dead.
    pub async fn turn(&self, spec: &Spec, turn: &Turn, emit: Emit<'_>) -> Result<String, Failure> {
        let model = turn.model.as_ref();
        let model = model.ok_or_else(|| Cause::Machine.because("the agent was given no model"));
        let launch = match self {
            Self::Command(script) => return command::turn(script, spec, turn, emit).await,
            Self::Builtin => builtin::launch(turn),
            Self::ClaudeCode(program) => claude_code::launch(program, turn, model?),
            Self::Codex(program) => codex::launch(program, turn, model?),
        };
        launch.follow(spec, emit).await
    }

    /// What the agent's program says of itself in an empty sandbox, which is made in `folder`.
    pub async fn version(&self, machine: &Machine, folder: &Path) -> Result<String, Failure> {
        const INSIDE: &str = "/run/loops/agent";
        let mut spec = Spec::new(machine.clone(), WorkTree::Bind(folder.join("tree")), folder);
        let program = match self {
            Self::Command(_) => "bash",
            Self::Builtin => sandbox::PROGRAM,
            Self::ClaudeCode(program) | Self::Codex(program) => {
                spec.binds.push(Bind::read_only(program, INSIDE));
                INSIDE
            }
        };
        let finished = sandbox::run(&spec, Command::new([program, "--version"]), |_, _| {}).await?;
        if !finished.ending.success() {
            let (ending, output) = (finished.ending, finished.output);
            return Err(Cause::Machine.because(format!("in a sandbox, it {ending}. {output}")));
        }
        Ok(finished.stdout.trim().to_owned())
    }
}

/// The operator's settings as the sandbox takes them.
pub fn machine(settings: &Settings) -> Machine {
    let sandbox = &settings.sandbox;
    Machine {
        program: sandbox.program.clone(),
        path: sandbox.path.clone(),
        home: dirs::home_dir(),
        tools: sandbox.tools.clone(),
        hidden: settings
            .file
            .iter()
            .chain([&settings.data_dir])
            .chain(&settings.secret_files)
            .cloned()
            .collect(),
        limits: Limits {
            memory_bytes: sandbox.memory_bytes,
            processes: sandbox.processes,
            disk_bytes: sandbox.disk_bytes,
            output_bytes: sandbox.output_bytes,
        },
    }
}

impl From<sandbox::Error> for Failure {
    fn from(error: sandbox::Error) -> Self {
        Cause::Machine.because(error.to_string())
    }
}
