//! Finds the operator's toolchains, and the credentials in them that must stay unseen.

use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::Itertools;

use crate::sandbox::{Environment, HOME, Machine, PROGRAM};

/// Each is a folder of its own or a link into `/usr`.
pub const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

/// Public collections of programs, shown when the operator's `PATH` leads into them.
const STORES: [&str; 3] = [
    "/opt/hostedtoolcache",
    "/nix/store",
    "/home/linuxbrew/.linuxbrew",
];

/// Where package managers and shells keep credentials, below a home or an installation's prefix.
const CREDENTIALS: [&str; 27] = [
    ".aws",
    ".cargo/config",
    ".cargo/config.toml",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".condarc",
    ".config",
    ".docker",
    ".env",
    ".git",
    ".git-credentials",
    ".gnupg",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
    ".yarnrc",
    ".yarnrc.yml",
    "config.toml",
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "etc/pip.conf",
    "gradle.properties",
    "lib/node_modules/npm/npmrc",
    "pip.conf",
    "settings.xml",
];

#[derive(Default)]
pub struct Toolchains {
    /// Shown read-only at their own paths, beside the system's folders.
    pub shown: Vec<PathBuf>,
    /// What must be covered, by its path inside.
    pub hidden: Vec<PathBuf>,
    pub env: Environment,
    /// Folders of programs that come before the operator's `PATH`.
    programs: Vec<PathBuf>,
    /// Installations within `shown`.
    prefixes: Vec<PathBuf>,
}

impl Toolchains {
    pub fn of(machine: &Machine) -> Self {
        let mut found = Self::default();
        for tool in machine.tools.iter().filter(|tool| tool.exists()) {
            let bin = Some(tool.join("bin")).filter(|bin| bin.is_dir());
            found.programs.push(bin.unwrap_or_else(|| tool.clone()));
            found.shown.push(tool.clone());
        }
        let stores = STORES.iter().map(PathBuf::from);
        found
            .shown
            .extend(stores.filter(|store| on_path(machine, store)));
        found.rustup(machine);
        found.pyenv(machine);
        found.nvm(machine);
        found.shown = found.shown.into_iter().sorted().dedup().collect();
        // Such as `/usr/local/cargo`, where Rust's own images keep it.
        let installations = found.visible_path(machine).filter_map(|bin| bin.parent());
        let installations = installations.map(Path::to_owned).collect_vec();
        found.prefixes.extend(installations);
        found.prefixes.extend(root(machine, "CARGO_HOME", ".cargo"));
        found.hidden = found.to_cover(machine);
        found.env.insert("PATH".into(), found.path(machine));
        found
    }

    fn rustup(&mut self, machine: &Machine) {
        let Some(root) = root(machine, "RUSTUP_HOME", ".rustup") else {
            return;
        };
        let usual = machine.home.iter().map(|home| home.join(".cargo/bin"));
        let mut folders = machine.path.iter().cloned().chain(usual);
        if let Some(bin) = folders.find(|bin| bin.is_absolute() && bin.join("rustup").is_file()) {
            self.add_programs(machine, &bin);
            if !is_system(&bin) {
                self.shown.push(bin);
            }
        }
        self.add_root("RUSTUP_HOME", root);
    }

    fn pyenv(&mut self, machine: &Machine) {
        if let Some(root) = root(machine, "PYENV_ROOT", ".pyenv") {
            self.add_programs(machine, &root.join("shims"));
            self.add_programs(machine, &root.join("bin"));
            self.prefixes.extend(children(&root.join("versions")));
            // After each `pip install` this hook would write to the shims, and fail the command.
            self.hidden.push(root.join("pyenv.d/exec/pip-rehash.bash"));
            self.add_root("PYENV_ROOT", root);
        }
    }

    fn nvm(&mut self, machine: &Machine) {
        let Some(root) = root(machine, "NVM_DIR", ".nvm") else {
            return;
        };
        let versions = children(&root.join("versions/node"));
        if !on_path(machine, &root) {
            let alias = fs::read_to_string(root.join("alias/default")).unwrap_or_default();
            let wanted = version_numbers(&alias);
            let default = versions.iter().max_by_key(|folder| {
                let name = folder.file_name().unwrap_or_default();
                let numbers = version_numbers(&name.to_string_lossy());
                (numbers.starts_with(&wanted), numbers)
            });
            self.programs.extend(default.map(|node| node.join("bin")));
        }
        self.prefixes.extend(versions);
        self.add_root("NVM_DIR", root);
    }

    fn add_root(&mut self, variable: &str, root: PathBuf) {
        self.env.insert(variable.into(), root.display().to_string());
        self.shown.push(root);
    }

    /// A service's `PATH` lacks what the operator's shell profile would add.
    fn add_programs(&mut self, machine: &Machine, folder: &Path) {
        if !on_path(machine, folder) {
            self.programs.push(folder.to_owned());
        }
    }

    fn to_cover(&self, machine: &Machine) -> Vec<PathBuf> {
        let system = ["/usr", "/usr/local"].map(PathBuf::from);
        let prefixes = self
            .shown
            .iter()
            .chain(&self.prefixes)
            .chain(&system)
            .unique();
        let credentials = prefixes.flat_map(|prefix| CREDENTIALS.map(|name| prefix.join(name)));
        let secrets: Vec<_> = credentials
            .chain(self.hidden.iter().chain(&machine.hidden).cloned())
            .filter_map(|path| path.canonicalize().ok())
            .collect();

        let mut hidden = Vec::new();
        for shown in self.shown.iter().chain(&system) {
            let Ok(real) = shown.canonicalize() else {
                continue;
            };
            let within = secrets.iter().filter_map(|it| it.strip_prefix(&real).ok());
            hidden.extend(within.map(|rest| shown.iter().chain(rest).collect::<PathBuf>()));
        }
        hidden.sort();
        hidden.dedup_by(|later, earlier| later.starts_with(earlier));
        hidden
    }

    fn visible_path<'a>(&self, machine: &'a Machine) -> impl Iterator<Item = &'a PathBuf> {
        machine.path.iter().filter(|folder| {
            is_system(folder) || self.shown.iter().any(|shown| folder.starts_with(shown))
        })
    }

    fn path(&self, machine: &Machine) -> String {
        let own = Path::new(PROGRAM).parent().map(Path::to_owned);
        let installed =
            [".local/bin", ".cargo/bin", ".yarn/bin"].map(|bin| Path::new(HOME).join(bin));

        let usual = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
        own.iter()
            .chain(&installed)
            .chain(&self.programs)
            .chain(self.visible_path(machine))
            .chain(&usual)
            .unique()
            .map(|folder| folder.display())
            .join(":")
    }
}

/// A version manager's folder: the usual one in the operator's home, unless `variable` names another.
fn root(machine: &Machine, variable: &str, usual: &str) -> Option<PathBuf> {
    let usual = machine.home.as_ref().map(|home| home.join(usual));
    let named = env::var_os(variable).filter(|_| machine.home == env::home_dir());
    let root = named.map(PathBuf::from).or(usual)?;
    (root.is_absolute() && root.is_dir()).then_some(root)
}

fn on_path(machine: &Machine, folder: &Path) -> bool {
    machine.path.iter().any(|entry| entry.starts_with(folder))
}

fn is_system(folder: &Path) -> bool {
    SYSTEM.iter().any(|system| folder.starts_with(system))
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// `v20.11` gives 20 and 11; an alias such as `lts/*` gives nothing, and so fits every version.
fn version_numbers(text: &str) -> Vec<u32> {
    let parts = text.trim().trim_start_matches('v').split('.');
    parts.map_while(|part| part.parse().ok()).collect()
}
