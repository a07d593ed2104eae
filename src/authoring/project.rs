//! How a Rust, Node, Python or Go project is set up and tested, going by the files at its root.

use serde_json::Value;

use super::{EditError, LoopsFile};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub languages: Vec<&'static str>,
    pub setup: Vec<String>,
    pub cache: Vec<String>,
    pub verify: Vec<String>,
}

type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Project {
    /// `read` gives the text of a file at the root, if there is one. A project can be in several languages.
    pub fn detect(read: Read) -> Self {
        let mut project = Self::default();
        project.rust(read);
        project.node(read);
        project.python(read);
        project.go(read);
        project
    }

    /// Fills in the loop's `setup`, `cache` and `verify`, if it changes code and has no value for them.
    pub fn fill_in(&self, file: LoopsFile, name: &str) -> Result<LoopsFile, EditError> {
        let found = file.find(name)?.clone();
        let pull_requests = found
            .outputs
            .pull_requests
            .as_ref()
            .map(|output| &output.paths);
        let commits = found.outputs.commits.as_ref().map(|output| &output.paths);
        let changes_code = pull_requests.into_iter().chain(commits).any(Vec::is_empty);
        if !changes_code || found.prompt.is_none() {
            return Ok(file);
        }
        let keys = [
            ("setup", &self.setup, found.setup.is_empty()),
            (
                "cache",
                &self.cache,
                found.setup.is_empty() && found.cache.is_empty(),
            ),
            ("verify", &self.verify, found.verify.is_empty()),
        ];
        keys.into_iter()
            .filter(|(_, items, missing)| *missing && !items.is_empty())
            .try_fold(file, |file, (key, items, _)| {
                file.with_list(name, key, items)
            })
    }

    fn uses(&mut self, language: &'static str, setup: &[&str], cache: &[&str], verify: &[&str]) {
        self.languages.push(language);
        for (list, more) in [
            (&mut self.setup, setup),
            (&mut self.cache, cache),
            (&mut self.verify, verify),
        ] {
            list.extend(more.iter().map(ToString::to_string));
        }
    }

    fn rust(&mut self, read: Read) {
        let Some(manifest) = read("Cargo.toml") else {
            return;
        };
        let test = if manifest.contains("[workspace") {
            "cargo test --workspace"
        } else {
            "cargo test"
        };
        self.uses(
            "Rust",
            &["cargo fetch"],
            &["~/.cargo/registry", "~/.cargo/git"],
            &[test],
        );
    }

    fn node(&mut self, read: Read) {
        let Some(manifest) = read("package.json") else {
            return;
        };
        let managers = [
            (
                "pnpm-lock.yaml",
                "pnpm",
                "install --frozen-lockfile",
                "~/.local/share/pnpm",
            ),
            (".yarnrc.yml", "yarn", "install --immutable", "~/.yarn"),
            (
                "yarn.lock",
                "yarn",
                "install --frozen-lockfile",
                "~/.cache/yarn",
            ),
            (
                "bun.lock",
                "bun",
                "install --frozen-lockfile",
                "~/.bun/install/cache",
            ),
            ("package-lock.json", "npm", "ci", "~/.npm"),
        ];
        let (_, manager, install, cache) = managers
            .into_iter()
            .find(|(file, ..)| read(file).is_some())
            .unwrap_or(("", "npm", "install --no-package-lock", "~/.npm"));
        let manifest: Value =
            serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
        // `npm init` writes a test script that always fails.
        let has = |script: &&str| {
            manifest["scripts"][script]
                .as_str()
                .is_some_and(|run| !run.contains("no test specified"))
        };
        let verify =
            ["test", "build"]
                .into_iter()
                .find(has)
                .map(|script| match (manager, script) {
                    ("npm" | "pnpm" | "yarn", "test") => format!("{manager} test"),
                    _ => format!("{manager} run {script}"),
                });
        self.uses(
            "Node",
            &[&format!("{manager} {install}")],
            &[cache],
            verify.as_deref().as_slice(),
        );
    }

    fn python(&mut self, read: Read) {
        const PYTEST: &[&str] = &[".venv/bin/python -m pytest"];
        if read("uv.lock").is_some() {
            let setup = ["uv sync --frozen", "uv pip install pytest"];
            return self.uses(
                "Python",
                &setup,
                &["~/.cache/uv", "~/.local/share/uv"],
                PYTEST,
            );
        }
        if read("poetry.lock").is_some() {
            let setup = ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"];
            return self.uses("Python", &setup, &["~/.cache/pypoetry"], PYTEST);
        }
        let lists = ["requirements.txt", "requirements-dev.txt"]
            .into_iter()
            .filter(|file| read(file).is_some());
        let mut sources: String = lists.map(|file| format!("-r {file} ")).collect();
        let pyproject = read("pyproject.toml");
        // A pyproject.toml that only configures tools is no package.
        let package = |text: &String| text.contains("[project]") || text.contains("[build-system]");
        if pyproject.as_ref().is_some_and(package) || read("setup.py").is_some() {
            sources += "-e . ";
        }
        if !sources.is_empty() || pyproject.is_some() {
            let install = format!(".venv/bin/pip install {sources}pytest");
            self.uses(
                "Python",
                &["python3 -m venv .venv", &install],
                &["~/.cache/pip"],
                PYTEST,
            );
        }
    }

    fn go(&mut self, read: Read) {
        if read("go.mod").is_some() {
            self.uses(
                "Go",
                &["go mod download"],
                &["~/go/pkg/mod"],
                &["go vet ./...", "go test ./..."],
            );
        }
    }
}
