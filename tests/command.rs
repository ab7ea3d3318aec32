//! The command under another name, because Cargo builds only a package's own programs for its tests.

fn main() -> std::process::ExitCode {
    profcodec_cli::main()
}
