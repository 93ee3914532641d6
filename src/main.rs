//! The `reseat` program.

fn main() -> std::process::ExitCode {
    reseat::Descheduler::default().main()
}
