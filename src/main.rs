//! The `loops` program.

fn main() -> std::process::ExitCode {
    loops::cli::main()
}
