//! What each permission mode lets through, holds for a person, or refuses.

use itertools::Itertools;

use crate::config::Permissions;
use crate::run::Effect;
use crate::wording::quoted;

/// Files that steer Loops, GitHub or an agent, wherever they stand.
const PROTECTED_FILES: &[&str] = &[
    ".loops.yml",
    ".loops.yaml",
    "codeowners",
    ".gitmodules",
    "agents.md",
    "agents.override.md",
    "claude.md",
    "claude.local.md",
    "gemini.md",
    ".mcp.json",
    "opencode.json",
    ".aider.conf.yml",
    ".cursorrules",
    ".windsurfrules",
];

/// Folders of the same kind. A file or a symlink of such a name counts too.
const PROTECTED_FOLDERS: &[&str] = &[
    ".github",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".opencode",
    ".windsurf",
    ".clinerules",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    /// With the reason, which completes "It needs approval because ...".
    NeedsApproval(String),
    /// `plan` mode.
    Refused,
}

/// Letter case is ignored, as it is by the file systems that many people check out to.
pub fn is_protected(path: &str) -> bool {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    PROTECTED_FILES.contains(&name)
        || path
            .split('/')
            .any(|part| PROTECTED_FOLDERS.contains(&part))
}

/// The verdict on a call of one of the operator's MCP tools.
pub fn verdict_on_call(mode: Permissions, effect: Effect, read_outsider: bool) -> Verdict {
    let reason = match (mode, effect) {
        (Permissions::Plan, Effect::Additive | Effect::Destructive) => return Verdict::Refused,
        // Even a read-only tool carries its arguments out, and an outsider may have chosen them.
        _ if read_outsider => "the run has read text by somebody without write access",
        (Permissions::Ask, Effect::Additive | Effect::Destructive) => {
            "the loop has `permissions: ask`"
        }
        (Permissions::Auto, Effect::Destructive) => "the tool may delete or overwrite something",
        _ => return Verdict::Allowed,
    };
    Verdict::NeedsApproval(reason.into())
}

/// The verdict on a proposal that has something to publish.
/// `changed` are the paths of all its pull requests and commits.
pub fn verdict_on_proposal<P: AsRef<str>>(
    mode: Permissions,
    restricted: bool,
    changed: &[P],
) -> Verdict {
    const LISTED: usize = 5;
    let paths = changed.iter().map(AsRef::as_ref);
    let mut protected = paths.filter(|path| is_protected(path)).peekable();
    let reason = match mode {
        Permissions::Plan => return Verdict::Refused,
        Permissions::Ask => "the loop has `permissions: ask`".into(),
        _ if restricted && !changed.is_empty() => {
            "it changes files, and the run was about the work of somebody without write access"
                .into()
        }
        Permissions::Auto if protected.peek().is_some() => {
            let names = protected.take(LISTED).map(quoted);
            format!("it changes a protected path: {}", names.format(", "))
        }
        Permissions::Auto | Permissions::Full => return Verdict::Allowed,
    };
    Verdict::NeedsApproval(reason)
}
