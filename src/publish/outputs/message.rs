//! Messages to Telegram, Slack and plain webhooks. None can be looked up, so each is sent at most once.

use std::time::Duration;

use futures_util::FutureExt;
use reqwest::{Client, StatusCode};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::config::{Loop, OutputKind, Visibility};
use crate::publish::error::{Result, Stop};
use crate::publish::publication::Publication;
use crate::publish::text::{cut, one_line};
use crate::publish::{Action, PublishError, Published, Written};
use crate::run::{Cause, Message};
use crate::settings::{Destination, DestinationKind, Settings};
use crate::store::Repository;

const TIMEOUT: Duration = Duration::from_secs(20);
const USUAL_WAIT: u64 = 30;
const LONGEST_WAIT: u64 = 3600;
/// Telegram takes 4,096 characters, which it counts in UTF-16.
const TELEGRAM_UNITS: usize = 4096;
/// Slack cuts at 40,000 characters, and escaping makes five of one at worst.
const SLACK_UNITS: usize = 8000;

/// Where `message` goes, by name, or why it may not.
pub fn destinations<'a>(
    settings: &'a Settings,
    repository: &Repository,
    definition: &Loop,
    message: &Message,
) -> Result<Vec<(String, &'a Destination)>, String> {
    let all = definition
        .outputs
        .messages
        .iter()
        .flat_map(|output| &output.to);
    let names: Vec<&String> = message
        .to
        .as_ref()
        .map_or_else(|| all.collect(), |name| vec![name]);
    if names.is_empty() {
        return Err(
            "the message has nowhere to go; name a destination in `outputs.messages.to`".into(),
        );
    }
    let find = |name: &String| {
        let offered = settings
            .destinations
            .get(name)
            .and_then(|offered| offered.to(&repository.name));
        let destination = offered.ok_or_else(|| {
            format!("the operator offers this repository no destination `{name}`")
        })?;
        if destination.visibility == Visibility::Public && !repository.is_public() {
            return Err(format!(
                "the destination `{name}` is public, and this repository is not"
            ));
        }
        Ok((name.clone(), destination))
    };
    names.into_iter().map(find).collect()
}

impl Publication<'_> {
    pub(super) async fn send_message(&self, key: &str, message: &Message) -> Result<Published> {
        let destinations = destinations(
            &self.settings,
            &self.repository,
            &self.run.definition,
            message,
        );
        let (mut published, mut failures) = (Published::default(), Vec::new());
        for (name, destination) in destinations.map_err(|why| Cause::Work.because(why))? {
            let key = format!("{key}/{name}");
            let work = self
                .send(&key, &name, &destination.kind, &message.body)
                .boxed();
            match self.step(&key, "send the message", work).await {
                Err(PublishError::Failed(failure)) => failures.push(failure),
                sent => published.add(sent?),
            }
        }
        // One destination that refuses does not undo what the others got.
        if let Some(failure) = failures
            .first()
            .filter(|_| published == Published::default())
        {
            return Err(failure.clone().into());
        }
        published
            .notes
            .extend(failures.into_iter().map(|failure| failure.reason));
        Ok(published)
    }

    async fn send(
        &self,
        key: &str,
        name: &str,
        kind: &DestinationKind,
        text: &str,
    ) -> Result<Published> {
        let (url, payload) = self.request(kind, text);
        let client = Client::builder()
            .timeout(TIMEOUT)
            .connect_timeout(TIMEOUT / 2)
            .redirect(reqwest::redirect::Policy::none());
        let client = client.build().map_err(anyhow::Error::from)?;

        // This stands if the process dies before it knows better.
        let doubt = Published::note(format!(
            "The message to `{name}` may not have arrived. It was not sent again, so that it cannot arrive twice."
        ));
        self.remember_step(key, &doubt).await?;
        let unsent = match client.post(url).json(&payload).send().await {
            Ok(reply) if reply.status().is_success() => {
                let (kind, action, title) = (OutputKind::Messages, Action::Added, name.to_owned());
                return Ok(Written {
                    kind,
                    action,
                    title,
                    url: None,
                    number: None,
                    branch: None,
                    commit: None,
                }
                .into());
            }
            Ok(reply) if reply.status().is_server_error() => return Ok(doubt),
            Ok(reply) => self.turned_away(name, reply).await,
            // The address holds the destination's secret, so the error is not shown.
            Err(error) if error.is_connect() => Stop::retry(
                Duration::from_secs(USUAL_WAIT),
                format!("the destination `{name}` cannot be reached"),
            ),
            Err(error) if error.is_builder() => Cause::Machine
                .because(format!(
                    "The address of the destination `{name}` is not valid."
                ))
                .into(),
            Err(_) => return Ok(doubt),
        };
        let mut db = self.leased().await?;
        db.forget_write(self.repository.id, key).await?;
        db.commit().await?;
        Err(unsent)
    }

    fn request(&self, kind: &DestinationKind, text: &str) -> (String, Value) {
        match kind {
            // Without a `parse_mode` nothing in the text is markup.
            DestinationKind::Telegram {
                api_url,
                token,
                chat,
            } => (
                format!(
                    "{}/bot{}/sendMessage",
                    api_url.as_str().trim_end_matches('/'),
                    token.expose_secret()
                ),
                json!({"chat_id": chat, "text": cut_units(text, TELEGRAM_UNITS), "link_preview_options": {"is_disabled": true}}),
            ),
            DestinationKind::Slack { url } => {
                let text = cut_units(text, SLACK_UNITS)
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;");
                (
                    url.expose_secret().to_owned(),
                    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}),
                )
            }
            DestinationKind::Webhook { url } => (
                url.expose_secret().to_owned(),
                json!({
                    "text": text,
                    "repository": self.repository.name,
                    "loop": self.run.definition.name,
                    "run": self.run.id,
                    "url": self.run_url(self.run.id),
                }),
            ),
        }
    }

    async fn turned_away(&self, name: &str, mut reply: reqwest::Response) -> Stop {
        let status = reply.status();
        let asked = reply
            .headers()
            .get("retry-after")
            .and_then(|wait| wait.to_str().ok()?.parse().ok());
        let body = reply.chunk().await.ok().flatten().unwrap_or_default();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status == StatusCode::TOO_MANY_REQUESTS {
            let seconds = asked
                .or(json["parameters"]["retry_after"].as_u64())
                .unwrap_or(USUAL_WAIT);
            return Stop::retry(
                Duration::from_secs(seconds.min(LONGEST_WAIT)),
                format!("the destination `{name}` asks us to wait"),
            );
        }
        let body = String::from_utf8_lossy(&body);
        let words = one_line(
            &self
                .inert
                .clean(json["description"].as_str().unwrap_or(&body)),
        );
        let reason = format!(
            "The destination `{name}` refused the message ({status}): {}. Its settings are the operator's to fix.",
            cut(&words, 200)
        );
        Cause::Machine.because(reason).into()
    }
}

/// At most `most` UTF-16 units of `text`, with an ellipsis where it is cut.
fn cut_units(text: &str, most: usize) -> String {
    if text.encode_utf16().count() <= most {
        return text.to_owned();
    }
    let mut units = 0;
    let kept = text.chars().take_while(|c| {
        units += c.len_utf16();
        units < most
    });
    kept.chain(['…']).collect()
}
