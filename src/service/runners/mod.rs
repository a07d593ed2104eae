//! Connected computers, which run their owners' `runs-on` loops. Both ends of the connection are here.

mod computer;
mod enrolment;
mod link;
mod remote_host;
mod remote_run;
mod server;
mod untrusted;

pub use computer::Computer;
pub use enrolment::RunnerView;
pub use link::{LARGEST_MESSAGE, Link, PATH, Request, ToRunner, ToServer, VERSION, VERSION_HEADER};
pub(super) use server::Newcomers;
