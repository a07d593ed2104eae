//! The egress proxy. Rules about addresses that are not ours are tested without a connection.

use axum::response::IntoResponse;
use loops::config::Selection;
use loops::gateway::{Door, Reach, is_public};
use loops::settings::Settings;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::harness::*;

fn reach(hosts: &[&str], private_hosts: &[&str]) -> Reach {
    let owned = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    Reach {
        hosts: Selection::Only(owned(hosts)),
        private_hosts: owned(private_hosts),
    }
}

#[test]
fn a_host_must_fit_a_whole_entry() {
    let reach = reach(
        &[
            "Crates.io",
            "*.example.com",
            "db.test:5432",
            "[2001:db8::1]:443",
        ],
        &[],
    );
    let allowed = [
        ("crates.io", 443),
        ("CRATES.IO.", 80),
        ("a.b.example.com", 443),
        ("db.test", 5432),
        ("[2001:db8::1]", 443),
    ];
    for (host, port) in allowed {
        assert!(reach.allows_host(host, port), "{host}:{port}");
    }
    let refused = [
        ("index.crates.io", 443),
        ("crates.io.test", 443),
        ("example.com", 443),
        ("notexample.com", 443),
        ("db.test", 22),
        ("[2001:db8::1]", 80),
    ];
    for (host, port) in refused {
        assert!(!reach.allows_host(host, port), "{host}:{port}");
    }
}

#[test]
fn only_addresses_on_the_internet_at_large_are_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 168.63.129.16 169.254.169.254 172.31.0.1 192.0.0.8 192.168.1.1 198.18.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2001::1 2001:db8::1 2002:7f00:1::1 fd00:ec2::254 fe80::1 ff02::1";
    for address in private.split(' ') {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in
        "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:1.1.1.1 64:ff9b::101:101 2001:4860::1 2606:4700::1"
            .split(' ')
    {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}

#[test]
fn a_private_address_needs_the_operators_word() {
    let reach = reach(&[], &["mirror.test", "10.0.0.9:8080"]);
    let allows =
        |host, port, address: &str| reach.allows_address(host, port, address.parse().unwrap());
    assert!(allows("mirror.test", 443, "10.0.0.1") && allows("any.test", 8080, "10.0.0.9"));
    assert!(!allows("any.test", 443, "10.0.0.1") && !allows("any.test", 22, "10.0.0.9"));
}

async fn site() -> (Server, Settings) {
    let site = Server::start(|_, _| "the page".into_response()).await;
    let mut settings = no_settings();
    settings.sandbox.private_hosts = vec![site.authority().into()];
    (site, settings)
}

async fn send(run: &Run, head: &str) -> TcpStream {
    let mut connection = TcpStream::connect(run.address).await.unwrap();
    connection
        .write_all(format!("{head}\r\n\r\n").as_bytes())
        .await
        .unwrap();
    connection
}

async fn rest_of(mut connection: TcpStream) -> String {
    let mut text = String::new();
    connection.read_to_string(&mut text).await.unwrap();
    text
}

async fn fetch(run: &Run, site: &Server) -> String {
    let head = format!(
        "GET {}a?b=c HTTP/1.1\r\nHost: elsewhere.test\r\nProxy-Authorization: x\r\nConnection: close",
        site.url
    );
    rest_of(send(run, &head).await).await
}

/// The connection, and the status that `CONNECT` got.
async fn tunnel(run: &Run, site: &Server) -> (TcpStream, String) {
    let mut connection = send(run, &format!("CONNECT {} HTTP/1.1", site.authority())).await;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(connection.read_u8().await.unwrap());
    }
    (
        connection,
        String::from_utf8_lossy(&head[9..12]).into_owned(),
    )
}

#[tokio::test]
async fn a_listed_host_is_reached_plainly_and_through_a_tunnel() {
    let (site, settings) = site().await;
    let run = Run::start(
        &format!("run: make\nnetwork: '{}'", site.authority()),
        &settings,
    )
    .await;
    assert!(fetch(&run, &site).await.ends_with("the page"));
    let seen = site.last();
    assert_eq!(
        (seen.path.as_str(), seen.headers["host"].to_str().unwrap()),
        ("/a?b=c", site.authority())
    );
    assert!(!seen.headers.contains_key("proxy-authorization"));

    let (mut connection, status) = tunnel(&run, &site).await;
    assert_eq!(status, "200");
    connection
        .write_all(b"GET / HTTP/1.0\r\n\r\n")
        .await
        .unwrap();
    assert!(rest_of(connection).await.ends_with("the page"));
    assert!(run.gateway.refused_hosts().is_empty());
}

#[tokio::test]
async fn a_refused_host_is_never_connected_to_and_is_reported_once() {
    let (site, listed) = site().await;
    let cases = [
        ("none", false, &listed, "not in this run's `network`"),
        ("all", true, &listed, "not in this run's `network`"),
        ("all", false, &no_settings(), "its address is private"),
    ];
    for (network, restricted, settings, reason) in cases {
        let mut job = job_with(&format!("run: make\nnetwork: {network}"));
        job.occasion.restricted = restricted;
        let run = Run::of(&job, settings).await;
        assert_says(&fetch(&run, &site).await, reason);
        assert_eq!(tunnel(&run, &site).await.1, "403");
        assert_eq!(run.gateway.refused_hosts(), [site.authority()]);
        assert_eq!(run.host.steps().len(), 1);
    }
    assert!(site.seen().is_empty());
}

#[tokio::test]
async fn setup_has_the_network_and_its_tunnels_end_with_it() {
    let (site, settings) = site().await;
    let mut run = Run::start("run: make", &settings).await;
    run.enter(Door::Setup);
    let (connection, status) = tunnel(&run, &site).await;
    assert_eq!(status, "200");

    run.enter(Door::Check);
    assert_eq!(rest_of(connection).await, "");

    assert_eq!(tunnel(&run, &site).await.1, "403");
}
