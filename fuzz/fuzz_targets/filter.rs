//! A filter can be tested, and is read back from its text.

#![no_main]

use loops::trigger::{Facts, Filter};

libfuzzer_sys::fuzz_target!(|input: (&str, &str)| {
    let (name, text) = input;
    let Ok(filter) = text.parse::<Filter>() else {
        return;
    };
    let names = Some(vec![name.to_owned()]);
    filter.test(&Facts {
        paths: names.clone(),
        checks: names,
        ..Facts::default()
    });
    assert_eq!(filter.to_string().parse::<Filter>().unwrap(), filter);
});
