//! The `reseat` program.

/// glibc keeps freed pages that lie below a live one, so a burst of pods would raise memory for good.
#[cfg(all(feature = "jemalloc", target_os = "linux"))]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    reseat::Descheduler::default().main()
}
