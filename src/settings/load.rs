//! Reading the settings: variables first, then `loops.toml`, then what the set-up page stored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use itertools::Itertools;
use url::Url;

use super::document::Document;
use super::section::{Section, Sources};
use super::{AppCredentials, Settings, credentials, formats, private_key, tables};
use crate::config::values;
use crate::wording::word;

impl Settings {
    /// From this process's variables and the operator's files.
    pub fn load() -> anyhow::Result<Self> {
        let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
        let environment = std::env::vars_os()
            .map(|(name, value)| (text(name), text(value)))
            .collect();
        Self::from_sources(&environment, Self::file_here()?.as_deref())
    }

    /// The `loops.toml` of this machine, if it has one.
    pub fn file_here() -> anyhow::Result<Option<PathBuf>> {
        if let Some(named) = std::env::var_os("LOOPS_SETTINGS").filter(|path| !path.is_empty()) {
            let named = PathBuf::from(named);
            anyhow::ensure!(
                named.exists(),
                "LOOPS_SETTINGS names {}, which does not exist",
                named.display()
            );
            return Ok(Some(named));
        }
        let usual = dirs::config_dir()
            .into_iter()
            .flat_map(|folder| [folder.join("loops/loops.toml"), folder.join("loops.toml")]);
        match usual.filter(|path| path.exists()).collect_vec().as_slice() {
            [one, other] => bail!(
                "there is both {} and {}; keep one of them",
                one.display(),
                other.display()
            ),
            found => Ok(found.first().cloned()),
        }
    }

    /// The error names every setting that is wrong.
    pub fn from_sources(
        environment: &BTreeMap<String, String>,
        file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let sources = Sources {
            environment,
            problems: Default::default(),
            variables: Default::default(),
            secret_files: Default::default(),
        };
        let mut documents = Vec::from_iter(file.map(Document::read).transpose()?);
        let file = documents.first().map(|document| document.path.clone());

        let data_dir = Section::top(&sources, &documents).path("data-dir");
        let data_dir = data_dir.or_else(|| Some(dirs::data_local_dir()?.join("loops")));
        let data_dir =
            data_dir.context("there is no home folder to keep data in; set LOOPS_DATA_DIR")?;
        let stored = credentials::path(&data_dir);
        if stored.exists() {
            documents.push(Document::read(&stored)?);
        }

        let settings = Section::top(&sources, &documents).read(|top| {
            read(
                top,
                Self {
                    file,
                    ..Self::new(data_dir)
                },
            )
        });
        let problems = sources
            .problems
            .take()
            .into_iter()
            .chain(misspelt_variables(&sources))
            .unique()
            .collect_vec();
        match problems.as_slice() {
            [] => Ok(Self {
                secret_files: sources.secret_files.take(),
                ..settings
            }),
            [problem] => bail!("a setting is wrong: {problem}"),
            _ => bail!(
                "{} settings are wrong:\n  {}",
                problems.len(),
                problems.iter().take(50).join("\n  ")
            ),
        }
    }
}

fn read(top: &Section, usual: Settings) -> Settings {
    let count = |key, range| top.value(key, |text| values::count(text, &range));
    let (github_url, github_api_url) = match (
        top.value("github-url", formats::base_url),
        top.value("github-api-url", formats::base_url),
    ) {
        (Some(web), Some(api)) => (web, api),
        (Some(web), None) => (web.clone(), api_of(web)),
        (None, Some(api)) => (web_of(api.clone()), api),
        (None, None) => (usual.github_url, usual.github_api_url),
    };
    let providers = tables::providers(top);
    Settings {
        data_dir: top.path("data-dir").unwrap_or(usual.data_dir),
        file: usual.file,
        secret_files: usual.secret_files,
        database_url: top.secret("database-url", formats::database_url),
        listen: top.value("listen", formats::listen).unwrap_or(usual.listen),
        public_url: top.value("public-url", formats::base_url),
        metrics_token: top.secret("metrics-token", formats::token),
        workers: count("workers", 0..=10_000).map_or(usual.workers, |workers| workers as usize),
        app: app(top),
        github_url,
        github_api_url,
        write_interval: top
            .value("write-interval", values::duration)
            .unwrap_or(usual.write_interval),
        agent: top
            .value("agent", |text| word(text, "an agent"))
            .unwrap_or(usual.agent),
        model: top.value("model", values::model),
        effort: top.value("effort", |text| word(text, "an effort")),
        prices: tables::prices(top, &providers),
        providers,
        mcp: tables::mcp_servers(top),
        secrets: tables::secrets(top),
        destinations: tables::destinations(top),
        sandbox: tables::sandbox(top, usual.sandbox),
        allow_full: top
            .value("allow-full", values::flag)
            .unwrap_or(usual.allow_full),
        retention_days: count("retention-days", 1..=36_500).unwrap_or(usual.retention_days),
        accounts: top
            .list("accounts", values::login)
            .unwrap_or(usual.accounts),
        dollars_per_day: top
            .value("dollars-per-day", values::dollars)
            .unwrap_or(usual.dollars_per_day),
        pull_requests_per_day: count("pull-requests-per-day", 0..=1_000_000)
            .unwrap_or(usual.pull_requests_per_day),
    }
}

fn app(top: &Section) -> Option<AppCredentials> {
    const NEEDED: [&str; 3] = ["app-id", "private-key", "webhook-secret"];
    let id = top.value("app-id", formats::app_id);
    let private_key = top.secret("private-key", private_key::pem);
    let webhook_secret = top.secret("webhook-secret", formats::any);
    let client_id = top.value("client-id", formats::token);
    let client_secret = top.secret("client-secret", formats::token);

    let (given, missing): (Vec<_>, Vec<_>) = NEEDED.into_iter().partition(|key| top.has(key));
    let secret_variable = top.sources.environment.get("LOOPS_WEBHOOK_SECRET");
    if secret_variable.is_some_and(|secret| secret.trim().is_empty()) {
        top.complain("LOOPS_WEBHOOK_SECRET is empty, which would let anybody send webhooks; give the App's secret, or unset it");
    } else if let Some(given) = given.first() {
        for key in missing {
            top.complain(&format!(
                "the App has `{given}` but no `{key}`; set it in loops.toml, or as {}",
                top.variable_for(key)
            ));
        }
    }
    Some(AppCredentials {
        id: id?,
        private_key: private_key?,
        webhook_secret: webhook_secret?,
        client_id,
        client_secret,
    })
}

/// GitHub's own hosts have the API on a subdomain; Enterprise Server has it under a path.
fn api_of(mut url: Url) -> Url {
    let host = url
        .host_str()
        .unwrap_or_default()
        .trim_start_matches("www.")
        .to_owned();
    let on_a_subdomain = (host == "github.com" || host.ends_with(".ghe.com"))
        && url.set_host(Some(&format!("api.{host}"))).is_ok();
    if !on_a_subdomain {
        url.set_path(&format!("{}/api/v3", url.path().trim_end_matches('/')));
    }
    url
}

/// Left at github.com, the web address would be sent another server's tokens.
fn web_of(mut url: Url) -> Url {
    if formats::drop_from_path(&mut url, "/api/v3") {
        return url;
    }
    Url::parse(&url.as_str().replacen("://api.", "://", 1)).unwrap_or(url)
}

/// Other programs set `LOOPS_*` too (Kubernetes does, for a service of that name), so only a near miss is refused.
fn misspelt_variables(sources: &Sources) -> Vec<String> {
    let mut known = sources.variables.take();
    known.insert("LOOPS_SETTINGS".to_owned());
    let unknown = sources
        .environment
        .keys()
        .filter(|name| name.starts_with("LOOPS_") && !known.contains(*name));
    let near_miss = |name: &String| {
        let slips = if name.len() < 16 { 1 } else { 2 };
        let meant = known
            .iter()
            .find(|known| strsim::osa_distance(name, known) <= slips)?;
        Some(format!(
            "{name}: there is no such setting; did you mean {meant}?"
        ))
    };
    unknown.filter_map(near_miss).collect()
}
