//! The conversation with a model that drafts a loop.

use std::convert::Infallible;
use std::sync::Mutex;

use loops::authoring::{DraftError, Drafted, Task, draft};

use super::{file, now};

const OLD: &str = "timezone: Asia/Tokyo\nloops:\n  old:\n    run: make # keep\n";
const NEW: Task = Task::New {
    wish: "Tidy up on Mondays",
};

/// The result, and each request that the model got.
async fn converse(
    task: Task<'_>,
    answers: &[&str],
) -> (Result<Drafted, DraftError<Infallible>>, Vec<String>) {
    let requests = Mutex::new(Vec::new());
    let model = |_, request| {
        let mut requests = requests.lock().unwrap();
        requests.push(request);
        std::future::ready(Ok(answers[requests.len() - 1].to_owned()))
    };
    let result = draft(&file(OLD), task, now(), model).await;
    (result, requests.into_inner().unwrap())
}

#[tokio::test]
async fn the_parsers_errors_go_back_to_the_model() {
    let wrong = "```yaml\ntidy:\n  shedule: weekly\n  prompt: Tidy.\n```";
    let right = "It runs at nine.\n\n```yaml\nloops:\n  tidy:\n    schedule: weekly\n    prompt: Tidy.\n```\n";
    let (result, requests) = converse(NEW, &[wrong, right]).await;
    let Ok(Drafted::Change { file, name, remark }) = result else {
        panic!("{result:?}")
    };
    assert_eq!((&*name, &*remark), ("tidy", "It runs at nine."));
    assert_eq!(
        file.text(),
        format!("{OLD}\n  tidy:\n    schedule: weekly\n    prompt: Tidy.\n")
    );
    assert!(requests[0].contains("Tidy up on Mondays") && requests[0].contains("Asia/Tokyo"));
    assert!(
        requests[1].contains(wrong) && requests[1].contains("`schedule`"),
        "{}",
        requests[1]
    );
}

#[tokio::test]
async fn a_draft_that_stays_invalid_is_reported() {
    let (result, requests) = converse(NEW, &["tidy: {schedule: biweekly, prompt: x}"; 3]).await;
    let error = result.unwrap_err().to_string();
    assert!(
        error.contains("nothing was changed") && error.contains("biweekly"),
        "{error}"
    );
    assert_eq!(requests.len(), 3);
}

#[tokio::test]
async fn no_schedule_or_event_gets_a_question() {
    for (answer, question) in [
        ("Question: how often?", "how often?"),
        ("```\ntidy: {prompt: x}\n```", "When should it run?"),
    ] {
        let (result, _) = converse(NEW, &[answer]).await;
        assert!(
            matches!(&result, Ok(Drafted::Words(words)) if words.contains(question)),
            "{result:?}"
        );
    }
    let (result, _) = converse(NEW, &["tidy:\n  # Runs only on request\n  prompt: x"]).await;
    assert!(matches!(result, Ok(Drafted::Change { .. })), "{result:?}");
}

#[tokio::test]
async fn an_edit_cannot_touch_another_loop() {
    let task = Task::Edit {
        name: "old",
        wish: "Daily",
    };
    let (result, requests) = converse(
        task,
        &["other: {run: make}", "old: {run: make, schedule: daily}"],
    )
    .await;
    let Ok(Drafted::Change { file, .. }) = result else {
        panic!("{result:?}")
    };
    assert_eq!(file.text(), format!("{OLD}    schedule: daily\n"));
    assert!(requests[1].contains("must keep its name"));
}

#[tokio::test]
async fn a_hopeless_request_costs_nothing() {
    let long = "x".repeat(9_000);
    for task in [
        Task::New { wish: " " },
        Task::New { wish: &long },
        Task::Edit {
            name: "odl",
            wish: "Daily",
        },
    ] {
        let (result, _) = converse(task, &[]).await;
        assert!(matches!(result, Err(DraftError::Request(_))), "{result:?}");
    }
}
