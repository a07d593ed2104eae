//! The command line: `loops check`, `loops next`, and `loops run` beside `git clone`.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::figures::{REPEATS, ratio, row, time};

pub fn git(folder: &Path, arguments: &str) -> f64 {
    let identity = [
        "-c",
        "user.name=writer",
        "-c",
        "user.email=writer@example.com",
        "-c",
        "gc.auto=0",
    ];
    time(
        Command::new("git")
            .current_dir(folder)
            .args(identity)
            .args(arguments.split(' ')),
    )
}

/// A packed repository of `files` files of 10 KiB, which compress about as source does.
pub fn repository(folder: &Path, files: usize, loops_yml: &str) {
    let mut random = StdRng::seed_from_u64(1);
    let words = (0..2000)
        .map(|_| format!("{:x}", random.random::<u32>() >> random.random_range(0..20)))
        .collect_vec();
    for number in 0..files {
        let path = folder.join(format!(
            "p{}/m{}/f{number}.txt",
            number / 1000,
            number / 50 % 20
        ));
        let mut text = String::new();
        while text.len() < 10 * 1024 + 200 {
            text += &(0..8)
                .map(|_| &words[random.random_range(0..words.len())])
                .join(" ");
            text.push('\n');
        }
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    std::fs::write(folder.join(".loops.yml"), loops_yml).unwrap();
    for step in [
        "init -q -b main",
        "add -A",
        "commit -qm First",
        "repack -adq",
    ] {
        git(folder, step);
    }
}

pub async fn commands() {
    let scene = crate::quick_scene().await;
    for count in [3, 50] {
        let loops = (0..count).map(|number| {
            format!("  loop-{number}:\n    schedule: every weekday at 9am\n    prompt: Tidy up.\n")
        });
        let file = scene.folder().join("file.yml");
        std::fs::write(
            &file,
            format!("timezone: Europe/Berlin\nloops:\n{}", loops.format("")),
        )
        .unwrap();
        let times = (0..21)
            .map(|_| time(scene.command().arg("check").arg(&file)))
            .collect_vec();
        row(&format!("`loops check`, {count} loops"), &times, "ms");
    }
    let times = (0..21)
        .map(|_| {
            time(
                scene
                    .command()
                    .args(["next", "last Friday of the month at 5pm"]),
            )
        })
        .collect_vec();
    row("`loops next`", &times, "ms");
}

pub async fn runs() {
    for files in [200, 20_000] {
        let scene = crate::quick_scene().await;
        let (work, clone) = (scene.folder().join("work"), scene.folder().join("clone"));
        repository(
            &work,
            files,
            "loops: { one: { run: date +%N >> p0/m0/f0.txt } }",
        );
        // Whoever ran last leaves no writes for the next one to wait for.
        let settled = |command: &mut dyn FnMut() -> f64| {
            rustix::fs::sync();
            command()
        };
        let mut run = || time(scene.command().current_dir(&work).arg("run"));
        let [mut cold, mut warm, mut full, mut shallow] = [const { Vec::new() }; 4];
        for repeat in 0..REPEATS {
            std::fs::remove_dir_all(&scene.settings.data_dir).ok();
            cold.push(settled(&mut run));
            std::fs::write(work.join("p0/m1/f50.txt"), format!("{repeat}")).unwrap();
            git(&work, "commit -qam Next");
            warm.push(settled(&mut run));
            for (times, depth) in [(&mut full, ""), (&mut shallow, " --depth 1")] {
                times.push(settled(&mut || {
                    git(
                        scene.folder(),
                        &format!("clone -q{depth} file://{} clone", work.display()),
                    )
                }));
                std::fs::remove_dir_all(&clone).unwrap();
            }
        }
        row(&format!("`loops run`, {files} files, warm"), &warm, "ms");
        row("`git clone --depth 1`", &shallow, "ms");
        ratio("warm, faster than that", &shallow, &warm);
        row(&format!("`loops run`, {files} files, cold"), &cold, "ms");
        row("`git clone`", &full, "ms");
        ratio("cold, as long as that", &cold, &full);
    }
}
