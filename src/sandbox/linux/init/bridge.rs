//! Leads a loopback port to the gateway's socket, for programs that only speak TCP.

use std::io;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UnixStream};

use crate::sandbox::GATEWAY_URL;
use crate::sandbox::system::SOCKET;

pub async fn open() -> io::Result<()> {
    let listener = TcpListener::bind(GATEWAY_URL.trim_start_matches("http://")).await?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((inside, _)) => drop(tokio::spawn(relay(inside))),
                // Out of file descriptors, until some connection ends.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    });
    Ok(())
}

async fn relay(mut inside: TcpStream) -> io::Result<()> {
    inside.set_nodelay(true)?;
    let mut gateway = loop {
        match UnixStream::connect(SOCKET).await {
            // Unlike TCP, a unix socket refuses rather than waits when its backlog is full.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            connection => break connection?,
        }
    };
    tokio::io::copy_bidirectional_with_sizes(&mut inside, &mut gateway, 256 << 10, 64 << 10)
        .await?;
    Ok(())
}
