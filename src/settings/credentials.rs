//! What the set-up page obtains, kept in the data folder in the format of `loops.toml`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use toml::{Table, Value};
use url::Url;

use super::document::read_text;
use super::{AppCredentials, formats, private_key};

pub enum Credentials<'a> {
    App(&'a AppCredentials),
    ProviderKey {
        provider: &'a str,
        key: &'a SecretString,
    },
    PublicUrl(&'a Url),
}

pub fn path(data_dir: &Path) -> PathBuf {
    data_dir.join("credentials.toml")
}

/// Adds to what is stored. What would keep the server from starting is refused instead.
pub fn store_credentials(data_dir: &Path, credentials: Credentials<'_>) -> anyhow::Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _writing = ONE_AT_A_TIME.lock();

    let path = path(data_dir);
    let text = if path.exists() {
        read_text(&path)?
    } else {
        String::new()
    };
    let mut stored = text
        .parse::<Table>()
        .map_err(|error| anyhow!("{} is not valid TOML: {}", path.display(), error.message()))?;
    match credentials {
        Credentials::App(app) => add_app(&mut stored, app)?,
        Credentials::ProviderKey { provider, key } => {
            let provider = table_in(table_in(&mut stored, "providers")?, provider)?;
            provider.insert("key".into(), formats::token(key.expose_secret())?.into());
        }
        Credentials::PublicUrl(url) => {
            stored.insert(
                "public-url".into(),
                formats::base_url(url.as_str())?.as_str().into(),
            );
        }
    }
    write(data_dir, &path, &stored).with_context(|| format!("cannot write {}", path.display()))
}

fn add_app(stored: &mut Table, app: &AppCredentials) -> anyhow::Result<()> {
    let webhook_secret = app.webhook_secret.expose_secret();
    anyhow::ensure!(
        !webhook_secret.trim().is_empty(),
        "the App has no webhook secret"
    );
    let values = [
        ("app-id", Some(app.id.to_string())),
        (
            "private-key",
            Some(private_key::pem(app.private_key.expose_secret())?),
        ),
        ("webhook-secret", Some(webhook_secret.to_owned())),
        ("client-id", app.client_id.clone()),
        (
            "client-secret",
            app.client_secret
                .as_ref()
                .map(|secret| secret.expose_secret().to_owned()),
        ),
    ];
    for (key, value) in values {
        match value {
            Some(value) => stored.insert(key.into(), value.into()),
            None => stored.remove(key),
        };
    }
    Ok(())
}

fn table_in<'a>(table: &'a mut Table, key: &str) -> anyhow::Result<&'a mut Table> {
    let value = table.entry(key).or_insert(Value::Table(Table::new()));
    value
        .as_table_mut()
        .with_context(|| format!("`{key}` in credentials.toml is not a table"))
}

/// GitHub shows the App's key only once, so the file is replaced whole and synced.
fn write(data_dir: &Path, path: &Path, stored: &Table) -> std::io::Result<()> {
    std::fs::create_dir_all(data_dir)?;
    // A temporary file is readable by its owner alone from the start.
    let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
    write!(
        file,
        "# Written by the set-up page. loops.toml and LOOPS_* variables win over it.\n{stored}"
    )?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    #[cfg(unix)]
    std::fs::File::open(data_dir)?.sync_all()?;
    Ok(())
}
