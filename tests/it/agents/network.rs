//! Real programs fetch through the gateway's proxy.

use axum::http::{StatusCode, Uri};
use loops::run::{Outcome, Proposal};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::rig::Rig;
use crate::support::host::Bench;

/// Serves the files that a script has made.
struct Registry {
    address: String,
    _files: Rig,
    _server: AbortOnDropHandle<()>,
}

impl Registry {
    async fn start(script: &str) -> Self {
        // Inside a sandbox, 127.0.0.1 is the sandbox itself.
        let listener = TcpListener::bind("127.0.0.2:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let mut files = Rig::new();
        files
            .spec
            .env
            .insert("URL".into(), format!("http://{address}"));
        files.output(script).await;
        let root = files.path("tree");
        let serve = async move |uri: Uri| {
            let path = root.join(&uri.path()[1..]);
            let (path, kind) = match path.is_dir() {
                true => (path.join("index.html"), "text/html"),
                false => (path, "application/octet-stream"),
            };
            let content = std::fs::read(path).map_err(|_| StatusCode::NOT_FOUND);
            content.map(|content| ([("content-type", kind)], content))
        };
        let router = axum::Router::new().fallback(serve);
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self {
            address,
            _files: files,
            _server: AbortOnDropHandle::new(server),
        }
    }

    /// The script knows the registry as `$URL`, and `network` as `HOST`.
    async fn run(&self, script: &str, network: &str) -> Proposal {
        let mut bench = Bench::new(&[]);
        bench.settings.sandbox.private_hosts = vec![self.address.clone()];
        let keys = format!(
            "run: {}\nnetwork: {network}\nenv: {{ URL: 'http://HOST' }}",
            json!(script)
        );
        let keys = keys.replace("HOST", &self.address);
        let proposal = bench.run(bench.job(&keys)).await;
        assert!(
            !matches!(proposal.outcome, Outcome::Failed(_)),
            "{proposal:#?}"
        );
        proposal
    }
}

#[tokio::test]
async fn curl_and_git_reach_the_hosts_in_network_and_no_others() {
    let registry = Registry::start(
        "echo hello > file; git init -q source; cp file source; git -C source add .
         git -C source -c user.name=writer -c user.email=writer@example.com commit -qm Start
         git clone -q --bare source lib.git; git -C lib.git update-server-info",
    )
    .await;
    let run = "curl -sf $URL/file; curl -sf --proxytunnel $URL/file
               git clone -q $URL/lib.git /tmp/lib; cat /tmp/lib/file";
    let allowed = registry.run(run, "HOST").await;
    assert_eq!(allowed.report, "hello\nhello\nhello");

    let run = "curl -s $URL/file; curl -s --noproxy '*' $URL/file || echo no way around";
    let refused = registry.run(run, "none").await;
    assert!(
        refused
            .report
            .ends_with("not in this run's `network`\nno way around")
    );
    assert_eq!(refused.refused_hosts, [registry.address]);
}

#[tokio::test]
async fn npm_installs_globally_into_the_runs_home() {
    let registry = Registry::start(
        r#"mkdir package; echo '{"name": "answer", "version": "1.0.0"}' > package/package.json
        echo 'module.exports = 42' > package/index.js; tar czf answer.tgz package
        version='{"name": "answer", "version": "1.0.0", "dist": {"tarball": "'$URL'/answer.tgz"}}'
        echo '{"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": '$version'}}' > answer"#,
    )
    .await;
    let run = "npm install -g --registry $URL --no-audit --no-update-notifier answer >&2
               node -p 'require(`/home/agent/.local/lib/node_modules/answer`)'";
    assert_eq!(registry.run(run, "HOST").await.report, "42");
}

#[tokio::test]
async fn pip_installs_into_the_runs_home() {
    let registry = Registry::start(
        r#"info=answer-1.0.dist-info wheel=answer-1.0-py3-none-any.whl; mkdir $info answer
        echo 'IS = 42' > answer.py; touch $info/RECORD
        printf 'Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n' > $info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > $info/WHEEL
        python3 -m zipfile -c answer/$wheel answer.py $info
        echo "<!DOCTYPE html><a href='$wheel'>$wheel</a>" > answer/index.html"#,
    )
    .await;
    let run = "pip install -i $URL --disable-pip-version-check answer >&2
               python3 -c 'import answer; print(answer.IS)'";
    assert_eq!(registry.run(run, "HOST").await.report, "42");
}
