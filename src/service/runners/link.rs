//! What a server and a connected computer say to each other: JSON, over one WebSocket for each run.
//!
//! One connection keeps a run on the node that holds its lease, and its end tells each side to stop.

use std::marker::PhantomData;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::stream::BoxStream;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::run::{ApprovalRequest, GitHubRead, Job, McpTool, Progress, Proposal, Spend};

pub const PATH: &str = "/runner";
/// The messages are this version's own types, so both ends must be the same version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const VERSION_HEADER: &str = "loops-version";
pub const LARGEST_MESSAGE: usize = 16 << 20;

/// An empty message goes out after this much quiet, which also keeps proxies from hanging up.
const BEAT: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const QUEUED_MESSAGES: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToRunner {
    Job(Box<Job>),
    /// End the work, and say what it has cost.
    Cancel,
    Reply {
        id: u64,
        result: Result<Value, String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToServer {
    Progress(Progress),
    Call {
        id: u64,
        request: Request,
    },
    /// The next part of the proposal's pack, in Base64.
    Pack(String),
    Done(Box<Proposal>),
}

/// The methods of `Host` that have an answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    RecordSpend(Spend),
    Permissions,
    ReadGithub(GitHubRead),
    McpTools,
    CallMcp(McpTool, Value),
    AskApproval(ApprovalRequest),
}

/// One end of a connection. Dropping it hangs up.
pub struct Link<Out, In> {
    pub outgoing: mpsc::Sender<Out>,
    incoming: BoxStream<'static, Result<String>>,
    heard: Instant,
    _writer: AbortOnDropHandle<Result<()>>,
    _reads: PhantomData<fn() -> In>,
}

impl<Out: Serialize + Send + 'static, In: DeserializeOwned> Link<Out, In> {
    /// `incoming` ends when the connection does, and has an error only for a message that is too large.
    pub fn new(
        sink: impl Sink<String, Error = anyhow::Error> + Send + 'static,
        incoming: impl Stream<Item = Result<String>> + Send + 'static,
    ) -> Self {
        let (outgoing, mut queue) = mpsc::channel::<Out>(QUEUED_MESSAGES);
        let write = async move {
            let mut sink = pin!(sink);
            loop {
                let text = match timeout(BEAT, queue.recv()).await {
                    Ok(Some(message)) => serde_json::to_string(&message)?,
                    Ok(None) => return Ok(()),
                    Err(_) => String::new(),
                };
                sink.send(text).await?;
            }
        };
        Self {
            outgoing,
            incoming: incoming.boxed(),
            heard: Instant::now(),
            _writer: AbortOnDropHandle::new(tokio::spawn(write)),
            _reads: PhantomData,
        }
    }

    /// `None` once the other end is gone. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<In>> {
        while let Ok(Some(text)) =
            timeout_at(self.heard + LONGEST_SILENCE, self.incoming.next()).await
        {
            self.heard = Instant::now();
            let text = text?;
            if !text.is_empty() {
                return serde_json::from_str(&text).context("a message cannot be read");
            }
        }
        Ok(None)
    }
}
