//! Any comment can be read, and quoting it silences its commands.

#![no_main]

use loops::trigger::commands_in;

libfuzzer_sys::fuzz_target!(|comment: &str| {
    commands_in(comment);
    let quoted: String = comment
        .split(['\n', '\r'])
        .map(|line| format!("> {line}\n"))
        .collect();
    assert!(commands_in(&quoted).is_empty());
});
