//! Checks of single settings. Those for secrets never repeat the value.

use std::net::{Ipv4Addr, SocketAddr};

use bytesize::ByteSize;
use url::Url;

use super::Protocol;
use crate::config::values;
use crate::wording::{Mistake, quoted};

pub fn any(text: &str) -> Result<String, Mistake> {
    Ok(text.to_owned())
}

/// Docker's `--env-file` keeps the quotes that a shell would take off.
pub fn unquoted(text: &str) -> &str {
    text.trim_matches(|character: char| {
        character.is_whitespace() || "\"'“”‘’\u{feff}\u{200b}".contains(character)
    })
}

/// A key or token that goes into a header.
pub fn token(text: &str) -> Result<String, Mistake> {
    let token = unquoted(text);
    let token = token.strip_prefix("Bearer ").unwrap_or(token);
    if token.is_empty() || !token.chars().all(|character| character.is_ascii_graphic()) {
        return Err(Mistake::new(
            "a key has no spaces, line breaks or unusual characters",
            "paste it again, by itself",
        ));
    }
    Ok(token.to_owned())
}

pub fn header_name(text: &str) -> Result<String, Mistake> {
    let wrong = |_| {
        Mistake::new(
            "this is not a header's name",
            "write it like `Authorization`",
        )
    };
    http::HeaderName::try_from(text)
        .map(|_| text.to_owned())
        .map_err(wrong)
}

pub fn header_value(text: &str) -> Result<String, Mistake> {
    let wrong = |_| Mistake::new("a header cannot hold this", "give one line of text");
    http::HeaderValue::try_from(text)
        .map(|_| text.to_owned())
        .map_err(wrong)
}

/// It may be a secret, as a Slack webhook's is. A bare public name means HTTPS.
pub fn url(text: &str) -> Result<Url, Mistake> {
    let text = unquoted(text);
    let url = Url::parse(text).ok().or_else(|| {
        let url = Url::parse(&format!("https://{text}")).ok()?;
        (url.domain()?.contains('.') && !text.contains("://")).then_some(url)
    });
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| {
            Mistake::new(
                "this is not a web address",
                "write it whole, starting with `https://` or `http://`",
            )
        })
}

pub fn secret_url(text: &str) -> Result<String, Mistake> {
    url(text).map(String::from)
}

/// An address that paths are added to, and that may be shown.
pub fn base_url(text: &str) -> Result<Url, Mistake> {
    let mut url = url(text)?;
    if url.query().is_some()
        || url.fragment().is_some()
        || !url.username().is_empty()
        || url.password().is_some()
    {
        return Err(Mistake::new(
            "the address has a login, a `?` or a `#`",
            "give only its host and path",
        ));
    }
    drop_from_path(&mut url, "/");
    Ok(url)
}

/// Whether the path had this ending.
pub fn drop_from_path(url: &mut Url, ending: &str) -> bool {
    let shorter = url.path().strip_suffix(ending).map(str::to_owned);
    shorter.map(|path| url.set_path(&path)).is_some()
}

pub fn database_url(text: &str) -> Result<String, Mistake> {
    let text = unquoted(text);
    if !["postgres://", "postgresql://"]
        .iter()
        .any(|scheme| text.starts_with(scheme))
    {
        let help = "write `postgres://user:password@host/database`, or leave it out for SQLite in the data folder";
        return Err(Mistake::new("this is not a PostgreSQL address", help));
    }
    Ok(text.to_owned())
}

pub fn listen(text: &str) -> Result<SocketAddr, Mistake> {
    let text = unquoted(text);
    let local_port = text
        .strip_prefix("localhost:")
        .unwrap_or(text)
        .parse::<u16>();
    local_port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or(text.parse()).map_err(|_| {
        let help = "write `127.0.0.1:3000` for this machine alone, or `0.0.0.0:3000` for every network";
        Mistake::new(format!("{} is not an address to listen on", quoted(text)), help)
    })
}

pub fn app_id(text: &str) -> Result<u64, Mistake> {
    unquoted(text)
        .parse()
        .ok()
        .filter(|id| *id > 0)
        .ok_or_else(|| {
            Mistake::new(
                "this is not a number",
                "give the \"App ID\" from the App's page on GitHub, not its client ID",
            )
        })
}

/// A bare number this small was meant in some other unit than bytes.
pub fn size(text: &str) -> Result<u64, Mistake> {
    let least = if text.ends_with(|last: char| last.is_ascii_digit()) {
        1 << 16
    } else {
        1
    };
    let bytes = text
        .parse::<ByteSize>()
        .ok()
        .map(|size| size.as_u64())
        .filter(|bytes| *bytes >= least);
    bytes.ok_or_else(|| {
        Mistake::new(
            format!("{} is not a size", quoted(text)),
            "give it with a unit, like `512MiB` or `4GiB`",
        )
    })
}

pub fn protocol(text: &str) -> Result<Protocol, Mistake> {
    crate::wording::word(text, "a protocol")
}

/// A glob over `owner/name`.
pub fn repositories(text: &str) -> Result<String, Mistake> {
    if !text.contains('/') && !text.trim_start_matches('!').starts_with('*') {
        return Err(Mistake::new(
            format!("{} names no owner", quoted(text)),
            "write `owner/name`, `owner/*` or `*`",
        ));
    }
    values::repository_glob(text)
}

pub fn provider_and_model(text: &str) -> Result<String, Mistake> {
    if !text.contains('/') {
        return Err(Mistake::new(
            "this names no provider",
            "write `[prices.\"provider/model\"]`, with the quotes",
        ));
    }
    values::model(text)
}
