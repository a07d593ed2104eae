//! The tables of `loops.toml`: providers, prices, the sandbox, and what is offered to repositories.

use std::collections::BTreeMap;

use strum::{EnumString, VariantNames};

use super::section::Section;
use super::{
    Destination, DestinationKind, McpServer, McpTransport, Offered, Price, Protocol, Provider,
    SandboxSettings, formats,
};
use crate::config::{Visibility, values};
use crate::wording::{Mistake, word};

/// These need no table: `NAME_API_KEY` or `NAME_BASE_URL` is enough.
pub const USUAL_PROVIDERS: [&str; 2] = ["anthropic", "openai"];

impl Provider {
    /// One of the usual providers at its own address, with no key.
    pub fn usual(name: &str) -> Option<Self> {
        let (url, protocol) = match name {
            "anthropic" => ("https://api.anthropic.com", Protocol::Anthropic),
            "openai" => ("https://api.openai.com/v1", Protocol::Responses),
            _ => return None,
        };
        Some(Self {
            url: url.parse().ok()?,
            key: None,
            protocol,
        })
    }
}

pub fn providers(top: &Section) -> BTreeMap<String, Provider> {
    let lower_case = |name: &str| values::name(&name.to_lowercase());
    top.table("providers")
        .each(lower_case, &USUAL_PROVIDERS, |name, table| {
            let usual = Provider::usual(name);
            if usual.is_some() {
                table.alias("key", format!("{}_API_KEY", name.to_uppercase()));
                table.alias("url", format!("{}_BASE_URL", name.to_uppercase()));
            } else {
                table.require(&["url"]);
            }
            let key = table.secret("key", formats::token);
            let usual_protocol = usual
                .as_ref()
                .map_or(Protocol::Chat, |usual| usual.protocol);
            let protocol = table
                .value("protocol", formats::protocol)
                .unwrap_or(usual_protocol);
            let url = table.value("url", formats::base_url);
            let mut url = url.or_else(|| Some(usual.filter(|_| key.is_some())?.url))?;
            if protocol == Protocol::Anthropic {
                formats::drop_from_path(&mut url, "/v1");
            }
            Some(Provider { url, key, protocol })
        })
}

pub fn prices(top: &Section, providers: &BTreeMap<String, Provider>) -> BTreeMap<String, Price> {
    let known: Vec<_> = providers
        .keys()
        .map(String::as_str)
        .chain(
            USUAL_PROVIDERS
                .into_iter()
                .filter(|name| !providers.contains_key(*name)),
        )
        .collect();
    top.table("prices")
        .each(formats::provider_and_model, &[], |name, table| {
            let provider = name.split('/').next().unwrap_or(name);
            if !known.contains(&provider) {
                table.complain(&Mistake::unknown(provider, "a provider", &known).to_string());
            }
            let [input, output, cache_read, cache_write] =
                ["input", "output", "cache-read", "cache-write"]
                    .map(|key| table.value(key, values::dollars));
            table.require(&["input", "output"]);
            Some(Price {
                input: input?,
                output: output?,
                cache_read: cache_read.or(input)?,
                cache_write: cache_write.or(input)?,
            })
        })
}

pub fn sandbox(top: &Section, usual: SandboxSettings) -> SandboxSettings {
    top.table("sandbox").read(|table| SandboxSettings {
        tools: table.paths("tools").unwrap_or(usual.tools),
        path: table.paths("path").unwrap_or(usual.path),
        program: table.path("program"),
        private_hosts: table
            .list("private-hosts", values::host)
            .unwrap_or(usual.private_hosts),
        memory_bytes: table
            .value("memory", formats::size)
            .unwrap_or(usual.memory_bytes),
        processes: table
            .value("processes", |text| values::count(text, &(8..=4_000_000)))
            .map_or(usual.processes, u64::from),
        disk_bytes: table
            .value("disk", formats::size)
            .unwrap_or(usual.disk_bytes),
        output_bytes: table
            .value("output", formats::size)
            .unwrap_or(usual.output_bytes),
        cache_bytes: table
            .value("cache", formats::size)
            .unwrap_or(usual.cache_bytes),
        overlay: table
            .value("overlay", values::flag)
            .unwrap_or(usual.overlay),
    })
}

/// Nothing is offered to every repository unless the operator writes so.
fn offered<T>(table: &Section, value: Option<T>) -> Option<Offered<T>> {
    let repos = table.list("repos", formats::repositories);
    if !table.has("repos") {
        table.complain(
            "needs `repos`, like `[\"acme/widgets\"]`, or `[\"*\"]` for every repository",
        );
    }
    Some(Offered {
        value: value?,
        repos: repos?,
    })
}

pub fn secrets(top: &Section) -> BTreeMap<String, Offered<secrecy::SecretString>> {
    top.table("secrets")
        .each(values::own_variable, &[], |_, table| {
            offered(table, table.own_secret(formats::any))
        })
}

pub fn mcp_servers(top: &Section) -> BTreeMap<String, Offered<McpServer>> {
    top.table("mcp").each(values::name, &[], |_, table| {
        let allow = table.list("allow", formats::any).unwrap_or_default();
        offered(
            table,
            transport(table).map(|transport| McpServer { transport, allow }),
        )
    })
}

fn transport(table: &Section) -> Option<McpTransport> {
    if table.has("command") == table.has("url") {
        table.complain("needs either `command` or `url`");
    }
    if table.has("url") {
        let headers = table.secrets("headers", formats::header_name, formats::header_value);
        return Some(McpTransport::Http {
            url: table.value("url", formats::url)?,
            headers,
        });
    }
    let env = table.secrets("env", values::variable, formats::any);
    let arguments = table.list("args", formats::any).unwrap_or_default();
    let command = table.list("command", formats::any)?;
    // No shell reads it, so a whole command line would be taken for one program's name.
    let is_a_line =
        |program: &String| program.contains(' ') && !std::path::Path::new(program).exists();
    if command
        .first()
        .is_none_or(|program| program.is_empty() || is_a_line(program))
    {
        table.complain("takes `command` as a list of the program and its arguments, like `[\"npx\", \"-y\", \"some-server\"]`");
    }
    Some(McpTransport::Stdio {
        command: [command, arguments].concat(),
        env,
    })
}

#[derive(EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Kind {
    Telegram,
    Slack,
    Webhook,
}

pub fn destinations(top: &Section) -> BTreeMap<String, Offered<Destination>> {
    top.table("destinations")
        .each(values::name, &[], |_, table| {
            let visibility = table
                .value("visibility", |text| word(text, "a visibility"))
                .unwrap_or(Visibility::Private);
            offered(
                table,
                destination_kind(table).map(|kind| Destination { kind, visibility }),
            )
        })
}

fn destination_kind(table: &Section) -> Option<DestinationKind> {
    let kind = table.value("kind", |text| word(text, "a kind of destination"));
    let url = table.secret("url", formats::secret_url);
    let token = table.secret("token", formats::token);
    let chat = table.value("chat", formats::any);
    let api_url = table
        .value("api-url", formats::base_url)
        .or_else(|| "https://api.telegram.org".parse().ok());
    table.require(match kind {
        None => &["kind"],
        Some(Kind::Telegram) => &["token", "chat"],
        Some(Kind::Slack | Kind::Webhook) => &["url"],
    });
    Some(match kind? {
        Kind::Telegram => DestinationKind::Telegram {
            api_url: api_url?,
            token: token?,
            chat: chat?,
        },
        Kind::Slack => DestinationKind::Slack { url: url? },
        Kind::Webhook => DestinationKind::Webhook { url: url? },
    })
}
