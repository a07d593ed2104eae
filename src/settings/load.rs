//! Reading the settings.

use std::collections::BTreeMap;
use std::path::Path;

use secrecy::SecretString;

use super::{AppCredentials, Settings};
use crate::config::Loop;

impl Settings {
    pub fn load() -> anyhow::Result<Self> {
        todo!()
    }

    pub fn from_sources(
        _environment: &BTreeMap<String, String>,
        _file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        todo!()
    }

    pub fn missing_for(&self, _definition: &Loop, _repository: Option<&str>) -> Vec<String> {
        todo!()
    }
}

pub enum Credentials<'a> {
    App(&'a AppCredentials),
    ProviderKey {
        provider: &'a str,
        key: &'a SecretString,
    },
}

pub fn store_credentials(_data_dir: &Path, _credentials: Credentials<'_>) -> anyhow::Result<()> {
    todo!()
}
