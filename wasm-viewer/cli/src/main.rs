//! The `profcodec` command.

fn main() -> std::process::ExitCode {
    profcodec_cli::main()
}
