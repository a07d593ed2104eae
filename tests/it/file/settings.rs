//! The operator's settings.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::*;
use loops::config::{AgentKind, Money};
use loops::settings::{
    Credentials, DestinationKind, McpTransport, Protocol, Settings, store_credentials,
};
use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::{assert_says, file_with, loops_in};
use crate::support::github::GitHub;

const MANUAL: &str = include_str!("../../../docs/settings.md");

fn private_key() -> String {
    GitHub::start()
        .credentials()
        .private_key
        .expose_secret()
        .replace('\r', "")
}

struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    fn load(&self, toml: &str, variables: &[(&str, &str)]) -> anyhow::Result<Settings> {
        let home = self.0.path().to_str().unwrap();
        let usual = [("HOME", home), ("LOOPS_DATA_DIR", "~/data")];
        let environment: BTreeMap<_, _> = usual
            .iter()
            .chain(variables)
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        Settings::from_sources(&environment, Some(self.write("loops.toml", toml).as_ref()))
    }

    fn with_key(&self, variable: &str, key: &str) -> anyhow::Result<Settings> {
        self.load("app-id = 7\nwebhook-secret = 'hush'", &[(variable, key)])
    }

    /// With the example in the manual.
    fn as_in_the_manual(&self) -> Settings {
        self.write("app.pem", private_key());
        self.write("npm-token", "npm-secret\r\n");
        let example = MANUAL
            .split("```toml\n")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap();
        let variables = [
            "WEBHOOK_SECRET",
            "OPENROUTER_API_KEY",
            "TRACKER_AUTHORIZATION",
            "SLACK_WEBHOOK",
            "TELEGRAM_TOKEN",
        ];
        self.load(
            example,
            &variables.map(|name| (name, "https://secret.example/x")),
        )
        .unwrap()
    }
}

#[test]
fn the_example_in_the_manual_is_read() {
    let machine = Machine::new();
    let settings = machine.as_in_the_manual();
    assert_eq!(settings.app.as_ref().unwrap().id, 123456);
    assert_eq!(
        settings.secret_files,
        ["app.pem", "npm-token"].map(|name| machine.0.path().join(name))
    );
    assert_eq!(settings.agent, AgentKind::ClaudeCode);
    assert_eq!(
        Vec::from_iter(settings.providers.keys()),
        ["local", "openrouter"]
    );
    assert_eq!(settings.providers["local"].protocol, Protocol::Chat);
    assert_eq!(
        settings.prices["local/qwen3-coder"].cache_read,
        Money(100_000)
    );
    assert_eq!(settings.sandbox.memory_bytes, 8 << 30);
    assert_eq!(settings.sandbox.tools[0], machine.0.path().join(".rustup"));
    assert_eq!(
        settings.secrets["NPM_TOKEN"]
            .to("Acme/web-shop")
            .unwrap()
            .expose_secret(),
        "npm-secret"
    );
    assert!(settings.secrets["NPM_TOKEN"].to("acme/api").is_none());
    assert!(
        matches!(&settings.mcp["tracker"].value.transport, McpTransport::Http { headers, .. } if headers.contains_key("Authorization"))
    );
    assert!(
        matches!(&settings.mcp["docs"].value.transport, McpTransport::Stdio { command, .. } if command.len() == 3)
    );
    assert!(
        matches!(&settings.destinations["on-call"].value.kind, DestinationKind::Telegram { chat, .. } if chat == "-1001234567890")
    );
    assert!(!format!("{settings:?}").contains("secret.example"));
}

#[test]
fn a_variable_wins_unless_it_is_empty() {
    let toml = "\u{feff}workers = 2\r\nretention_days = 7\r\nallow-full = true\r\n[sandbox]\r\ndisk = '1GiB'\r\n";
    let variables = [
        ("LOOPS_WORKERS", "0"),
        ("LOOPS_RETENTION_DAYS", ""),
        ("LOOPS_WRITE_INTERVAL", "0s"),
        ("LOOPS_LISTEN", "localhost:80"),
        ("LOOPS_SANDBOX_DISK", "2 GB"),
        ("LOOPS_ACCOUNTS", "acme, @other"),
        ("LOOPS_SERVICE_HOST", "not ours"),
    ];
    let settings = Machine::new().load(toml, &variables).unwrap();
    assert_eq!(
        (
            settings.workers,
            settings.retention_days,
            settings.allow_full
        ),
        (0, 7, true)
    );
    assert_eq!(
        (settings.write_interval, settings.sandbox.disk_bytes),
        (Duration::ZERO, 2_000_000_000)
    );
    assert_eq!(settings.listen.to_string(), "127.0.0.1:80");
    assert_eq!(settings.accounts, ["acme", "other"]);
}

#[test]
fn the_usual_variables_define_providers() {
    let variables = [
        ("ANTHROPIC_API_KEY", " \"sk-1\"\r\n"),
        ("ANTHROPIC_BASE_URL", "https://proxy.example/a/v1/"),
        ("OPENAI_BASE_URL", "http://localhost:8080/v1"),
    ];
    let providers = Machine::new().load("", &variables).unwrap().providers;
    assert_eq!(
        providers["anthropic"].key.as_ref().unwrap().expose_secret(),
        "sk-1"
    );
    assert_eq!(
        providers["anthropic"].url.as_str(),
        "https://proxy.example/a"
    );
    assert!(providers["openai"].key.is_none());
    assert!(
        Machine::new()
            .load("", &[("OPENAI_API_KEY", "")])
            .unwrap()
            .providers
            .is_empty()
    );
}

#[test]
fn either_of_githubs_addresses_gives_the_other() {
    for (web, api) in [
        ("https://github.com/", "https://api.github.com/"),
        ("https://acme.ghe.com/", "https://api.acme.ghe.com/"),
        (
            "https://git.acme.example:8443/",
            "https://git.acme.example:8443/api/v3",
        ),
    ] {
        for variable in [("LOOPS_GITHUB_URL", web), ("LOOPS_GITHUB_API_URL", api)] {
            let settings = Machine::new().load("", &[variable]).unwrap();
            assert_eq!(
                (
                    settings.github_url.as_str(),
                    settings.github_api_url.as_str()
                ),
                (web, api)
            );
        }
    }
}

#[test]
fn a_private_key_is_read_however_it_was_saved_or_pasted() {
    let (machine, pem) = (Machine::new(), private_key());
    let utf_16: Vec<u8> = format!("\u{feff}{pem}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let pasted = [
        pem.replace('\n', "\r\n"),
        format!("\"{}\"", pem.replace('\n', "\\n")),
        pem.replace('\n', " "),
        pem.replace('\n', ""),
        pem.replace('\n', "\n    "),
        BASE64_STANDARD.encode(&pem),
        format!("The App's key:\n{pem}"),
    ];
    let saved = [
        machine.write("bom.pem", format!("\u{feff}{pem}")),
        machine.write("wide.pem", utf_16),
    ];
    let given = pasted
        .iter()
        .map(|key| ("LOOPS_PRIVATE_KEY", key))
        .chain(saved.iter().map(|path| ("LOOPS_PRIVATE_KEY_FILE", path)));
    for (variable, key) in given {
        let app = machine.with_key(variable, key).unwrap().app.unwrap();
        assert_eq!(app.private_key.expose_secret().trim(), pem.trim());
    }
    for (variable, key, expected) in [
        (
            "LOOPS_PRIVATE_KEY",
            &pem[..500],
            "not a whole RSA private key",
        ),
        (
            "LOOPS_PRIVATE_KEY",
            &pem.replace("PRIVATE", "PUBLIC"),
            "a public key",
        ),
        (
            "LOOPS_PRIVATE_KEY",
            &pem.replace("BEGIN", "BEGIN ENCRYPTED"),
            "passphrase",
        ),
        (
            "LOOPS_PRIVATE_KEY",
            "/etc/loops/app.pem",
            "LOOPS_PRIVATE_KEY_FILE",
        ),
        ("LOOPS_PRIVATE_KEY_FILE", &pem, "the path of a file"),
        ("LOOPS_PRIVATE_KEY_FILE", "~/gone.pem", "cannot read"),
    ] {
        let error = machine.with_key(variable, key).unwrap_err();
        assert_says(&error, expected);
        assert!(!error.to_string().contains(&pem[100..120]));
    }
}

#[test]
fn a_wrong_setting_is_named_and_no_secret_is_repeated() {
    let wrong_files = [
        (
            "\nwokers = 2",
            "loops.toml, line 2: `wokers`: there is no such setting; did you mean `workers`?",
        ),
        ("workers = -1\nagent = 'codx'", "2 settings are wrong"),
        ("data-dir = 'a'\ndata_dir = 'b'", "given twice"),
        ("webhook-secret = hush", "line 1: this is not valid TOML"),
        ("webhook-secret = ''", "`webhook-secret`: it is empty"),
        ("agent = “codex”", "curly quotes"),
        ("app-id = 7", "no `private-key`"),
        (
            "database-url = 'mysql://u:hush@db'",
            "not a PostgreSQL address",
        ),
        ("metrics-token = { env = 'hush' }", "is not set"),
        (
            "metrics-token = 'hush'\nmetrics-token-file = 'x'",
            "keep one of them",
        ),
        ("sandbox = true", "this is a table"),
        (
            "[sandbox]\nmemory = 4096",
            "`sandbox.memory`: `4096` is not a size",
        ),
        (
            "[providers.local]\nkey = 'hush'",
            "[providers.local] needs `url`",
        ),
        ("[providers.openai]\nkey = 'hush hush'", "no spaces"),
        (
            "[prices.'opnai/x']\ninput = 1\noutput = 2",
            "did you mean `openai`?",
        ),
        ("[prices.'openai/x']\ninput = 1", "needs `output`"),
        ("[secrets.A]\nvalue = 'hush'", "needs `repos`"),
        (
            "[secrets.A]\nvalue = 'hush'\nrepos = 'widgets'",
            "names no owner",
        ),
        ("[secrets.A]\nrepos = '*'", "exactly one of"),
        ("[mcp.a]\nrepos = '*'", "either `command` or `url`"),
        ("[mcp.a]\nrepos = '*'\ncommand = 'npx server'", "as a list"),
        (
            "[destinations.a]\nrepos = '*'\nkind = 'telegram'\ntoken = 'hush'",
            "needs `chat`",
        ),
    ];
    let wrong_variables = [
        (
            ("LOOPS_WEBHOOK_SECRET", " "),
            "LOOPS_WEBHOOK_SECRET is empty",
        ),
        (("LOOPS_WORKER", "2"), "did you mean LOOPS_WORKERS?"),
        (("LOOPS_LISTEN", ":80"), "LOOPS_LISTEN: `:80`"),
        (("LOOPS_APP_ID", "Iv1.abc"), "not its client ID"),
        (
            ("OPENAI_BASE_URL", "localhost:8080"),
            "OPENAI_BASE_URL: this is not a web address",
        ),
    ];
    let machine = Machine::new();
    let from_files = wrong_files.map(|(toml, expected)| (machine.load(toml, &[]), expected));
    let from_variables =
        wrong_variables.map(|(variable, expected)| (machine.load("", &[variable]), expected));
    for (result, expected) in from_files.into_iter().chain(from_variables) {
        let error = format!("{:#}", result.expect_err(expected));
        assert_says(&error, expected);
        assert!(!error.contains("hush"), "{error}");
    }
}

#[test]
fn stored_credentials_add_up_stay_private_and_yield_to_the_operator() {
    let machine = Machine::new();
    let first = machine
        .with_key("LOOPS_PRIVATE_KEY", &private_key())
        .unwrap();
    let store = |credentials| store_credentials(&first.data_dir, credentials);
    let (key, wrong_key, url) = (
        "sk-stored\n".into(),
        "two words".into(),
        "https://loops.example".parse().unwrap(),
    );
    store(Credentials::App(first.app.as_ref().unwrap())).unwrap();
    store(Credentials::ProviderKey {
        provider: "anthropic",
        key: &key,
    })
    .unwrap();
    store(Credentials::PublicUrl(&url)).unwrap();
    store(Credentials::ProviderKey {
        provider: "openai",
        key: &wrong_key,
    })
    .unwrap_err();

    let stored = machine.load("", &[]).unwrap();
    assert_eq!(
        stored.link("runs/1").unwrap(),
        "https://loops.example/runs/1"
    );
    assert_eq!(stored.known_secrets()[1..], ["hush", "sk-stored"]);
    machine.write("secret", "mine\n");
    let overridden = machine
        .load(
            "webhook-secret-file = 'secret'",
            &[("ANTHROPIC_API_KEY", "sk-mine")],
        )
        .unwrap();
    assert_eq!(overridden.known_secrets()[1..], ["mine", "sk-mine"]);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(
            first
                .data_dir
                .join("credentials.toml")
                .metadata()
                .unwrap()
                .mode()
                & 0o777,
            0o600
        );
    }
}

#[test]
fn what_is_not_offered_is_named() {
    let settings = Machine::new().as_in_the_manual();
    let missing = |keys: &str, repository| {
        settings
            .missing_for(
                &loops_in(&file_with(&format!("prompt: x\n{keys}")))[0],
                repository,
            )
            .join("\n")
    };
    let offered =
        "model: Local/x\nmcp: tracker\nsecrets: NPM_TOKEN\noutputs: {messages: {to: on-call}}";
    assert_eq!(missing(offered, None), "");
    assert_eq!(missing(offered, Some("acme/web-shop")), "");
    assert_says(
        missing(offered, Some("acme/api")),
        "No secret `NPM_TOKEN` is offered to acme/api.",
    );
    assert_says(missing("model: locl/x", None), "Did you mean `local`?");
    assert_says(missing("mcp: traker", None), "Did you mean `tracker`?");
    assert_says(
        missing("outputs: {messages: {to: pager}}", None),
        "No destination `pager`",
    );
    assert_says(missing("permissions: full", None), "allow-full");
    assert!(!missing("mcp: traker", Some("other/repo")).contains("`tracker`"));
}

#[test]
fn ordinary_words_are_not_taken_for_secrets() {
    let toml = "
[providers.local]
url = 'http://localhost:11434/v1'
key = 'ollama'
[mcp.a]
repos = '*'
command = 'server'
env = { NODE_ENV = 'production', ROOT = '/srv/a/folder/with/a/long/name', DB_PASSWORD = 'short', X = '0123456789abcdef01234', Y = 'https://acme.example/wiki', Z = 'https://hooks.example/0123456789abcdef' }
[mcp.b]
repos = '*'
url = 'https://b.example'
headers = { Accept = 'application/json, text/event-stream', Authorization = 'Bearer b-token' }
";
    let settings = Machine::new().load(toml, &[]).unwrap();
    assert_eq!(
        settings.known_secrets(),
        [
            "short",
            "0123456789abcdef01234",
            "https://hooks.example/0123456789abcdef",
            "b-token"
        ]
    );
}
