//! Text that is posted fits its limit, and holds no command.

#![no_main]

use loops::publish::text::Inert;
use loops::settings::Settings;
use loops::trigger::commands_in;

libfuzzer_sys::fuzz_target!(|text: &str| {
    const LIMIT: usize = 1000;
    let inert = Inert::new(&Settings::new("unused".into()));
    for posted in [inert.markdown(text, LIMIT), inert.description(text, LIMIT)] {
        assert!(posted.len() <= LIMIT);
        assert!(commands_in(&posted).is_empty());
    }
});
