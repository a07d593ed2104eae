//! Where a connected computer comes in.

use std::future::ready;

use axum::Router;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Error as SocketError;

use super::problem::{Outcome, Problem};
use super::{Site, bearer};
use crate::service::runners::{
    LARGEST_MESSAGE, Link, PATH, ToRunner, ToServer, VERSION, VERSION_HEADER,
};

pub fn routes() -> Router<Site> {
    Router::new().route(PATH, get(connect))
}

async fn connect(
    State(site): State<Site>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Outcome {
    let service = site.node.service();
    let token = bearer(&headers).unwrap_or_default();
    let runner = service.runner_with_token(token).await?.ok_or_else(|| {
        Problem::new(StatusCode::UNAUTHORIZED, "the server does not know this token, or it was revoked; enrol the computer on the dashboard, under Computers")
    })?;
    if headers
        .get(VERSION_HEADER)
        .is_none_or(|version| version != VERSION)
    {
        return Err(Problem(
            StatusCode::CONFLICT,
            format!("the server has Loops {VERSION}; install that version on this computer"),
        ));
    }
    let upgrade = upgrade.map_err(|_| {
        Problem::new(
            StatusCode::UPGRADE_REQUIRED,
            "this address takes only WebSockets; a proxy in front of the server must pass them on",
        )
    })?;
    let upgrade = upgrade
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE);
    Ok(upgrade.on_upgrade(|socket| async move {
        if let Err(error) = service.welcome_runner(runner, link(socket)).await {
            tracing::error!("a computer's connection was not taken: {error:#}");
        }
    }))
}

fn link(socket: WebSocket) -> Link<ToRunner, ToServer> {
    let (sink, stream) = socket.split();
    let sink = sink
        .sink_map_err(anyhow::Error::from)
        .with(|text: String| ready(Ok(Message::text(text))));
    // After any error the stream ends by itself.
    let texts = stream.filter_map(|message| {
        ready(
            match message.map_err(|error| error.into_inner().downcast::<SocketError>()) {
                Ok(Message::Text(text)) => Some(Ok(text.to_string())),
                Err(Ok(error)) if matches!(*error, SocketError::Capacity(_)) => Some(Err(
                    anyhow::anyhow!("a message of over {} MiB", LARGEST_MESSAGE >> 20),
                )),
                _ => None,
            },
        )
    });
    Link::new(sink, texts)
}
