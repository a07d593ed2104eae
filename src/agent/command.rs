//! A loop's `run:`: any command, another agent's included.

use std::time::Duration;

use parking_lot::Mutex;

use super::{DUMMY_KEY, Emit, Turn, tools};
use crate::run::{Cause, Failure, Step, StepKind, shorten};
use crate::sandbox::{self, Command, GATEWAY_URL, Spec, Tail};

pub async fn turn(
    script: &str,
    spec: &Spec,
    turn: &Turn,
    emit: Emit<'_>,
) -> Result<String, Failure> {
    let mut command = Command::shell(script);
    if let Some(model) = &turn.model {
        let variables = [
            ("ANTHROPIC_BASE_URL", GATEWAY_URL.to_owned()),
            ("ANTHROPIC_API_KEY", DUMMY_KEY.to_owned()),
            ("OPENAI_BASE_URL", format!("{GATEWAY_URL}/v1")),
            ("OPENAI_API_KEY", DUMMY_KEY.to_owned()),
            ("LOOPS_MCP_URL", tools::url()),
            ("LOOPS_MODEL", model.name.clone()),
        ];
        command
            .env
            .extend(variables.map(|(name, value)| (name.into(), value)));
    }
    emit(Step::of(StepKind::Command, script));
    let log = Log {
        unsent: Mutex::default(),
        emit,
    };
    let finished = tokio::select! {
        finished = sandbox::run(spec, command, |_, line| log.unsent.lock().push(line)) => finished?,
        never = log.send_now_and_then() => never,
    };
    if finished.ending.success() {
        return Ok(finished.stdout.trim().to_owned());
    }
    let output = shorten(&finished.output, 2000);
    let reason = format!("the command {}\n{output}", finished.ending);
    Err(Cause::Work.because(reason.trim_end()))
}

/// Turns output into a few steps: the last one when it is dropped, as on a timeout.
struct Log<'a> {
    unsent: Mutex<Tail>,
    emit: Emit<'a>,
}

impl Log<'_> {
    fn send(&self) {
        let text = std::mem::take(&mut *self.unsent.lock()).text();
        if !text.trim().is_empty() {
            (self.emit)(Step::of(StepKind::Output, &text));
        }
    }

    async fn send_now_and_then(&self) -> ! {
        let mut pause = Duration::from_secs(2);
        loop {
            tokio::time::sleep(pause).await;
            self.send();
            pause = (pause * 2).min(Duration::from_secs(30));
        }
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        self.send();
    }
}
