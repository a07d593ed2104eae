//! PostgreSQL for tests.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// The address of a new, empty database on the server at `url`.
pub async fn fresh_database(url: &str) -> String {
    let name = format!("test_{:x}", rand::random::<u64>());
    let mut connection = PgConnection::connect(url).await.unwrap();
    let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
    create.execute(&mut connection).await.unwrap();
    let mut url: url::Url = url.parse().unwrap();
    url.set_path(&name);
    url.into()
}

/// A server of a test's own, for one that needs PostgreSQL in any case, or that crashes it.
pub struct Postgres {
    pub url: String,
    restart: String,
    script: Child,
}

impl Postgres {
    pub fn start() -> Self {
        // The server lasts until `cat` ends, which it also does if the test is killed.
        let wait = r#"echo "$LOOPS_TEST_POSTGRES"; echo "$LOOPS_TEST_POSTGRES_RESTART"; cat"#;
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/script/with-postgres"))
            .args(["sh", "-c", wait])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
        let mut line = || {
            lines
                .next()
                .expect("PostgreSQL did not start: run script/bootstrap")
                .unwrap()
        };
        Self {
            url: line(),
            restart: line(),
            script,
        }
    }

    pub async fn fresh_database(&self) -> String {
        fresh_database(&self.url).await
    }

    /// Ends it without a checkpoint, and starts it again.
    pub async fn crash(&self) {
        let mut restart = tokio::process::Command::new("sh");
        assert!(
            restart
                .args(["-c", &self.restart])
                .status()
                .await
                .unwrap()
                .success()
        );
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // This closes its input first.
        self.script.wait().unwrap();
    }
}
