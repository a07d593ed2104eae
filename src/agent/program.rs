//! Finds an agent's native program, so that the sandbox needs nothing else of its installation.

use std::env::consts::ARCH;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::run::{Cause, Failure};
use crate::sandbox::Machine;

pub struct Program {
    pub name: &'static str,
    /// On npm. The native program is in a package of this name plus the platform's.
    pub package: &'static str,
    /// Its path in that package, where `{arch}` stands for the processor.
    pub native: &'static str,
}

impl Program {
    pub fn find(&self, machine: &Machine) -> Result<PathBuf, Failure> {
        let Self { name, package, .. } = self;
        let missing = |problem: String| {
            Cause::Machine.because(format!(
                "{problem}. Install it with `npm install -g {package}`, or use `agent: builtin`"
            ))
        };
        let found = machine.find(name);
        let found =
            found.ok_or_else(|| missing(format!("`{name}` is not on the PATH of Loops")))?;
        if is_native(&found) {
            return Ok(found);
        }
        self.behind_launcher(&found).ok_or_else(|| {
            let script = found.display();
            missing(format!(
                "{script} is a script, and no native `{name}` is installed with it"
            ))
        })
    }

    /// Looks where Node would, in each `node_modules` from the launcher upwards.
    fn behind_launcher(&self, launcher: &Path) -> Option<PathBuf> {
        let processor = if ARCH == "aarch64" { "arm64" } else { "x64" };
        let native = self.native.replace("{arch}", ARCH);
        let path = format!("node_modules/{}-linux-{processor}/{native}", self.package);
        let mut candidates = launcher.ancestors().map(|folder| folder.join(&path));
        candidates.find(|it| is_native(it))?.canonicalize().ok()
    }
}

fn is_native(file: &Path) -> bool {
    let mut start = [0; 4];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF"
}
