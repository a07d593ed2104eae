//! Real projects install a dependency in `setup`, and run their tests without a network.

use std::fs;
use std::path::PathBuf;

use axum::http::{StatusCode, Uri};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::*;

/// Serves a folder. Its address is not the sandbox's own loopback, so requests take the proxy.
async fn registry(bench: &mut Bench) -> (PathBuf, String) {
    let folder = bench.folder.path().join("registry");
    fs::create_dir(&folder).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let root = folder.clone();
    let files = move |uri: Uri| {
        std::future::ready(fs::read(root.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(files)).into_future());
    bench.settings.sandbox.private_hosts.push(address.clone());
    (folder, format!("http://{address}"))
}

/// The project's test passes only once the run has put the dependency's answer into `expected`.
async fn assert_tests_pass(bench: &Bench, keys: &str, test: &str, passed: &str) {
    let work = format!("if {test}; then exit 1; fi; printf 42 > expected");
    let proposal = bench
        .run(script(bench, &format!("{keys}\nverify: {test}"), &work))
        .await;
    assert_done(&proposal);
    assert_eq!(paths(bench, &proposal, 0), ["expected"]);
    assert_holds(&proposal.checks[0].detail, passed);
}

#[tokio::test]
async fn rust() {
    let mut bench = Bench::new(&[]);
    let (folder, url) = registry(&mut bench).await;
    shell(
        &folder,
        r#"mkdir -p answer-1.0.0/src an/sw; echo 'pub const IT: u8 = 42;' > answer-1.0.0/src/lib.rs
           printf '[package]\nname = "answer"\nversion = "1.0.0"\n' > answer-1.0.0/Cargo.toml; tar czf answer.crate answer-1.0.0"#,
    );
    let checksum = hex::encode(Sha256::digest(
        fs::read(folder.join("answer.crate")).unwrap(),
    ));
    let entry =
        json!({"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum});
    fs::write(folder.join("an/sw/answer"), entry.to_string()).unwrap();
    fs::write(
        folder.join("config.json"),
        json!({"dl": format!("{url}/{{crate}}.crate")}).to_string(),
    )
    .unwrap();
    bench.commit(&[
        (".gitignore", "target\n"),
        (".cargo/config.toml", &format!("registries.own.index = 'sparse+{url}/'")),
        ("Cargo.toml", "package = {name = 'app', edition = '2021'}\nlib.doctest = false\ndependencies.answer = {version = '1', registry = 'own'}"),
        ("src/lib.rs", r#"#[test] fn it() { assert_eq!(answer::IT.to_string(), include_str!("../expected")); }"#),
        ("expected", "0"),
    ]);
    assert_tests_pass(
        &bench,
        "setup: cargo fetch\ncache: ~/.cargo/registry",
        "cargo test",
        "1 passed",
    )
    .await;
}

#[tokio::test]
async fn node() {
    let mut bench = Bench::new(&[]);
    let (folder, url) = registry(&mut bench).await;
    shell(
        &folder,
        r#"mkdir package; echo 'module.exports = 42' > package/index.js
           echo '{"name": "answer", "version": "1.0.0"}' > package/package.json; tar czf answer.tgz package"#,
    );
    let manifest = json!({"scripts": {"test": "node test.js"}, "dependencies": {"answer": format!("{url}/answer.tgz")}});
    bench.commit(&[
        (".gitignore", "node_modules\n"),
        ("package.json", &manifest.to_string()),
        ("test.js", "assert = require('assert'); assert.equal(require('answer'), require('fs').readFileSync('expected', 'utf8')); console.log('passed')"),
        ("expected", "0"),
    ]);
    let keys = "setup: npm install --no-audit\nenv: {NPM_CONFIG_UPDATE_NOTIFIER: 'false'}";
    assert_tests_pass(&bench, keys, "npm test", "passed").await;
}

#[tokio::test]
async fn python() {
    let mut bench = Bench::new(&[]);
    let (folder, url) = registry(&mut bench).await;
    shell(
        &folder,
        r"info=answer-1.0.dist-info; mkdir $info; echo 'IT = 42' > answer.py; touch $info/RECORD
          printf 'Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n' > $info/METADATA
          printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > $info/WHEEL
          python3 -m zipfile -c answer-1.0-py3-none-any.whl answer.py $info",
    );
    bench.commit(&[
        (".gitignore", "__pycache__\n"),
        ("requirements.txt", &format!("{url}/answer-1.0-py3-none-any.whl")),
        ("test_it.py", "import answer, unittest\nclass It(unittest.TestCase):\n  def test(self): self.assertEqual(str(answer.IT), open('expected').read())\n"),
        ("expected", "0"),
    ]);
    let keys = "setup: [python3 -m venv .venv, .venv/bin/pip install --no-index --disable-pip-version-check -r requirements.txt]";
    assert_tests_pass(&bench, keys, ".venv/bin/python -m unittest", "Ran 1 test").await;
}
