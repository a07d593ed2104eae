//! What a sandbox holds, and what runs in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use super::Tail;

pub type Environment = BTreeMap<String, String>;
pub type Connections = mpsc::Sender<TcpStream>;

/// The operator's side, the same for every run.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The `loops` program. `None`: this one.
    pub program: Option<PathBuf>,
    /// The operator's `PATH`, which leads to `bwrap` and to toolchains.
    pub path: Vec<PathBuf>,
    /// The operator's home folder. Only the toolchains in it are shown.
    pub home: Option<PathBuf>,
    /// More folders to show, read-only and at their own paths.
    pub tools: Vec<PathBuf>,
    /// Never visible, even inside a folder that is shown.
    pub hidden: Vec<PathBuf>,
    pub limits: Limits,
}

impl Machine {
    /// The file that `name` stands for on the operator's `PATH`, with links resolved.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        // A relative entry would find programs in whatever repository is the current folder.
        let folders = self.path.iter().filter(|folder| folder.is_absolute());
        folders
            .filter_map(|folder| folder.join(name).canonicalize().ok())
            .find(|file| file.is_file())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: u64,
    /// Threads count too.
    pub processes: u64,
    /// For all the folders that the sandbox can write to.
    pub disk_bytes: u64,
    /// For one command's standard output and error.
    pub output_bytes: u64,
}

/// One sandbox. Folders that it writes to are created if they are missing, and are left behind.
#[derive(Clone)]
pub struct Spec {
    pub machine: Machine,
    pub work_tree: WorkTree,
    /// Shown as [`HOME`](super::HOME).
    pub home: PathBuf,
    /// Shown as `/tmp`.
    pub tmp: PathBuf,
    /// Mounted last, in this order.
    pub binds: Vec<Bind>,
    /// Added to `HOME`, `PATH`, `LANG` and, with a gateway, the proxy variables. It can hold secrets.
    pub env: Environment,
    /// Takes the connections to [`GATEWAY_URL`](super::GATEWAY_URL).
    pub gateway: Option<Connections>,
    /// Started and awaited, in this order, before the command.
    pub services: Vec<Service>,
    /// Kept up to date while the sandbox lives, and left as it is if the sandbox is dropped.
    pub awaited: Awaited,
}

/// The service that is not ready yet, with its output so far.
pub type Awaited = Arc<Mutex<Option<(String, Tail)>>>;

impl Spec {
    /// A sandbox with nothing added, whose home and tmp are in `folder`.
    pub fn new(machine: Machine, work_tree: WorkTree, folder: &Path) -> Self {
        Self {
            machine,
            work_tree,
            home: folder.join("home"),
            tmp: folder.join("tmp"),
            binds: Vec::new(),
            env: Environment::new(),
            gateway: None,
            services: Vec::new(),
            awaited: Awaited::default(),
        }
    }
}

/// What is shown as [`WORKSPACE`](super::WORKSPACE).
#[derive(Clone, Debug)]
pub enum WorkTree {
    Bind(PathBuf),
    Overlay {
        /// Never written to. The bottom one comes first; an earlier `upper` may be among them.
        lower: Vec<PathBuf>,
        /// Takes the changes. One sandbox at a time may use it.
        upper: PathBuf,
        /// The kernel's scratch folder, on the file system of `upper`. It is emptied at each start.
        work: PathBuf,
    },
}

/// A file or folder of the host, shown at `inside`.
#[derive(Clone, Debug)]
pub struct Bind {
    pub host: PathBuf,
    pub inside: PathBuf,
}

impl Bind {
    pub fn read_only(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self {
            host: host.into(),
            inside: inside.into(),
        }
    }
}

/// A shell command that runs in the background for as long as the sandbox does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub run: String,
    /// A shell command that is repeated until it succeeds.
    pub ready: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Added to the sandbox's environment, for this command and not for services.
    pub env: Environment,
    pub stdin: Option<String>,
    /// Contents by path, written from inside just before the command starts.
    /// The host must not write into folders where an earlier command could have left a link.
    pub files: BTreeMap<String, String>,
}

impl Command {
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// `script` under `bash -eo pipefail`.
    pub fn shell(script: &str) -> Self {
        Self::new(["bash", "-eo", "pipefail", "-c", "--", script])
    }
}
