//! The tools of the operator's MCP servers, behind the run's permissions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{bail, ensure};
use rmcp::model::{CallToolResult, Tool, ToolAnnotations};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, watch};

use super::catalog::object;
use crate::config::Selection;
use crate::gateway::status::Status;
use crate::policy::{Verdict, verdict_on_call};
use crate::run::{ApprovalRequest, Decision, Effect, Failure, Host, Job, McpTool};

/// Providers allow 64 characters, and agents put `mcp__loops__` in front.
const LONGEST_NAME: usize = 52;
/// What a person is asked to approve must fit in a comment.
const LONGEST_APPROVAL: usize = 50_000;
/// Waiting stops the run's clock, so an agent cannot be left to ask without end.
const MOST_APPROVALS: usize = 50;

pub struct OperatorTools {
    host: Arc<dyn Host>,
    status: Arc<Status>,
    /// By the name that the agent sees. Servers are started when they are first needed.
    tools: OnceCell<BTreeMap<String, McpTool>>,
    read_outsider: AtomicBool,
    approvals_asked: AtomicUsize,
    pending: watch::Sender<usize>,
}

impl OperatorTools {
    pub async fn start(
        job: &Job,
        host: Arc<dyn Host>,
        status: Arc<Status>,
    ) -> Result<Self, Failure> {
        let has_none = job.occasion.restricted || job.definition.mcp == Selection::None;
        let this = Self {
            host,
            status,
            tools: OnceCell::new_with(has_none.then(BTreeMap::new)),
            read_outsider: job.past.reports_from_outsider.into(),
            approvals_asked: AtomicUsize::default(),
            pending: watch::Sender::default(),
        };
        if matches!(job.definition.mcp, Selection::Only(_)) {
            this.tools().await?;
        }
        Ok(this)
    }

    pub async fn tools(&self) -> Result<&BTreeMap<String, McpTool>, Failure> {
        let list = || async {
            let tools = self.host.mcp_tools().await?.into_iter();
            Ok(tools.map(|tool| (name_for(&tool), tool)).collect())
        };
        self.tools.get_or_try_init(list).await
    }

    pub async fn describe(&self) -> Result<Vec<Tool>, Failure> {
        let tools = self.tools().await?.iter().map(|(name, tool)| {
            let hints = ToolAnnotations::new()
                .read_only(tool.effect == Effect::ReadOnly)
                .destructive(tool.effect == Effect::Destructive);
            let schema = object(self.status.mask.hide_in_json(tool.input_schema.clone()));
            Tool::new(
                name.clone(),
                self.status.mask.hide(&tool.description),
                schema,
            )
            .annotate(hints)
        });
        Ok(tools.collect())
    }

    pub fn note_outsider(&self) {
        self.read_outsider.store(true, Ordering::SeqCst);
    }

    pub fn pending_approvals(&self) -> watch::Receiver<usize> {
        self.pending.subscribe()
    }

    pub async fn call(&self, tool: &McpTool, arguments: Value) -> anyhow::Result<CallToolResult> {
        if let Some(reason) = self.reason_to_ask(tool).await? {
            self.ask(tool, &arguments, &reason).await?;
            // The mode may have become `plan` meanwhile.
            self.reason_to_ask(tool).await?;
        }
        let result = self.host.call_mcp(tool, arguments).await?;
        let mut result: CallToolResult =
            serde_json::from_value(self.status.mask.hide_in_json(result))?;
        // The server may speak an older revision of MCP than the agent does.
        result.result_type = CallToolResult::success(Vec::new()).result_type;
        Ok(result)
    }

    async fn reason_to_ask(&self, tool: &McpTool) -> anyhow::Result<Option<String>> {
        let mode = self.host.permissions().await?;
        match verdict_on_call(mode, tool.effect, self.read_outsider.load(Ordering::SeqCst)) {
            Verdict::Allowed => Ok(None),
            Verdict::NeedsApproval(reason) => Ok(Some(reason)),
            Verdict::Refused => {
                bail!("this run has `permissions: plan`, which allows only tools that read")
            }
        }
    }

    async fn ask(&self, tool: &McpTool, arguments: &Value, reason: &str) -> anyhow::Result<()> {
        let detail = format!("{:#}", self.status.mask.hide_in_json(arguments.clone()));
        ensure!(
            detail.len() <= LONGEST_APPROVAL,
            "this call needs approval, and its arguments are too long to show to a person"
        );
        let asked = self.approvals_asked.fetch_add(1, Ordering::SeqCst);
        ensure!(
            asked < MOST_APPROVALS,
            "this call needs approval, and the run has asked {MOST_APPROVALS} times already"
        );
        let summary = format!(
            "Call `{}` on `{}`. It needs approval because {reason}.",
            tool.name, tool.server
        );
        self.status.tell(&format!(
            "Waiting for approval to call `{}` on `{}`",
            tool.name, tool.server
        ));
        let _pending = Pending::new(&self.pending);
        match self
            .host
            .ask_approval(ApprovalRequest { summary, detail })
            .await?
        {
            Decision::Approved => Ok(()),
            Decision::Denied { why } => bail!("the call was not approved: {why}"),
        }
    }
}

/// Counts one wait for as long as it lives, since a caller can go away in the middle.
struct Pending<'a>(&'a watch::Sender<usize>);

impl<'a> Pending<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// `server__tool`. A name that providers would refuse is mended, and kept apart from others by a hash.
fn name_for(tool: &McpTool) -> String {
    let name = format!("{}__{}", tool.server, tool.name);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.len() <= LONGEST_NAME && name.chars().all(is_plain) {
        return name;
    }
    let hash = hex::encode(&Sha256::digest(&name)[..3]);
    let mended = name.chars().map(|c| if is_plain(c) { c } else { '_' });
    let mended: String = mended.take(LONGEST_NAME - hash.len() - 1).collect();
    format!("{mended}_{hash}")
}
