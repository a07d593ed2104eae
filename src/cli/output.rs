//! Standard output and standard error, either of which may be closed or full.

use std::fmt::Arguments;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

/// `println!` for results. A reader that has had enough, `head` perhaps, is no error; a full disk is.
macro_rules! out {
    ($($words:tt)*) => {
        $crate::cli::output::write(format_args!("{}\n", format_args!($($words)*)))
    };
}

/// `eprintln!` that cannot fail: there is nowhere left to say so.
macro_rules! remark {
    ($($words:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($words)*);
    }};
}

pub(super) use {out, remark};

/// As [`out`], without a line end.
pub fn write(text: Arguments) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match stdout.write_fmt(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Logs what passes `filter` to standard error, as text.
pub fn log(filter: &str) {
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        // It would report a failed write with `eprintln!`, which panics.
        .log_internal_errors(false)
        .init();
}
