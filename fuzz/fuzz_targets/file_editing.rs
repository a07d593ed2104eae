//! An edit is either refused, or changes the one loop that it names.

#![no_main]

use loops::authoring::{LoopsFile, Snippet};
use loops::config::Scope;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(file) = LoopsFile::new(text.to_owned(), Scope::Organisation) else {
        return;
    };
    let snippet = Snippet::parse("added-loop:\n  run: make\n").unwrap();
    if let Ok(added) = file.add(&snippet) {
        let others: Vec<_> = added
            .loops()
            .iter()
            .filter(|it| it.name != "added-loop")
            .cloned()
            .collect();
        assert_eq!(others, file.loops());
    }
    let Some((first, rest)) = file.loops().split_first() else {
        return;
    };
    if let Ok(removed) = file.remove(&first.name) {
        assert_eq!(removed.loops(), rest);
    }
    let sentence = text.lines().last().unwrap_or_default().trim();
    if let Ok(edited) = file.remember(&first.name, sentence) {
        let constraints = &edited.find(&first.name).unwrap().constraints;
        assert!(constraints.iter().any(|kept| kept.trim() == sentence));
        assert!(rest.iter().all(|it| edited.loops().contains(it)));
    }
});
