//! However a file is laid out, an edit leaves every byte outside its loop alone.

use std::ops::Range;

use loops::authoring::{LoopsFile, gallery};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::{file, snippet};

/// What follows a loop's name. `→` stands for one level of indentation.
const BLOCK_BODIES: &[&str] = &[
    ":\n→run: make",
    ":   # its own remark\n→run: 'a # b'   # why  ",
    ":\n→prompt: |\n→→One: line.\n\n→→# not a comment\n→→  deeper ✓",
    ":\n→prompt: >-\n→→Folded\n→→text\n→# closing remark",
    ":\n→prompt: |+\n→→Kept.\n",
    ":\n→prompt: plain words\n→→on two lines\n→constraints:\n→- Be brief. # really\n→- \"Ünïcode ✓\"",
    ":\n→constraints:\n→→- |\n→→  A block.\n→prompt: \"quoted\n→→twice\"",
    ":\n→prompt: x\n→constraints: Only one. # so far",
    ":\n→prompt: x\n→constraints: [One., \"Two, too.\", ] # flow",
    ":\n→prompt: x\n→constraints: *rules\n→outputs:\n→→comments:",
    ":\n→<<: *base\n→on: [push]",
    ": *base # the same",
    ": { run: make, on: [push] }  # short",
    ": {\n→prompt: x, # first\n→constraints: [],\n→}",
];
const FLOW_BODIES: &[&str] = &[
    ": {run: make}",
    ": { prompt: \"a, b: {c} ✓\", constraints: [One.] }",
    ": *base",
    ": {<<: *base, constraints: Only one.}",
];
const HEADS: &[&str] = &[
    "",
    "# Our loops ✓\n\n",
    "---\n",
    "%YAML 1.2\n---\ntimezone: Europe/Berlin # home\n",
];
const ANCHORS: &str = "x-rules: &rules [Shared.]\nx-base: &base\n→prompt: Tidy up.\n";
const GAPS: &[&str] = &[
    "\n",
    "\n\n",
    "\n\n→# About the next one\n",
    "\n# At the margin\n \n\n",
];
const FLOW_GAPS: &[&str] = &[", ", ",\n→", " , # remark, too\n→", " # remark\n→, "];
const TAILS: &[&str] = &[
    "",
    "\n",
    "\n# The end",
    "\ndefaults:\n→constraints: [Inherited.]\n",
    "\n...\n",
];

#[derive(Clone, Debug)]
struct Sample {
    text: String,
    /// Each loop's name, and where it is written.
    loops: Vec<(String, Range<usize>)>,
    crlf: bool,
}

prop_compose! {
    fn sample()(
        (bom, crlf, flow) in (any::<bool>(), any::<bool>(), prop::bool::weighted(0.25)),
        step in 1..=4usize,
        (head, tail) in (select(HEADS), select(TAILS)),
        parts in prop::collection::vec(any::<(Index, Index, bool)>(), 1..5),
    ) -> Sample {
        let style = |text: &str| text.replace('→', &" ".repeat(step)).replace('\n', if crlf { "\r\n" } else { "\n" });
        let (opening, bodies, gaps) = match flow {
            true => ("loops: { ", FLOW_BODIES, FLOW_GAPS),
            false => ("loops: # all of them\n", BLOCK_BODIES, GAPS),
        };
        let mut text = style(&format!("{}{head}{ANCHORS}{opening}", if bom { "\u{feff}" } else { "" }));
        let mut loops = Vec::new();
        let mut keeps_blank_lines = false;
        for (index, (body, gap, quoted)) in parts.iter().enumerate() {
            if index > 0 {
                text += &style(if keeps_blank_lines { "\n" } else { gaps[gap.index(gaps.len())] });
            }
            let name = format!("Loop-{index}");
            let key = if *quoted { format!("\"{name}\"") } else { name.clone() };
            let body = *body.get(bodies);
            keeps_blank_lines = body.contains("|+");
            let written = match flow {
                true => format!("{key}{body}"),
                false => format!("→{key}{}", body.replace("\n→", "\n→→")),
            };
            let start = text.len();
            text += &style(&written);
            loops.push((name, start..text.len()));
        }
        let closing = if flow { " }" } else if keeps_blank_lines && tail.is_empty() { "\n" } else { "" };
        text += &style(&format!("{closing}{tail}"));
        Sample { text, loops, crlf }
    }
}

/// What `longer` has more than `shorter`, if they differ in one place only.
fn inserted<'a>(shorter: &str, longer: &'a str) -> Option<&'a [u8]> {
    let (shorter, longer) = (shorter.as_bytes(), longer.as_bytes());
    let same = shorter
        .iter()
        .zip(longer)
        .take_while(|(a, b)| a == b)
        .count();
    let extra = longer.len().checked_sub(shorter.len())?;
    (shorter[same..] == longer[same + extra..]).then(|| &longer[same..same + extra])
}

impl Sample {
    fn assert_line_ends(&self, edited: &LoopsFile) {
        let (all, crlf) = (
            edited.text().matches('\n').count(),
            edited.text().matches("\r\n").count(),
        );
        assert_eq!(crlf, if self.crlf { all } else { 0 }, "{:?}", edited.text());
    }

    fn assert_same_outside(&self, place: &Range<usize>, edited: &LoopsFile) {
        let (before, after) = (&self.text[..place.start], &self.text[place.end..]);
        let inside = edited
            .text()
            .strip_prefix(before)
            .and_then(|rest| rest.strip_suffix(after));
        assert!(inside.is_some(), "{:?}", edited.text());
        self.assert_line_ends(edited);
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn adding_only_inserts_and_removing_undoes_it(sample in sample(), template in select(gallery())) {
        let added = file(&sample.text).add(&snippet(template.text)).unwrap();
        assert!(inserted(&sample.text, added.text()).is_some(), "{:?}", added.text());
        sample.assert_line_ends(&added);
        let (got, alone) = (added.find(template.name).unwrap(), file(template.text).loops()[0].clone());
        assert_eq!((&got.prompt, &got.run, &got.precheck, &got.outputs), (&alone.prompt, &alone.run, &alone.precheck, &alone.outputs));
        let undone = added.remove(template.name).unwrap();
        // The blank line above the loop stays if something follows it.
        assert!(matches!(inserted(&sample.text, undone.text()), Some(b"" | b"\n" | b"\r\n")), "{:?}", undone.text());
    }

    #[test]
    fn editing_stays_inside_the_loop(sample in sample(), which: Index, key_by_key: bool) {
        let (name, place) = which.get(&sample.loops);
        let new = snippet(&format!("{name}:\n  schedule: daily\n  prompt: |-\n    New: words.\n\n    # More\n"));
        let old = file(&sample.text);
        let edited = if key_by_key { old.revise(name, &new) } else { old.replace(name, &new) }.unwrap();
        sample.assert_same_outside(place, &edited);
        assert_eq!(edited.find(name).unwrap().prompt.as_deref(), Some("New: words.\n\n# More"));
        assert_eq!(old.revise(name, &old.snippet(name).unwrap()).unwrap().text(), sample.text);
    }

    #[test]
    fn a_constraint_is_added_word_for_word(sample in sample(), which: Index, words in "[a-z#:'\"*&-][ -~é\u{2028}\n]{0,20}[a-z:#\\\\]") {
        let (name, place) = which.get(&sample.loops);
        let old = file(&sample.text);
        let edited = old.remember(&name.to_uppercase(), &words).unwrap();
        sample.assert_same_outside(place, &edited);
        let mut expected = old.find(name).unwrap().clone();
        expected.constraints.push(words);
        assert_eq!(edited.find(name).unwrap(), &expected);
    }

    #[test]
    fn removing_takes_the_loop_and_its_separator(sample in sample(), which: Index) {
        let (name, place) = which.get(&sample.loops);
        let edited = file(&sample.text).remove(name).unwrap();
        assert!(edited.find(name).is_err());
        sample.assert_line_ends(&edited);
        let cut = [&sample.text[..place.start], &sample.text[place.end..]].concat();
        let bare = |text: &str| text.replace(',', "").lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n");
        match sample.text.contains("loops: {") {
            true => assert_eq!(bare(edited.text()).replace([' ', '\n'], ""), bare(&cut).replace([' ', '\n'], "")),
            false => assert!(inserted(edited.text(), &cut).is_some_and(|gone| gone.len() <= 4 && gone.trim_ascii().is_empty()), "{:?}", edited.text()),
        }
    }
}
