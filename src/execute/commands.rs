//! Runs a loop's list of commands, one after the other in one sandbox.

use super::site::Site;
use crate::run::{Cause, Failure, Step, StepKind};
use crate::sandbox::{self, Command, Ending, Spec, Tail};
use crate::wording::quoted;

/// Its name is the line that it prints before each command.
const DRIVER: &str = r#"for command; do printf '\n%s\n' "$0"; bash -eo pipefail -c -- "$command" 2>&1 || exit; done"#;

pub struct Ran {
    pub command: String,
    pub ending: Ending,
    /// The end of what it printed.
    pub output: String,
}

impl Ran {
    /// How it ended, with the last lines that it printed.
    pub fn failure(&self, key: &str) -> Failure {
        let reason = format!(
            "the `{key}` command {} {}",
            quoted(&self.command),
            self.ending
        );
        Cause::Work.because(with_last_lines(reason, &self.output))
    }
}

pub fn with_last_lines(sentence: String, output: &str) -> String {
    const LINES: usize = 15;
    let lines: Vec<&str> = output.trim().lines().collect();
    let end = lines[lines.len().saturating_sub(LINES)..].join("\n");
    match end.is_empty() {
        true => sentence,
        false => format!("{sentence}:\n{}", crate::run::shorten(&end, 2000)),
    }
}

/// Stops at the first that fails, which is then the last of the result. Only the sandbox's own ending
/// says that all passed, so nothing that a command prints can make it so.
pub async fn run(site: &Site, spec: &Spec, commands: &[String]) -> Result<Vec<Ran>, Failure> {
    let Some(last) = commands.len().checked_sub(1) else {
        return Ok(Vec::new());
    };
    let marker = format!("loops-{:016x}", rand::random::<u64>());
    let words = ["bash", "-c", DRIVER, &marker]
        .into_iter()
        .chain(commands.iter().map(String::as_str));
    let (mut ran, mut output, mut started) = (Vec::new(), Tail::default(), false);
    let end = |ran: &mut Vec<Ran>, ending: Ending, output: Tail| {
        let output = output.text().trim().to_owned();
        if !ending.success() {
            site.tell(Step::new(
                StepKind::Error,
                &format!("The command {ending}"),
                &output,
            ));
        } else if !output.is_empty() {
            site.tell(Step::of(StepKind::Output, &output));
        }
        ran.push(Ran {
            command: commands[ran.len()].clone(),
            ending,
            output,
        });
    };
    let finished = sandbox::run(spec, Command::new(words), |_, line| {
        if line != marker || started && ran.len() == last {
            site.underway.hear(line);
            return output.push(line);
        }
        if std::mem::replace(&mut started, true) {
            end(&mut ran, Ending::Exited(0), std::mem::take(&mut output));
        }
        site.underway.begin(&commands[ran.len()]);
        site.tell(Step::of(StepKind::Command, &commands[ran.len()]));
    })
    .await?;
    site.underway.end();
    end(&mut ran, finished.ending, output);
    Ok(ran)
}
