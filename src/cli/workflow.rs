//! `loops init --action`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::editing::{root, write_whole};
use super::output::out;
use crate::authoring::{WORKFLOW_PATH, Workflow};
use crate::clock::Clock;
use crate::config::Loop;

const PLACEHOLDER: &str = concat!("OWNER/loops@v", env!("CARGO_PKG_VERSION"));

pub fn write(loops: &[Loop], uses: Option<String>, force: bool) -> Result<()> {
    let root = root();
    let path = &root.join(WORKFLOW_PATH);
    let folder = path.parent().unwrap_or(path);
    let fits = |c: char| c.is_ascii_alphanumeric() || "/@._-".contains(c);
    ensure!(
        uses.as_ref()
            .is_none_or(|uses| uses.chars().all(fits) && uses.contains('@')),
        "--uses takes an address such as {PLACEHOLDER}"
    );
    let address = uses.as_deref().unwrap_or(PLACEHOLDER);
    let workflow = Workflow::new(
        loops,
        address,
        &other_workflows(&root, folder),
        Clock::default().now(),
    );

    let text = if path.exists() && !force {
        let old =
            fs::read_to_string(path).with_context(|| format!("cannot read {WORKFLOW_PATH}"))?;
        let text = workflow.refresh(&old).with_context(|| {
            format!("{WORKFLOW_PATH} was not written by Loops, and is left as it is; --force replaces it")
        })?;
        text.replace(PLACEHOLDER, address)
    } else {
        workflow.to_string()
    };
    ensure!(
        uses.is_none() || text.contains(address),
        "{WORKFLOW_PATH} names the Action already; change it there, or write it anew with --force"
    );
    fs::create_dir_all(folder)
        .and_then(|()| write_whole(path, &text))
        .with_context(|| format!("cannot write {WORKFLOW_PATH}"))?;

    out!("Wrote {WORKFLOW_PATH}. Before you commit it:")?;
    if text.contains(PLACEHOLDER) {
        out!(
            "- replace OWNER/loops in it with the repository that you got Loops from, or give --uses"
        )?;
    }
    if loops.iter().any(Loop::uses_model) {
        out!("- add ANTHROPIC_API_KEY or OPENAI_API_KEY to the repository's Actions secrets")?;
    }
    out!("- under Settings, Actions, General, allow GitHub Actions to create pull requests")?;
    Ok(())
}

/// A workflow without a name goes by its path.
fn other_workflows(root: &Path, folder: &Path) -> Vec<String> {
    #[derive(Deserialize)]
    struct Named {
        name: Option<String>,
    }
    let files = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    files
        .filter(|file| {
            file.extension()
                .is_some_and(|kind| kind == "yml" || kind == "yaml")
        })
        .filter(|file| !file.ends_with(WORKFLOW_PATH))
        .filter_map(|file| {
            let named: Named = serde_saphyr::from_str(&fs::read_to_string(&file).ok()?).ok()?;
            let path = file.strip_prefix(root).ok()?;
            Some(
                named
                    .name
                    .unwrap_or_else(|| path.to_string_lossy().replace('\\', "/")),
            )
        })
        .collect()
}
