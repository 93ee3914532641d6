//! The flags that several commands share, and how every flag reads the environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgAction, Args, Command, ValueEnum};

use super::recipes;
use crate::{
    client::Client,
    cluster::Prices,
    placement::Scheduler,
    policy::{self, Diagnostic, Recipe, Source},
    strategy::{Gate, Registry},
};

/// Lets every flag read `RESEAT_<FLAG_NAME>`, and every switch take `=true` or `=false` as Go's do.
pub(super) fn with_environment(command: Command) -> Command {
    let command = command.mut_args(|mut flag| {
        if matches!(flag.get_action(), ArgAction::SetTrue) {
            flag = flag
                .action(ArgAction::Set)
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
                .default_value("false");
            flag = flag
                .value_parser(clap::builder::BoolishValueParser::new())
                .value_name("BOOL")
                .hide_default_value(true)
                .hide_possible_values(true);
        }
        let names = flag
            .get_long()
            .into_iter()
            .chain(flag.get_all_aliases().unwrap_or_default());
        let mut variables =
            names.map(|name| format!("RESEAT_{}", name.to_uppercase().replace('-', "_")));
        // The kubelet sets RESEAT_X_PORT=tcp://... for a Service named reseat-x.
        let is_set = |name: &String| {
            std::env::var_os(name).is_some_and(|value| {
                !value.is_empty() && !value.to_string_lossy().starts_with("tcp://")
            })
        };
        match variables.find(is_set) {
            Some(variable) => flag.clone().env(variable).hide_env(true),
            None => flag.clone(),
        }
    });
    command.mut_subcommands(with_environment)
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Connection {
    /// The kubeconfig file [default: KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(
        long,
        visible_alias = "client-connection-kubeconfig",
        value_name = "FILE"
    )]
    pub kubeconfig: Option<String>,
    /// The kubeconfig context
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    /// Upstream reads `--kubeconfig=` as none.
    pub fn file(&self) -> Option<&Path> {
        self.kubeconfig
            .as_deref()
            .filter(|path| !path.is_empty())
            .map(Path::new)
    }

    pub async fn connect(&self) -> Result<Client> {
        Ok(Client::connect(self.file(), self.context.as_deref()).await?)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Switch {
    #[value(alias = "true")]
    On,
    #[value(alias = "false")]
    Off,
}

/// A policy, from a file or by name.
#[derive(Args)]
pub(super) struct PolicyChoice {
    /// The policy: bare, in a ConfigMap or in Helm values
    #[arg(short = 'f', long, value_name = "FILE")]
    pub policy_config_file: Option<PathBuf>,
    /// A built-in policy, in place of a file. `reseat recipes` lists them
    #[arg(long, value_name = "NAME", value_parser = recipes::parser(), hide_possible_values = true, conflicts_with = "policy_config_file")]
    pub recipe: Vec<Recipe>,
}

impl PolicyChoice {
    pub fn given(&self) -> Result<Option<Source>> {
        match self.recipe[..] {
            [] => Ok(self.policy_config_file.clone().map(Source::File)),
            [recipe] => Ok(Some(Source::Recipe(recipe))),
            [first, second, ..] => bail!(
                "--recipe takes one recipe, and got {} and {}; to run both, print them with \
                 `reseat recipes NAME` and put their profiles in one file",
                first.name,
                second.name
            ),
        }
    }

    pub fn required(&self) -> Result<Source> {
        self.given()?.context(
            "--policy-config-file is required (-f for short), or a --recipe from `reseat recipes`; \
             to look around first, try `reseat plan --demo`",
        )
    }
}

/// What decides which pods go.
#[derive(Args)]
#[command(next_help_heading = "Policy")]
pub(super) struct Deciding {
    #[command(flatten)]
    pub policy: PolicyChoice,
    /// Narrow what the policy enables, with a list of *, Name and -Name
    #[arg(
        long,
        visible_alias = "controllers",
        value_name = "LIST",
        allow_hyphen_values = true,
        default_value = "*"
    )]
    pub strategies: Vec<String>,
    /// Evict only when the scheduler is likely to place the pod better
    #[arg(long, value_name = "SWITCH", default_value = "on")]
    pub prediction: Switch,
    /// The cluster's KubeSchedulerConfiguration, if it is not the default one
    #[arg(long, value_name = "FILE")]
    pub scheduler_config: Option<PathBuf>,

    #[command(flatten)]
    pub prices: PricesFlag,
    /// A list of Name=true and Name=false. The one gate is EvictionsInBackground, for KubeVirt
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = feature_gate)]
    feature_gates: Vec<(String, bool)>,
    /// Where back-offs, cooldowns and the history are kept between runs
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = qualified_name)]
    pub state_configmap: Option<(String, String)>,
}

impl Deciding {
    pub fn gate(&self, registry: &Registry) -> Result<Gate> {
        Gate::parse(&self.strategies.join(","), registry)
            .map_err(|error| anyhow!("--strategies: {error}"))
    }

    pub fn migrations(&self) -> bool {
        let gate = |wanted: &str| {
            self.feature_gates
                .iter()
                .rfind(|(name, _)| name == wanted)
                .map(|(_, on)| *on)
        };
        gate("EvictionsInBackground")
            .or(gate("AllAlpha"))
            .unwrap_or(false)
    }

    pub fn scheduler(&self, warn: impl Fn(&Path, &Diagnostic)) -> Result<Scheduler> {
        read_scheduler(self.scheduler_config.as_deref(), warn)
    }
}

#[derive(Args)]
pub(super) struct PricesFlag {
    /// What nodes cost: a YAML or JSON list of {selector, hourly}, of which the first match counts
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
}

impl PricesFlag {
    pub fn read(&self, warn: impl Fn(&Path, &Diagnostic)) -> Result<Prices> {
        read_file(self.prices.as_deref(), policy::prices::read, warn)
    }
}

/// Reads `--scheduler-config`. With no file, the scheduler is the default one.
pub(super) fn read_scheduler(
    path: Option<&Path>,
    warn: impl Fn(&Path, &Diagnostic),
) -> Result<Scheduler> {
    read_file(path, policy::scheduler::read, warn)
}

fn read_file<T: Default>(
    path: Option<&Path>,
    parse: fn(&str) -> (Option<T>, Vec<Diagnostic>),
    warn: impl Fn(&Path, &Diagnostic),
) -> Result<T> {
    let Some(path) = path else {
        return Ok(T::default());
    };
    let text = policy::read_text(path).map_err(|error| anyhow!(error))?;
    let (contents, diagnostics) = parse(&text);
    let placed = || {
        let lines = diagnostics
            .iter()
            .map(|diagnostic| format!("{}:{diagnostic}", path.display()));
        Vec::from_iter(lines).join("; ")
    };
    let contents = contents.with_context(placed)?;
    for diagnostic in &diagnostics {
        warn(path, diagnostic);
    }
    Ok(contents)
}

fn feature_gate(entry: &str) -> Result<(String, bool), String> {
    const GATES: [&str; 3] = ["EvictionsInBackground", "AllAlpha", "AllBeta"];
    const SYNTAX: &str = "expected Name=true or Name=false";
    // Upstream accepts `--feature-gates=`. The empty name matches no gate.
    if entry.trim().is_empty() {
        return Ok((String::new(), false));
    }
    let (name, value) = entry.split_once('=').ok_or(SYNTAX)?;
    let name = name.trim();
    let enabled = value.trim().to_lowercase().parse().map_err(|_| SYNTAX)?;
    if !GATES.contains(&name) {
        let hint = crate::text::did_you_mean(name, GATES);
        return Err(format!("unknown feature gate{hint}"));
    }
    Ok((name.into(), enabled))
}

pub(super) fn qualified_name(text: &str) -> Result<(String, String), String> {
    let is_name = |name: &str| {
        (1..=253).contains(&name.len())
            && name
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
    };
    let names = text
        .split_once('/')
        .filter(|(namespace, name)| is_name(namespace) && is_name(name));
    names
        .map(|(namespace, name)| (namespace.into(), name.into()))
        .ok_or("expected NAMESPACE/NAME".into())
}
