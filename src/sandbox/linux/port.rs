//! The gateway's port. It is opened inside the sandbox and answered from outside, with no relay between.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;

use rustix::cmsg_space;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, listen, recvmsg, sendmsg,
};
use tokio::net::TcpListener;

use crate::sandbox::{Connections, GATEWAY_URL};

/// Connections wait here while the gateway has its fill of them.
const BACKLOG: i32 = 4096;

/// For the first process, before anything else runs in the sandbox. It keeps no hold on the port.
pub fn hand_over(host: impl AsFd) -> io::Result<()> {
    let listener = std::net::TcpListener::bind(GATEWAY_URL.trim_start_matches("http://"))?;
    listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(
        host,
        &[IoSlice::new(&[0])],
        &mut control,
        SendFlags::empty(),
    )?;
    Ok(())
}

/// For the host, once the first process is ready.
pub fn take_over(first_process: impl AsFd) -> io::Result<TcpListener> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(
        first_process,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    // The kernel drops a descriptor that there is no room for.
    TcpListener::from_std(descriptor.ok_or(rustix::io::Errno::MFILE)?.into())
}

pub async fn lead(mut listener: TcpListener, gateway: Connections) {
    loop {
        let (connection, _) = axum::serve::Listener::accept(&mut listener).await;
        if gateway.send(connection).await.is_err() {
            return;
        }
    }
}
