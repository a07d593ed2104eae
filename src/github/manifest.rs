//! Creating the App from a manifest.

use std::collections::BTreeMap;

use http::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Caller, GitHub};
use super::transport::Request;
use super::{Result, query, segment};

/// All that Loops asks for. `workflows` is left out, so that no run can change what CI does.
pub const PERMISSIONS: [(&str, &str); 7] = [
    ("actions", "read"),
    ("checks", "write"),
    ("contents", "write"),
    ("issues", "write"),
    ("members", "read"),
    ("metadata", "read"),
    ("pull_requests", "write"),
];

/// Those about installations always arrive, and naming them gets a manifest refused.
pub const EVENTS: [&str; 16] = [
    "check_run",
    "check_suite",
    "issue_comment",
    "issues",
    "member",
    "membership",
    "organization",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "push",
    "release",
    "repository",
    "repository_dispatch",
    "sub_issues",
    "team",
];

pub struct Manifest {
    pub name: String,
    pub homepage: String,
    /// `None` where GitHub cannot reach the server.
    pub webhook: Option<String>,
    /// Where the browser returns once the App is created, signed in to, and installed.
    pub created: String,
    pub signed_in: String,
    pub installed: String,
    /// Whether it may read and set the fields of an organisation's projects.
    pub projects: bool,
}

impl Manifest {
    pub fn to_json(&self) -> Value {
        let mut permissions = BTreeMap::from(PERMISSIONS);
        let mut events = EVENTS.to_vec();
        if self.projects {
            permissions.insert("organization_projects", "write");
            events.push("projects_v2_item");
        }
        let mut manifest = json!({
            "name": self.name,
            "url": self.homepage,
            "description": "Runs coding agents on a schedule, on events or on request.",
            "public": false,
            "redirect_url": self.created,
            "callback_urls": [self.signed_in],
            "setup_url": self.installed,
            "setup_on_update": true,
            "default_permissions": permissions,
        });
        if let Some(url) = &self.webhook {
            manifest["hook_attributes"] = json!({"url": url});
            manifest["default_events"] = json!(events);
        }
        manifest
    }
}

#[derive(Deserialize)]
pub struct CreatedApp {
    pub id: u64,
    pub pem: SecretString,
    pub webhook_secret: Option<SecretString>,
    pub client_id: String,
    pub client_secret: SecretString,
}

impl GitHub {
    /// Where the browser posts the manifest, for an organisation or for whoever is signed in there.
    pub fn manifest_url(&self, organisation: Option<&str>, state: &str) -> String {
        let owner = organisation
            .map(|name| format!("/organizations/{}", segment(name)))
            .unwrap_or_default();
        query(
            &self.web_url(&format!("{owner}/settings/apps/new")),
            &[("state", state)],
        )
    }

    /// Works once for each `code`, so store the answer at once.
    pub async fn convert_manifest(&self, code: &str) -> Result<CreatedApp> {
        let url = self.url(&format!("/app-manifests/{}/conversions", segment(code)));
        self.anonymously()
            .send(Caller::Itself, Request::new(Method::POST, url))
            .await?
            .json()
            .await
    }
}
