//! Watches the folders that are compiled in, and lays the optimised program out for a small start.

use std::path::Path;
use std::{env, fs};

/// The beginnings of the names of the functions that an idle server has run. From `script/order-functions`.
const START_UP: &str = include_str!("deploy/start-up-functions.txt");

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=templates/loops");

    let variable = |name| env::var(name).unwrap_or_default();
    // mold and gold cannot read the script.
    let has_own_linker = !variable("RUSTC_LINKER").is_empty()
        || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release"
        && variable("CARGO_CFG_TARGET_OS") == "linux"
        && !has_own_linker
    {
        let script = Path::new(&variable("OUT_DIR")).join("start-up.ld");
        fs::write(&script, side_by_side(START_UP))?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}

/// Linux maps code 64 KiB at a time, so functions that lie apart bring many others into memory.
fn side_by_side(names: &str) -> String {
    let sections: String = names
        .lines()
        .map(|name| format!(".text.{name}* .text.unlikely.{name}*\n"))
        .collect();
    format!("SECTIONS {{ .text.start : {{ *({sections}) }} }} INSERT BEFORE .text;")
}
