//! How the built-in agent holds its conversation.

use loops::run::StepKind;
use serde_json::json;

use super::trial::{BUILTIN, BUILTIN_RESPONSES, Trial, failure, for_each};
use crate::support::model::{Act, Usage};

for_each!([anthropic = BUILTIN, responses = BUILTIN_RESPONSES, chat = BUILTIN_CHAT]:
    makes_several_calls_of_one_reply_in_order,
    gives_the_model_its_reasoning_back,
    tells_the_model_of_its_mistakes,
    goes_on_after_a_cut_off_or_empty_reply,
    sums_up_when_the_provider_says_too_long,
);

async fn makes_several_calls_of_one_reply_in_order(agent: &str) {
    let reply = vec![
        Act::say("Working."),
        Act::write("a", "grüße\n"),
        Act::shell("rev a"),
    ];
    let trial = Trial::new(&[], [Act::Together(reply)]).await;
    trial.succeed(agent, "").await;
    assert_eq!(trial.titles(StepKind::Message), ["Working.", "Done."]);
    assert!(trial.model_saw("eßürg") && trial.model_saw("Working."));
}

async fn gives_the_model_its_reasoning_back(agent: &str) {
    let reply = vec![Act::Think("sealed-reasoning".into()), Act::shell("true")];
    let trial = Trial::new(&[], [Act::Together(reply)]).await;
    trial.succeed(agent, "").await;
    assert!(trial.model_saw("sealed-reasoning"));
    assert_eq!(trial.titles(StepKind::Message), ["Done."]);
}

async fn tells_the_model_of_its_mistakes(agent: &str) {
    let mistakes = vec![
        Act::raw("shell", r#"{"command": "touch nev"#),
        Act::raw("shell", json!({"cmd": "true"})),
        Act::raw("teleport", ""),
    ];
    let trial = Trial::new(&[], [Act::Together(mistakes)]).await;
    trial.succeed(agent, "").await;
    assert_eq!(trial.titles(StepKind::Error).len(), 3);
    assert!(trial.model_saw("not a whole JSON object"));
    assert!(trial.model_saw("missing field `command`"));
}

async fn goes_on_after_a_cut_off_or_empty_reply(agent: &str) {
    let script = [
        Act::RunOut("First I".into()),
        Act::say(""),
        Act::say("Whole."),
    ];
    let trial = Trial::new(&[], script).await;
    assert_eq!(trial.succeed(agent, "").await.report, "Whole.");
    assert!(trial.model_saw("was cut off") && trial.model_saw("was empty"));
}

async fn sums_up_when_the_provider_says_too_long(agent: &str) {
    let too_long = || Act::error(400, "This model's maximum context length is 8192 tokens");
    let script = [
        Act::shell("rev <<< ylrae"),
        too_long(),
        too_long(),
        Act::say("My notes."),
    ];
    let trial = Trial::new(&[], script).await;
    assert_eq!(trial.succeed(agent, "").await.report, "Done.");
    let requests = trial.model.requests();
    assert!(requests[3].mentions("early") && requests[3].body.get("tools").is_none());
    assert!(trial.model_saw("My notes.") && trial.model_saw("Fix the greeting."));
    assert!(!trial.model_saw("ylrae"));
}

#[tokio::test]
async fn sums_up_before_the_context_is_full() {
    let long = Act::shell(format!(": {}", "filler ".repeat(15_000)));
    let script = [
        Act::Together(vec![long; 2]),
        Act::shell("true"),
        Act::say("My notes."),
    ];
    let trial = Trial::new(&[], script).await;
    trial.model.charge(Usage::new(160_000, 10));
    assert_eq!(trial.succeed(BUILTIN, "").await.report, "Done.");
    assert!(trial.model_saw("My notes.") && !trial.model_saw("filler"));
}

#[tokio::test]
async fn a_task_that_never_fits_fails_with_the_providers_words() {
    let trial = Trial::new(&[], [Act::error(400, "prompt is too long").forever()]).await;
    let proposal = trial.run(BUILTIN, "").await;
    assert!(
        failure(&proposal)
            .reason
            .ends_with("context: prompt is too long")
    );
    assert_eq!(trial.model.requests().len(), 1);
}

#[tokio::test]
async fn each_request_extends_the_last_and_is_marked_for_the_cache() {
    let script = ["one", "two", "three"].map(|word| Act::shell(format!("echo {word}")));
    let trial = Trial::new(&[], script).await;
    trial.succeed(BUILTIN, "").await;
    let requests = trial.model.requests();
    let (before, last) = (&requests[2].body, &requests[3].body);
    assert_eq!(
        (&before["system"], &before["tools"]),
        (&last["system"], &last["tools"])
    );
    assert_eq!(before["messages"][4], last["messages"][4]);
    let messages = last["messages"].as_array().unwrap().iter().enumerate();
    let marked = messages.filter(|(_, it)| it["content"][0].get("cache_control").is_some());
    assert_eq!(marked.map(|(index, _)| index).collect::<Vec<_>>(), [4, 6]);
    assert_eq!(last["system"][0]["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn leaves_out_what_an_older_model_refuses() {
    for (agent, field, refusal) in [
        (
            BUILTIN,
            "thinking",
            "adaptive thinking is not supported on this model",
        ),
        (
            BUILTIN_RESPONSES,
            "include",
            "Encrypted content is not supported with this model.",
        ),
    ] {
        let trial = Trial::new(&[], [Act::error(400, refusal), Act::shell("true")]).await;
        trial.succeed(agent, "").await;
        let requests = trial.model.requests().into_iter();
        let sent: Vec<_> = requests.map(|it| it.body.get(field).is_some()).collect();
        assert_eq!(sent, [true, false, false]);
    }
}

#[tokio::test]
async fn gives_up_on_a_model_that_gets_nowhere() {
    for (act, reason) in [
        (Act::raw("list_files", "{}"), "the same call 25 times"),
        (Act::say(""), "empty or cut off"),
        (Act::Cut, "broke off 4 times"),
    ] {
        let trial = Trial::new(&[], [act.forever()]).await;
        let proposal = trial.run(BUILTIN, "").await;
        let failure = failure(&proposal);
        assert!(failure.reason.contains(reason), "{failure}");
    }
}

#[tokio::test]
async fn waits_longer_for_a_stream_that_says_busy_than_for_one_that_breaks() {
    let trial = Trial::new(&[], vec![Act::Overloaded; 4]).await;
    assert_eq!(trial.succeed(BUILTIN, "budget: 10").await.report, "Done.");
}

#[tokio::test]
async fn does_not_carry_on_from_an_empty_summary() {
    let script = [
        Act::shell("true"),
        Act::error(400, "prompt is too long"),
        Act::say(""),
    ];
    let proposal = Trial::new(&[], script).await.run(BUILTIN, "").await;
    assert!(failure(&proposal).reason.contains("did not sum it up"));
}
