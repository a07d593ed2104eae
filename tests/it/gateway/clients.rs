//! Real programs in the real sandbox, with no proxy settings of their own, reach a listed host over HTTPS.

use std::process::Stdio;

use loops::run::Outcome;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::host::Bench;

/// Makes a certificate and a git repository, and serves them beside the index pages of three registries.
/// Its address is not the sandbox's own loopback, so requests take the proxy.
/// Through a proxy, npm checks the certificate of a bare address against `localhost`.
const SITE: &str = r#"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out site.pem \
  -subj /CN=site -addext subjectAltName=IP:127.0.0.2,DNS:localhost 2> /dev/null
git clone -q --bare repository widgets.git && git -C widgets.git update-server-info
exec node -e '
const fs = require("fs");
const pages = {
  "/page": "the page",
  "/npm/answer": JSON.stringify({name: "answer", "dist-tags": {latest: "4.2.0"}, versions: {"4.2.0": {name: "answer", version: "4.2.0"}}}),
  "/pip/answer/": "<a href=answer-4.2.0-py3-none-any.whl>answer</a>",
  "/cargo/config.json": JSON.stringify({dl: "unused"}),
  "/cargo/an/sw/answer": JSON.stringify({name: "answer", vers: "4.2.0", deps: [], features: {}, cksum: "0".repeat(64)}),
};
const tls = {key: fs.readFileSync("key.pem"), cert: fs.readFileSync("site.pem")};
const server = require("https").createServer(tls, (request, response) => {
  const path = request.url.split("?")[0];
  const page = pages[path] ?? (fs.existsSync("." + path) && fs.readFileSync("." + path));
  response.writeHead(page ? 200 : 404, {"content-type": "text/html"}).end(page || "");
});
server.listen(0, "127.0.0.2", () => console.log("127.0.0.2:" + server.address().port));'
"#;

const CLIENTS: &str = r#"
ca=$PWD/site.pem; cd
curl -sS --cacert $ca $SITE/page; echo
GIT_SSL_CAINFO=$ca git clone -q $SITE/widgets.git; cat widgets/README.md
npm view answer version --registry $SITE/npm --cafile $ca --no-update-notifier --fetch-retries 0
python3 -m pip index versions answer -i $SITE/pip --cert $ca --disable-pip-version-check | sed -n 1p
cargo new -q app; cd app; echo 'answer = {version = "4", registry = "own"}' >> Cargo.toml
CARGO_HTTP_CAINFO=$ca CARGO_REGISTRIES_OWN_INDEX=sparse+$SITE/cargo/ cargo generate-lockfile -q; grep -o '4.2.0' Cargo.lock
"#;

#[tokio::test]
async fn curl_git_npm_pip_and_cargo_work_through_a_tunnel() {
    let mut bench = Bench::new(&[("README.md", "the repository\n"), ("clients.sh", CLIENTS)]);
    let mut site = Command::new("bash");
    site.args(["-ec", SITE]).current_dir(bench.folder.path());
    let mut site = site
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(site.stdout.take().unwrap()).lines();
    let address = lines
        .next_line()
        .await
        .unwrap()
        .expect("the site's address");
    let certificate = std::fs::read_to_string(bench.folder.path().join("site.pem")).unwrap();
    bench.commit(&[("site.pem", &certificate)]);
    bench.settings.sandbox.private_hosts = vec![address.clone()];
    let keys = format!("run: source clients.sh\nenv: {{SITE: 'https://{address}'}}");

    let proposal = bench
        .run(bench.job(&format!("{keys}\nnetwork: '{address}'")))
        .await;
    assert_eq!(proposal.outcome, Outcome::NothingToDo);
    assert_eq!(
        proposal.report.trim(),
        "the page\nthe repository\n4.2.0\nanswer (4.2.0)\n4.2.0"
    );

    let proposal = bench.run(bench.job(&keys)).await;
    assert!(
        matches!(proposal.outcome, Outcome::Failed(_)),
        "{proposal:?}"
    );
    assert_eq!(proposal.refused_hosts, [address]);
}
