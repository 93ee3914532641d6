//! The flags of bare `reseat`: upstream's, and ours.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::flags::{Connection, Deciding};
use crate::{daemon::Timing, telemetry::logs::Format, text::duration::parse as duration};

#[derive(Args)]
pub(super) struct RunFlags {
    #[command(flatten)]
    pub deciding: Deciding,
    /// Log what would be evicted, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub cadence: Cadence,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub requests: Requests,
    #[command(flatten)]
    pub election: Election,
    #[command(flatten)]
    pub serving: Serving,
    #[command(flatten)]
    pub logging: Logging,
    #[command(flatten)]
    pub inert: Inert,
}

#[derive(Args)]
#[command(next_help_heading = "Timing")]
pub(super) struct Cadence {
    /// The time between cycles. With 0, run one cycle and exit
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "0")]
    pub descheduling_interval: Duration,
    /// Let a change that matters, such as a new or cordoned node, start an extra cycle this long after the last one at the soonest. With 0, none does
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "0")]
    pub min_interval: Duration,
    /// Whether the interval counts from a cycle's start or from its end
    #[arg(long, value_name = "MODE", default_value = "non-sliding")]
    pub timing: Timing,
    /// Draw each wait from 1 to 1+F intervals
    #[arg(long, value_name = "F", value_parser = not_negative, default_value = "0", allow_negative_numbers = true)]
    pub jitter_factor: f64,
    /// End a cycle that runs longer than this. 0 is no limit
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "0")]
    pub cycle_timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Requests")]
pub(super) struct Requests {
    /// Lists and evictions a second; negative for no limit [default: 5 evictions]
    #[arg(long, visible_alias = "kube-api-qps", value_name = "RATE", value_parser = finite, allow_negative_numbers = true)]
    pub client_connection_qps: Option<f64>,
    /// How many of those may go at once [default: 10]
    #[arg(long, visible_alias = "kube-api-burst", value_name = "N")]
    pub client_connection_burst: Option<u32>,
    /// Events a second; negative for no limit [default: 50, or twice --client-connection-qps if that is more]
    #[arg(long, value_name = "RATE", value_parser = finite, allow_negative_numbers = true)]
    pub event_qps: Option<f64>,
    /// How many events may go at once
    #[arg(long, value_name = "N", default_value = "100")]
    pub event_burst: u32,
    /// The prefix of the field managers: NAME-evictor, NAME-events, NAME-lease and NAME-state
    #[arg(long, value_name = "NAME", default_value = "reseat")]
    pub field_manager: String,
    /// The wait after a pod's first refused eviction. It doubles each time [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub retry_base_delay: Option<Duration>,
    /// The longest such wait [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub retry_max_delay: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
pub(super) struct Election {
    /// Act only while holding a Lease. It needs an interval, and a dry run holds no election
    #[arg(long)]
    pub leader_elect: bool,
    /// How long others wait for a leader that has stopped renewing
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "137s")]
    pub leader_elect_lease_duration: Duration,
    /// How long the leader acts without a renewal
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "107s")]
    pub leader_elect_renew_deadline: Duration,
    /// The time between tries
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "26s")]
    pub leader_elect_retry_period: Duration,
    /// The kind of lock
    #[arg(long, value_name = "KIND", value_parser = ["leases"], default_value = "leases")]
    leader_elect_resource_lock: String,
    /// The name of the Lease
    #[arg(long, value_name = "NAME", default_value = "descheduler")]
    pub leader_elect_resource_name: String,
    /// The namespace of the Lease
    #[arg(long, value_name = "NAME", default_value = "kube-system")]
    pub leader_elect_resource_namespace: String,
}

#[derive(Args)]
#[command(next_help_heading = "Metrics and health")]
pub(super) struct Serving {
    /// The address of the HTTPS endpoint
    #[arg(long, value_name = "IP", value_parser = ip, default_value = "0.0.0.0")]
    pub bind_address: IpAddr,
    /// Its port, for /metrics, /healthz and /readyz. 0 turns it off
    #[arg(long, value_name = "PORT", default_value = "10258")]
    pub secure_port: u16,
    /// Its certificate, which is read again when it changes [default: self-signed]
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    pub tls_cert_file: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_private_key_file: Option<PathBuf>,
    /// The oldest TLS version to accept. Those before 1.2 never are
    #[arg(long, value_name = "VERSION", value_parser = ["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"], default_value = "VersionTLS12")]
    pub tls_min_version: String,
    /// Serve the same over plain HTTP, at an address such as :8080
    #[arg(long, value_name = "HOST:PORT", value_parser = socket)]
    pub metrics_bind_address: Option<SocketAddr>,
    /// Send the metrics to this Pushgateway after each cycle
    #[arg(long, value_name = "URL")]
    pub metrics_push_url: Option<String>,
    /// Do not serve /metrics
    #[arg(long)]
    pub disable_metrics: bool,
    /// Run `reseat check` after each cycle, and export its counts
    #[arg(long)]
    pub check_metrics: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Logs and traces")]
pub(super) struct Logging {
    /// From 1, log why a strategy picks no pod; from 4, each pod that is kept; from 6, each request
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value = "0")]
    pub verbosity: u32,
    /// The format of the log, on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub logging_format: Format,
    /// Send traces to this OTLP collector, over gRPC
    #[arg(long, value_name = "HOST:PORT")]
    pub otel_collector_endpoint: Option<String>,
    /// The collector's CA certificate [default: no TLS]
    #[arg(long, value_name = "FILE")]
    pub otel_transport_ca_cert: Option<String>,
    /// The service name of the traces
    #[arg(long, value_name = "NAME", default_value = "descheduler")]
    pub otel_service_name: String,
    /// Their service namespace
    #[arg(long, value_name = "NAME")]
    pub otel_trace_namespace: Option<String>,
    /// The share of cycles to trace
    #[arg(long, value_name = "SHARE", value_parser = not_negative, default_value = "1")]
    pub otel_sample_rate: f64,
    /// If tracing cannot be set up, run without it
    #[arg(long)]
    pub otel_fallback_no_op_on_error: bool,
}

/// Those of upstream's flags that were given and have no effect here.
pub(super) struct Inert(pub Vec<&'static str>);

impl Inert {
    const SWITCHES: [&str; 6] = [
        "disable-http2-serving",
        "enable-http2",
        "log-json-split-stream",
        "log-text-split-stream",
        "permit-address-sharing",
        "permit-port-sharing",
    ];
    const VALUED: [&str; 9] = [
        "cert-dir",
        "http2-max-streams-per-connection",
        "log-flush-frequency",
        "log-json-info-buffer-size",
        "log-text-info-buffer-size",
        "tls-cipher-suites",
        "tls-curve-preferences",
        "tls-sni-cert-key",
        "vmodule",
    ];
}

impl Args for Inert {
    fn augment_args(command: Command) -> Command {
        let flag = |name| Arg::new(name).long(name).hide(true);
        command
            .args(Self::SWITCHES.map(|name| flag(name).action(ArgAction::SetTrue)))
            .args(Self::VALUED.map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Inert {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given = |name: &&str| {
            matches
                .value_source(name)
                .is_some_and(|source| source != clap::parser::ValueSource::DefaultValue)
        };
        Ok(Self(
            Self::SWITCHES
                .into_iter()
                .chain(Self::VALUED)
                .filter(is_given)
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or("expected a number")
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    let number = finite(text)?;
    if number < 0.0 {
        return Err("must not be negative");
    }
    Ok(number)
}

fn ip(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text.is_empty() {
        Ok(Ipv4Addr::UNSPECIFIED.into())
    } else {
        text.parse()
    }
}

fn socket(text: &str) -> Result<SocketAddr, &'static str> {
    let address = if text.starts_with(':') {
        format!("0.0.0.0{text}")
    } else {
        text.into()
    };
    address
        .to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("expected HOST:PORT or :PORT")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::manual;

    #[test]
    fn the_manual_lists_every_inert_flag() {
        let command = Inert::augment_args(Command::new("reseat"));
        let flags: BTreeSet<_> = command.get_arguments().filter_map(Arg::get_long).collect();
        let list: String = flags.iter().map(|flag| format!("- `--{flag}`\n")).collect();
        manual::assert_generated("docs/reference/flags.md", "inert", &list);
    }

    #[test]
    fn the_chart_takes_exactly_these_flags_in_cmd_options() {
        let schema = include_str!("../../charts/reseat/values.schema.json");
        let schema: serde_json::Value = serde_json::from_str(schema).unwrap();
        let listed = &schema["properties"]["cmdOptions"]["propertyNames"]["enum"];
        let listed: BTreeSet<String> = serde_json::from_value(listed.clone()).unwrap();

        let mut flags = BTreeSet::new();
        for flag in RunFlags::augment_args(Command::new("reseat")).get_arguments() {
            flags.extend(flag.get_long().map(String::from));
            flags.extend(
                flag.get_all_aliases()
                    .into_iter()
                    .flatten()
                    .map(String::from),
            );
        }
        let different: Vec<_> = flags.symmetric_difference(&listed).collect();
        assert!(
            different.is_empty(),
            "update cmdOptions in charts/reseat/values.schema.json: {different:?}"
        );
    }
}
