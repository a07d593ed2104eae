//! What publishing asks of a proposal's objects.

use std::io::Write;
use std::process::Stdio;

use loops::workspace::{Objects, Repository};

use super::*;
use crate::support::host::{git, git_command};

struct Proposed {
    objects: Objects,
    base: String,
    tree: String,
}

async fn propose(bench: &Bench, change: &str) -> Proposed {
    let proposal = bench.run(script(bench, "", change)).await;
    let objects = Repository::local(&bench.repository)
        .unwrap()
        .objects(&proposal.pack)
        .unwrap();
    Proposed {
        objects,
        base: proposal.base.unwrap(),
        tree: proposal.changes[0].tree.clone(),
    }
}

fn git_with_input(bench: &Bench, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = git_command(&bench.repository);
    let mut child = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "git {arguments:?} on {}",
        String::from_utf8_lossy(input)
    );
    output.stdout
}

#[tokio::test]
async fn git_applies_the_patch_and_gets_the_tree() {
    let files = [
        ("text", "1\n2\n"),
        ("old", "moved\n"),
        ("gone", "x\n"),
        ("file", "f\n"),
        (".gitattributes", "text -diff\n"),
    ];
    let bench = Bench::new(&files);
    let change = r"printf '1\n3' > text; mv old 'né w'; rm gone file; mkdir file; printf '\0\1' > file/binary; ln -s text link; touch empty; chmod +x text";
    let Proposed {
        objects,
        base,
        tree,
    } = propose(&bench, change).await;
    let patch = objects.patch(&base, &tree).unwrap();
    assert_holds(&String::from_utf8_lossy(&patch), "-2\n+3\n");
    git_with_input(&bench, &["apply", "--cached"], &patch);
    assert_eq!(bench.git(&["write-tree"]), tree);
}

#[tokio::test]
async fn the_same_change_is_known_again_on_a_newer_base() {
    let bench = Bench::new(&[("list", "a\nb\nc\nd\n")]);
    let id = |it: &Proposed| it.objects.patch_id(&it.base, &it.tree).unwrap();
    let first = propose(&bench, "sed -i s/d/D/ list").await;
    let newer = bench.commit(&[("list", "top\na\nB\nc\nd\n"), ("other", "1\n")]);
    let second = propose(&bench, "sed -i s/d/D/ list").await;
    assert_eq!(id(&first), id(&second));
    assert_ne!(id(&first), id(&propose(&bench, "sed -i s/d/E/ list").await));

    let onto = |commit: &str| {
        first
            .objects
            .apply_onto(&first.base, &first.tree, commit)
            .unwrap()
    };
    assert_eq!(onto(&newer), Some(second.tree));
    assert_eq!(onto(&bench.commit(&[("list", "a\nb\nc\nX\n")])), None);
}

#[tokio::test]
async fn a_local_branch_is_refreshed_until_a_person_uses_it() {
    let bench = Bench::new(&[("a", "0\n")]);
    shell(
        &bench.repository,
        "echo dirty > a; touch staged; git add staged",
    );
    let status = bench.git(&["status", "-sb"]);
    let write = async |text: &str| {
        let Proposed {
            objects,
            base,
            tree,
        } = propose(&bench, &format!("mkdir d; echo {text} > d/b")).await;
        let branch = objects
            .write_branch("loops/tidy/update", &base, &tree, "Tidy")
            .unwrap();
        assert_eq!(bench.git(&["show", &format!("{}:d/b", branch.name)]), text);
        (branch.name, branch.unchanged)
    };
    assert_eq!(write("1").await, ("loops/tidy/update".into(), false));
    assert_eq!(write("1").await, ("loops/tidy/update".into(), true));
    assert_eq!(write("2").await, ("loops/tidy/update".into(), false));

    bench.git(&["worktree", "add", "-q", "../review", "loops/tidy/update"]);
    assert_eq!(write("3").await, ("loops/tidy/update-2".into(), false));
    git(
        &bench.folder.path().join("review"),
        &["commit", "-q", "--amend", "-m", "Mine"],
    );
    bench.git(&["worktree", "remove", "../review"]);
    assert_eq!(write("4").await, ("loops/tidy/update-2".into(), false));
    assert_eq!(
        bench.git(&["log", "-1", "--format=%s", "loops/tidy/update"]),
        "Mine"
    );
    assert_eq!(bench.git(&["status", "-sb"]), status);
    bench.git(&["fsck", "--strict"]);
}

#[test]
fn a_pack_that_is_broken_or_unpacks_too_far_is_refused() {
    let bench = Bench::new(&[]);
    let repository = Repository::local(&bench.repository).unwrap();
    let refusal = |pack: &[u8]| format!("{:#}", repository.objects(pack).err().unwrap());
    assert_holds(&refusal(b"PACK\0\0\0\x02\0\0\0\x01"), "cut short");
    assert_holds(&refusal(&vec![0; 33 << 20]), "larger than 32.0 MiB");

    // A delta that says that its result has 32 GiB.
    let mut delta = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    delta
        .write_all(&[1, 0x80, 0x80, 0x80, 0x80, 0x80, 1])
        .unwrap();
    let pack = [
        &b"PACK\0\0\0\x02\0\0\0\x01\x77"[..],
        &[0; 20],
        &delta.finish().unwrap(),
    ]
    .concat();
    assert_holds(&refusal(&pack), "unpack to more than");
}

#[test]
fn a_tree_that_git_would_not_make_is_refused() {
    let bench = Bench::new(&[]);
    let base = bench.git(&["rev-parse", "HEAD"]);
    let store = |kind: &str, content: &[u8]| {
        let id = git_with_input(
            &bench,
            &["hash-object", "-w", "--literally", "--stdin", "-t", kind],
            content,
        );
        String::from_utf8(id).unwrap().trim().to_owned()
    };
    let tree = |entries: &[(&str, &str)]| {
        let entry = |(name, id): &(&str, &str)| {
            [name.as_bytes(), b"\0", &hex::decode(id).unwrap()].concat()
        };
        store("tree", &entries.iter().flat_map(entry).collect::<Vec<u8>>())
    };
    let (shown, hidden) = (store("blob", b"shown"), store("blob", b"hidden"));
    let folder = tree(&[("100644 config", &shown)]);
    let bomb = (0..30).fold(folder.clone(), |inner, _| {
        tree(&[("40000 a", &inner), ("40000 b", &inner)])
    });
    let cases = [
        (
            tree(&[("100644 a", &hidden), ("100644 a", &shown)]),
            "duplicate",
        ),
        (tree(&[("40000 .Git", &folder)]), "does not allow"),
        (tree(&[("40000 ..", &folder)]), "does not allow"),
        (
            tree(&[("100644 a", &shown), ("40000 empty", &tree(&[]))]),
            "malformed",
        ),
        (bomb, "files and folders differ"),
    ];
    let objects = Repository::local(&bench.repository)
        .unwrap()
        .objects(&[])
        .unwrap();
    for (tree, words) in cases {
        assert_holds(
            &objects.changes(&base, &tree).unwrap_err().to_string(),
            words,
        );
    }
}
