//! `reseat explain`: what a cycle makes of one pod, workload or node, and what earlier ones did.

mod subject;
mod text;

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{history, inputs::InputFlags, output, progress::while_deciding};
use crate::{
    analysis::{Explanation, explain},
    api::Record,
    cluster::Snapshot,
    cycle::Reads,
    strategy::Registry,
};

/// Say why a pod or a workload would go or stay, or why it went, or how a node stands
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reseat explain --demo shop/search-1\n  reseat explain -f policy.yaml -n shop deploy/web\n  reseat explain --recipe fix-placement node/worker-3"
)]
pub(super) struct Flags {
    /// POD, NAMESPACE/POD, node/NAME, or a workload as KIND/NAME or NAMESPACE/KIND/NAME
    subject: String,
    /// The namespace of a pod or a workload that is given without one
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    inputs: InputFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

/// Its fields are keys of the JSON output.
#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    explanation: Explanation,
    /// Only the history knows the subject.
    gone: bool,
    history: Vec<Record>,
}

pub(super) fn run(flags: &Flags, registry: &Registry) -> Result<()> {
    let history = flags.inputs.history();
    // The explanation ends with the scheduler's view of the pod, even with prediction off.
    let needs = Reads::default().placement().0;
    let answer = flags.inputs.with(registry, needs, |inputs| {
        let snapshot = Snapshot::new(&inputs.store);
        let namespace = flags.namespace.as_deref();
        let found = subject::find(&flags.subject, namespace, &snapshot, history.as_ref())?;
        let explanation = match found.subject {
            Some(subject) => while_deciding(|| explain(&inputs, &snapshot, subject)),
            None => Explanation::default(),
        };
        Ok(Answer {
            explanation,
            gone: found.subject.is_none(),
            history: found.records,
        })
    })?;
    output::warn_of_each(&answer.explanation.warnings);
    output::print(|out| match flags.output {
        Format::Text => Ok(write_text(out, &flags.subject, &answer)?),
        Format::Json => output::json(out, &answer),
    })
}

fn write_text(out: &mut dyn Write, subject: &str, answer: &Answer) -> io::Result<()> {
    if answer.gone {
        output::heading(out, format_args!("{subject} no longer runs in the cluster"))?;
    } else {
        text::write(out, &answer.explanation)?;
    }
    if answer.history.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    output::heading(out, "What reseat did")?;
    history::write_table(out, &answer.history)
}
