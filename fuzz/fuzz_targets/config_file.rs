//! A file gives loops that can be stored and scheduled, or errors that can be shown.

#![no_main]

use loops::config::{Loop, Scope, parse_bytes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match parse_bytes(bytes, Scope::Organisation) {
        Ok(loops) => {
            let stored = serde_json::to_string(&loops).unwrap();
            assert_eq!(serde_json::from_str::<Vec<Loop>>(&stored).unwrap(), loops);
            assert!(loops.iter().all(|it| it.timetable().is_ok()));
        }
        Err(errors) => {
            let shown = errors.render(".loops.yml", &String::from_utf8_lossy(bytes), false);
            assert!(!shown.is_empty());
        }
    }
});
