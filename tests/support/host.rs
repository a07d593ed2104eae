//! A `Host` that records what a run asks of it, and jobs over a temporary repository.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use loops::config::{Loop, Permissions};
use loops::run::*;
use loops::settings::Settings;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// Tests read and set its fields through `state()`.
#[derive(Default)]
pub struct RecordingHost {
    state: Mutex<HostState>,
    changed: Notify,
}

#[derive(Default)]
pub struct HostState {
    pub progress: Vec<Progress>,
    pub spends: Vec<Spend>,
    pub refused_spends: usize,
    pub reads: Vec<GitHubRead>,
    pub mcp_calls: Vec<(String, Value)>,
    pub approvals: Vec<ApprovalRequest>,

    /// `None` is `auto`; `Bench::run` fills in the loop's.
    pub permissions: Option<Permissions>,
    pub mcp_tools: Vec<McpTool>,
    /// What each of those answers. `None`: that it was called.
    pub mcp_content: Option<Value>,
    /// The answer to every reading tool.
    pub reading: Option<Reading>,
    /// A request for approval waits until there is an answer here.
    pub decisions: VecDeque<Decision>,
    /// How long it takes to record a spend.
    pub ledger_delay: Duration,
    pub ledger_is_full: bool,
}

impl RecordingHost {
    pub fn state(&self) -> parking_lot::MutexGuard<'_, HostState> {
        self.state.lock()
    }

    /// Changes the state, and wakes whoever waits on it.
    pub fn update(&self, change: impl FnOnce(&mut HostState)) {
        change(&mut self.state());
        self.changed.notify_waiters();
    }

    /// Waits until `look` finds something.
    pub async fn until<T>(&self, mut look: impl FnMut(&mut HostState) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = look(&mut self.state()) {
                return found;
            }
            changed.await;
        }
    }

    pub fn spend(&self) -> Spend {
        self.state().spends.last().copied().unwrap_or_default()
    }

    pub fn steps(&self) -> Vec<Step> {
        self.state().steps().cloned().collect()
    }

    pub fn stages(&self) -> Vec<Stage> {
        let stage = |progress: &Progress| match progress {
            Progress::Stage(stage) => Some(*stage),
            _ => None,
        };
        self.state().progress.iter().filter_map(stage).collect()
    }
}

impl HostState {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.progress.iter().filter_map(|progress| match progress {
            Progress::Step(step) => Some(step),
            _ => None,
        })
    }
}

#[async_trait]
impl Host for RecordingHost {
    fn emit(&self, progress: Progress) {
        self.update(|state| state.progress.push(progress));
    }

    async fn record_spend(&self, spend: Spend) -> anyhow::Result<()> {
        if self.state().ledger_is_full {
            self.update(|state| state.refused_spends += 1);
            anyhow::bail!("the disk is full");
        }
        let delay = self.state().ledger_delay;
        tokio::time::sleep(delay).await;
        self.update(|state| state.spends.push(spend));
        Ok(())
    }

    async fn permissions(&self) -> anyhow::Result<Permissions> {
        Ok(self.state().permissions.unwrap_or(Permissions::Auto))
    }

    async fn read_github(&self, read: GitHubRead) -> anyhow::Result<Reading> {
        self.update(|state| state.reads.push(read));
        let reading = self.state().reading.clone();
        reading.ok_or_else(|| anyhow::anyhow!("this test has no GitHub"))
    }

    async fn mcp_tools(&self) -> Result<Vec<McpTool>, Failure> {
        Ok(self.state().mcp_tools.clone())
    }

    async fn call_mcp(&self, tool: &McpTool, arguments: Value) -> anyhow::Result<Value> {
        self.update(|state| state.mcp_calls.push((tool.name.clone(), arguments)));
        let usual = || json!([{"type": "text", "text": format!("{} was called", tool.name)}]);
        Ok(json!({"content": self.state().mcp_content.clone().unwrap_or_else(usual)}))
    }

    async fn ask_approval(&self, request: ApprovalRequest) -> anyhow::Result<Decision> {
        self.update(|state| state.approvals.push(request));
        Ok(self.until(|state| state.decisions.pop_front()).await)
    }
}

/// A job of `definition` on the `HEAD` of the repository at `path`.
pub fn job(definition: Loop, path: &Path) -> Job {
    Job {
        run: 1,
        budget: RunBudget {
            amount: definition.budget.run,
            name: format!("the run budget of {}", definition.budget.run),
        },
        definition,
        keeps_report_private: false,
        checkout: Checkout {
            repository_id: 1,
            repository: "acme/widgets".into(),
            source: Source::Local(path.into()),
            revision: Revision {
                reference: "HEAD".into(),
                commit: None,
            },
            trusted: None,
            on_default_branch: true,
        },
        across: Vec::new(),
        occasion: Occasion {
            summary: "Run now by writer".into(),
            ..Occasion::default()
        },
        allowance: Default::default(),
        continues: None,
        past: Past::default(),
    }
}

/// The loop `tidy` with these keys, written as in `.loops.yml` but not indented.
pub fn definition(keys: &str) -> Loop {
    let keys: String = keys.lines().map(|line| format!("    {line}\n")).collect();
    let file = format!("loops:\n  tidy:\n{keys}");
    let loops = loops::config::parse(&file, loops::config::Scope::Repository);
    loops
        .unwrap_or_else(|problems| panic!("{problems:?} in\n{file}"))
        .remove(0)
}

/// Real git in `folder`, free of this machine's settings.
pub fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args([
            "-c",
            "user.name=writer",
            "-c",
            "user.email=writer@example.com",
        ]);
    command
}

/// What git printed, trimmed. It must succeed.
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let output = git_command(folder).args(arguments).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "git {arguments:?}: {errors}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// A repository, a data folder and a host: all that `execute` needs.
pub struct Bench {
    pub folder: TempDir,
    pub repository: PathBuf,
    pub settings: Settings,
    pub host: Arc<RecordingHost>,
    pub cancel: CancellationToken,
}

impl Bench {
    /// The repository has one commit, on `main`, with these files.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let repository = folder.path().join("repository");
        git(folder.path(), &["init", "-q", "-b", "main", "repository"]);
        let mut settings = Settings::new(folder.path().join("data"));
        settings.sandbox.program = option_env!("CARGO_BIN_EXE_loops").map(PathBuf::from);
        let bench = Self {
            folder,
            repository,
            settings,
            host: Arc::default(),
            cancel: CancellationToken::new(),
        };
        bench.commit(files);
        bench
    }

    /// Writes these files, commits everything, and gives the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            let path = self.repository.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change files"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.repository, arguments)
    }

    /// `keys` as for [`definition`].
    pub fn job(&self, keys: &str) -> Job {
        job(definition(keys), &self.repository)
    }

    pub async fn run(&self, job: Job) -> Proposal {
        self.host
            .state()
            .permissions
            .get_or_insert(job.definition.permissions);
        let settings = Arc::new(self.settings.clone());
        loops::execute::execute(job, settings, self.host.clone(), self.cancel.clone()).await
    }

    /// Each changed path of the proposal's change number `index`, with its new text; `None` if it is deleted.
    pub fn changed(&self, proposal: &Proposal, index: usize) -> Vec<(String, Option<String>)> {
        let repository = loops::workspace::Repository::local(&self.repository).unwrap();
        let objects = repository.objects(&proposal.pack).unwrap();
        let base = proposal.base.as_deref().unwrap();
        let text =
            |blob: &str| String::from_utf8_lossy(&objects.content(blob).unwrap()).into_owned();
        let files = objects
            .changes(base, &proposal.changes[index].tree)
            .unwrap();
        files
            .into_iter()
            .map(|file| (file.path, file.new.map(|new| text(&new.blob))))
            .collect()
    }
}
