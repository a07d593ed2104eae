//! A bare sandbox in a temporary folder.

use std::fs;
use std::path::{Path, PathBuf};

use loops::sandbox::{self, Command, Finished, Spec, WorkTree};
use loops::settings::Settings;
use tempfile::TempDir;

pub struct Rig {
    pub spec: Spec,
    folder: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut settings = Settings::new(folder.path().join("data"));
        settings.sandbox.program = Some(env!("CARGO_BIN_EXE_loops").into());
        let work_tree = WorkTree::Bind(folder.path().join("tree"));
        let spec = Spec::new(loops::agent::machine(&settings), work_tree, folder.path());
        Self { spec, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Written by another process: a fork of this one could hold it open, which stops it running.
    pub fn write_program(&self, name: &str, script: &str) {
        let source = self.write(&format!("{name}.source"), script);
        let mut install = std::process::Command::new("install");
        let status = install.arg(source).arg(self.path(name)).status();
        assert!(status.unwrap().success());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub async fn run(&self, script: &str) -> Finished {
        let finished = sandbox::run(&self.spec, Command::shell(script), |_, _| {});
        finished.await.unwrap()
    }

    /// The standard output of a script that must succeed.
    pub async fn output(&self, script: &str) -> String {
        let finished = self.run(script).await;
        assert!(finished.ending.success(), "{finished:#?}");
        finished.stdout
    }
}

/// Whether some process still holds the lock that a script took with `flock`.
pub fn is_locked(file: &Path) -> bool {
    fs::File::open(file).unwrap().try_lock().is_err()
}
