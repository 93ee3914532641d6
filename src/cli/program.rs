//! The entry point: parses the arguments and starts the command that they name.

use std::{ffi::OsString, path::Path, process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{
    check, cleanup, drain, explain, flags, history, output, pause, plan, policy_tools, recipes,
    run, run_flags, simulate, snapshot, status,
};
use crate::{retry::RateLimiter, strategy::Registry};

const EXAMPLES: &str = "\
Examples:
  reseat plan --demo                      See what it does, with no cluster
  reseat plan --recipe fix-placement      See what a built-in policy would evict
  reseat plan -f policy.yaml              The same for your own
  reseat -f policy.yaml                   Evict once, as a CronJob does
  reseat -f policy.yaml --descheduling-interval 5m

Every flag also reads RESEAT_<FLAG_NAME>, such as RESEAT_DRY_RUN=true. Durations are Go's: 90s, 1h30m.";

/// Evicts badly placed Kubernetes pods, when the scheduler will place them better
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run_flags::RunFlags,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Flags),
    Simulate(simulate::Flags),
    Plan(plan::Flags),
    Explain(explain::Flags),
    History(history::Flags),
    Status(status::Flags),
    Pause(pause::PauseFlags),
    Resume(pause::ResumeFlags),
    Drain(drain::Flags),
    Cleanup(cleanup::Flags),
    Snapshot(snapshot::Flags),
    Recipes(recipes::Flags),
    Validate(policy_tools::Validate),
    Convert(policy_tools::Convert),
    /// Print the JSON Schema of a policy
    Schema,
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(reseat completion bash)")]
    Completion {
        shell: clap_complete::Shell,
    },
    /// Print the version
    Version,
}

/// The whole program, to which another crate can add strategies.
///
/// ```no_run
/// use std::{process::ExitCode, time::Duration};
/// use reseat::{Descheduler, retry::FastThenSlow};
///
/// fn main() -> ExitCode {
///     let minute = Duration::from_secs(60);
///     Descheduler::default().retry_limiter(FastThenSlow::new(minute, 30 * minute, 3)).main()
/// }
/// ```
#[derive(Default)]
#[must_use]
pub struct Descheduler {
    registry: Registry,
    retry: Option<Arc<dyn RateLimiter>>,
}

impl Descheduler {
    /// A program that knows these strategies. The default knows the built-in ones.
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            retry: None,
        }
    }

    /// Decides when a pod whose eviction was refused is tried again, in place of the exponential
    /// back-off of `--retry-base-delay` and `--retry-max-delay`. Its items are pod UIDs.
    pub fn retry_limiter(self, limiter: impl RateLimiter + 'static) -> Self {
        Self {
            retry: Some(Arc::new(limiter)),
            ..self
        }
    }

    /// Runs with the process's arguments. It starts a tokio runtime, so call it outside one.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os())
    }

    /// Like [`main`](Self::main), with these arguments. The first is the program's name.
    pub fn main_with(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
        let is_plugin = arguments.first().is_some_and(|name| {
            Path::new(name)
                .file_stem()
                .is_some_and(|name| name == "kubectl-reseat")
        });
        let command = self.command().bin_name(if is_plugin {
            "kubectl reseat"
        } else {
            "reseat"
        });
        let cli = match flags::with_environment(command)
            .try_get_matches_from(arguments)
            .and_then(|given| Cli::from_arg_matches(&given))
        {
            Ok(cli) => cli,
            Err(error) => {
                let _ = error.print();
                // Not clap's 2, which is what `plan --detailed-exitcode` says for evictions.
                return ExitCode::from(u8::from(error.use_stderr()));
            }
        };
        let Some(command) = cli.command else {
            return run::run(&cli.run, self.registry, self.retry);
        };
        self.dispatch(command).unwrap_or_else(|error| {
            output::complain("error", format_args!("{error:#}"));
            ExitCode::FAILURE
        })
    }

    fn command(&self) -> clap::Command {
        let names = self.registry.names().collect::<Vec<_>>().join(", ");
        let with_names = |flag: clap::Arg| {
            if flag.get_id() != "strategies" {
                return flag;
            }
            let help = flag.get_help().cloned().unwrap_or_default();
            flag.help(format!("{help}. The names: {names}"))
        };
        let prepare =
            |command: clap::Command| command.args_override_self(true).mut_args(with_names);
        prepare(Cli::command()).mut_subcommands(prepare)
    }

    fn dispatch(self, command: Command) -> Result<ExitCode> {
        match command {
            Command::Check(flags) => return check::run(&flags),
            Command::Simulate(flags) => return simulate::run(&flags, &self.registry),
            Command::Plan(flags) => return plan::run(&flags, &self.registry),
            Command::Validate(flags) => return policy_tools::validate(&flags, &self.registry),
            Command::Convert(flags) => policy_tools::convert(&flags, &self.registry)?,
            Command::Explain(flags) => explain::run(&flags, &self.registry)?,
            Command::Drain(flags) => drain::run(&flags)?,
            Command::Cleanup(flags) => cleanup::run(&flags)?,
            Command::History(flags) => history::run(&flags)?,
            Command::Status(flags) => status::run(&flags)?,
            Command::Pause(flags) => pause::pause(&flags)?,
            Command::Resume(flags) => pause::resume(&flags)?,
            Command::Recipes(flags) => recipes::run(&flags)?,
            Command::Snapshot(flags) => snapshot::run(&flags, &self.registry)?,
            Command::Schema => {
                output::print(|out| output::json(out, &crate::policy::json_schema(&self.registry)))?
            }
            Command::Version => {
                output::print(|out| Ok(writeln!(out, "reseat {}", env!("CARGO_PKG_VERSION"))?))?
            }
            Command::Completion { shell } => {
                // The generator panics if it cannot write.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut self.command(), "reseat", &mut script);
                output::print(|out| Ok(out.write_all(&script)?))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
