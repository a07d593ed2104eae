//! The tokens counted in a stream do not depend on how it was cut into chunks.

#![no_main]

// The module is private to the gateway, and needs only `settings` of the crate around it.
#[allow(dead_code)]
#[path = "../../src/gateway/model/usage.rs"]
mod usage;

use loops::settings;
use settings::Protocol;
use usage::StreamTally;

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (size, stream) = input;
    for protocol in [Protocol::Anthropic, Protocol::Responses, Protocol::Chat] {
        let mut in_chunks = StreamTally::new(protocol);
        for chunk in stream.chunks(usize::from(size) + 1) {
            in_chunks.feed(chunk);
        }
        assert_eq!(in_chunks.feed(&[]), StreamTally::new(protocol).feed(stream));
    }
});
