//! Writing loops: the gallery, edits that keep the rest of the file, drafts by a model, and previews.

mod ceiling;
mod document;
mod draft;
mod edit;
mod gallery;
mod outline;
mod preview;
mod project;
mod rights;
mod snippet;
mod workflow;

pub use draft::{DRAFT_BUDGET, DraftError, Drafted, Task, draft};
pub use edit::{EditError, LoopsFile};
pub use gallery::{Template, gallery, template};
pub use preview::{Change, LoopPreview, Preview};
pub use project::Project;
pub use snippet::Snippet;
pub use workflow::{WORKFLOW_PATH, Workflow};
