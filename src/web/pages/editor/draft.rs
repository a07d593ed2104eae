//! A loop being edited, both as YAML and as a few fields.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::super::visit::typed;
use crate::authoring::{EditError, Preview, Snippet};
use crate::config::Loop;
use crate::service::authoring::Original;
use crate::service::{ActionError, ActionResult, Secret, Service};
use crate::store::Repository;

/// The YAML is the truth. A field counts only where it differs from `was`, so that editing one
/// leaves every other line as it is written.
#[derive(Default)]
pub struct Draft {
    /// The loop that it replaces.
    pub original: Option<Original>,
    /// Saving one text twice with one key opens one pull request.
    pub key: String,
    pub yaml: String,
    pub fields: Keys,
    pub was: Keys,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Keys {
    pub name: String,
    pub description: String,
    pub schedule: String,
    pub timezone: String,
    pub on: String,
    pub prompt: String,
    pub permissions: String,
}

#[derive(Deserialize)]
pub struct DraftForm {
    pub repository: String,
    replacing: Option<String>,
    #[serde(default)]
    digest: String,
    key: String,
    yaml: String,
    /// JSON.
    #[serde(default)]
    was: String,
    #[serde(flatten)]
    fields: Keys,
}

impl From<DraftForm> for Draft {
    fn from(form: DraftForm) -> Self {
        let fields = Keys {
            prompt: typed(&form.fields.prompt),
            ..form.fields
        };
        let was = serde_json::from_str(&form.was).unwrap_or_else(|_| fields.clone());
        Self {
            original: form.replacing.map(|name| Original {
                name,
                digest: form.digest,
            }),
            key: form.key,
            yaml: typed(&form.yaml),
            fields,
            was,
        }
    }
}

impl From<&Loop> for Keys {
    fn from(definition: &Loop) -> Self {
        Self {
            name: definition.name.clone(),
            description: definition.description.clone().unwrap_or_default(),
            schedule: definition.schedule.join("; "),
            timezone: definition.timezone.to_string(),
            on: definition.on.iter().join(", "),
            prompt: definition.prompt.clone().unwrap_or_default(),
            permissions: definition.permissions.to_string(),
        }
    }
}

impl Keys {
    /// Null for a key that is left out.
    fn values(&self) -> [(&'static str, Value); 6] {
        let text = |text: &str| json!(Some(text.trim()).filter(|text| !text.is_empty()));
        let list = |items: &str, separator| {
            let items = items
                .split(separator)
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .collect_vec();
            if items.len() > 1 {
                json!(items)
            } else {
                json!(items.first())
            }
        };
        [
            ("description", text(&self.description)),
            ("schedule", list(&self.schedule, ';')),
            ("timezone", text(&self.timezone)),
            ("on", list(&self.on, ',')),
            ("prompt", text(&self.prompt)),
            ("permissions", text(&self.permissions)),
        ]
    }
}

impl Draft {
    pub fn new(yaml: String, original: Option<Original>) -> Self {
        Self {
            original,
            key: Secret::random().derive("draft"),
            yaml,
            ..Self::default()
        }
    }

    /// Brings the YAML and the fields into agreement. After an error, both are as they were typed.
    pub async fn settle(
        &mut self,
        service: &Service,
        repository: &Repository,
    ) -> ActionResult<Preview> {
        let yaml = self
            .with_fields()
            .map_err(|error| ActionError::Invalid(error.to_string()))?;
        let (definition, preview) = service
            .preview_yaml(repository, self.replacing(), &yaml)
            .await?;
        self.yaml = yaml;
        self.fields = Keys::from(&definition);
        self.was = self.fields.clone();
        Ok(preview)
    }

    pub fn replacing(&self) -> Option<&str> {
        Some(&self.original.as_ref()?.name)
    }

    pub fn was_as_json(&self) -> String {
        json!(self.was).to_string()
    }

    fn with_fields(&self) -> Result<String, EditError> {
        if self.fields == self.was {
            return Ok(self.yaml.clone());
        }
        let mut snippet = Snippet::parse(&self.yaml)?;
        if self.fields.name != self.was.name {
            snippet = snippet.renamed(self.fields.name.trim())?;
        }
        for ((key, value), (_, was)) in self.fields.values().into_iter().zip(self.was.values()) {
            if value != was {
                snippet = snippet.with(key, &value)?;
            }
        }
        Ok(snippet.text().to_owned())
    }
}
