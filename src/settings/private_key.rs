//! The App's private key, in the forms that it takes on its way through shells, forms and secret stores.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use jsonwebtoken::EncodingKey;

use super::formats::unquoted;
use crate::wording::Mistake;

/// Clean PEM, from PEM whose line ends became `\n`, spaces or nothing, or that was base64-encoded whole.
pub fn pem(text: &str) -> Result<String, Mistake> {
    const DOWNLOAD: &str =
        "use the .pem file that \"Generate a private key\" on the App's page downloads";
    let decoded = BASE64_STANDARD
        .decode(squeezed(text))
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    let text = decoded.as_deref().unwrap_or(text);

    let (label, body) = match text
        .split_once("-----BEGIN")
        .and_then(|(_, rest)| rest.split_once("-----"))
    {
        Some((label, rest)) => (
            label.split_whitespace().join(" "),
            rest.split("-----").next().unwrap_or(rest),
        ),
        None if unquoted(text).ends_with(".pem") => {
            return Err(Mistake::new(
                "this is a path, not the key",
                "give it as `private-key-file` or LOOPS_PRIVATE_KEY_FILE",
            ));
        }
        None => ("RSA PRIVATE KEY".to_owned(), text),
    };
    if label.contains("ENCRYPTED") || body.contains("ENCRYPTED") {
        return Err(Mistake::new(
            "the key is locked with a passphrase",
            DOWNLOAD,
        ));
    }
    if !matches!(label.as_str(), "RSA PRIVATE KEY" | "PRIVATE KEY") {
        return Err(Mistake::new(
            "this is a public key, a certificate or a key of another kind",
            DOWNLOAD,
        ));
    }
    let lines = squeezed(body)
        .chars()
        .chunks(64)
        .into_iter()
        .map(String::from_iter)
        .join("\n");
    let pem = format!("-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n");
    match EncodingKey::from_rsa_pem(pem.as_bytes()) {
        Ok(_) if !lines.is_empty() => Ok(pem),
        _ => Err(Mistake::new(
            "this is not a whole RSA private key",
            DOWNLOAD,
        )),
    }
}

/// Without white space, whether real or escaped.
fn squeezed(text: &str) -> String {
    let unescaped = unquoted(text).replace("\\n", "").replace("\\r", "");
    unescaped.replace(
        |character: char| character.is_whitespace() || character == '\\',
        "",
    )
}
