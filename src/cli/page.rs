//! A report of headings, sentences and tables, for the terminal or as one HTML file.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{
    cluster_flags::Cluster,
    html::{self, Document, Figure, NodeMap, RowsByPod, Tone, cell, element},
    output::{self, BAD, FAINT, GOOD, HEADING, paint},
};
use crate::{analysis::NodeLayout, cluster::Millis, text::inert};

/// A longer table is cut short. JSON has every row.
const MOST_TERMINAL_ROWS: usize = 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Html,
}

// Each command gives `--detailed-exitcode` its help, since 2 means something else in each.
#[derive(Args)]
pub(super) struct OutputFlags {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[arg(long)]
    detailed_exitcode: bool,
}

impl OutputFlags {
    pub fn is_html(&self) -> bool {
        self.output == Format::Html
    }

    pub fn is_json(&self) -> bool {
        self.output == Format::Json
    }

    /// JSON and HTML usually go to a file, where the person who ran the command would miss these.
    pub fn echo_warnings(&self, warnings: &[String]) {
        if self.output != Format::Table {
            output::warn_of_each(warnings);
        }
    }

    /// Prints `data` as JSON, or else what `fill` writes.
    pub fn print(
        &self,
        title: &Title,
        data: &impl Serialize,
        fill: impl FnOnce(&mut Page<'_>) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        match self.output {
            Format::Json => output::print(|out| output::json(out, data)),
            Format::Table => output::print(|out| Ok(fill(&mut Page::Terminal(out))?)),
            Format::Html => {
                let mut document = Document::new(title.command);
                document.add_fact("Cluster", &title.cluster);
                document.add_time(title.now);
                fill(&mut Page::Html(&mut document))?;
                output::print(|out| Ok(document.write(out)?))
            }
        }
    }

    pub fn exit_code(&self, found_harm: bool) -> ExitCode {
        if self.detailed_exitcode && found_harm {
            ExitCode::from(2)
        } else {
            ExitCode::SUCCESS
        }
    }
}

pub(super) enum Page<'o> {
    Terminal(&'o mut dyn Write),
    Html(&'o mut Document),
}

/// What an HTML page says of itself, since it is read away from the command that made it.
pub(super) struct Title {
    command: &'static str,
    cluster: String,
    now: Millis,
}

impl Title {
    pub fn new(command: &'static str, cluster: &Cluster) -> Self {
        Self {
            command,
            cluster: cluster.source.clone(),
            now: cluster.now,
        }
    }
}

impl Page<'_> {
    /// The whole report in one line.
    pub fn verdict(&mut self, tone: Tone, text: impl Display) -> io::Result<()> {
        let style = match tone {
            Tone::Plain => HEADING,
            Tone::Good => GOOD,
            Tone::Bad => BAD,
        };
        match self {
            Self::Terminal(out) => writeln!(out, "{}", paint(style.bold(), text))?,
            Self::Html(document) => document.set_verdict(tone, text),
        }
        Ok(())
    }

    pub fn warning(&mut self, text: impl Display) -> io::Result<()> {
        let warning = format!("Warning: {text}");
        match self {
            Self::Terminal(out) => writeln!(out, "{}", inert(warning))?,
            Self::Html(document) => document.add_problem(warning),
        }
        Ok(())
    }

    /// Only for HTML, like the next two.
    pub fn fact(&mut self, name: &'static str, value: impl Display) {
        if let Self::Html(document) = self {
            document.add_fact(name, value);
        }
    }

    pub fn figure(&mut self, figure: Figure) {
        if let Self::Html(document) = self {
            document.add_figure(figure);
        }
    }

    pub fn draw_nodes(&mut self, heading: &str, nodes: &[NodeLayout<'_>]) {
        if let Self::Html(document) = self {
            let map = NodeMap::new(nodes, RowsByPod::new(), None);
            document.add_section("nodes", heading, map.section());
        }
    }

    /// A table under a heading; nothing if it has no rows.
    pub fn section<const N: usize>(
        &mut self,
        heading: impl Display,
        header: [&'static str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        match self {
            Self::Terminal(out) => write_table(&mut **out, heading, header, rows)?,
            Self::Html(document) => {
                let rows = rows.map(|row| element("tr").children(row.map(cell)));
                let table = html::table(&header, rows, html::MOST_ROWS);
                let id = format!("section-{}", document.section_count() + 1);
                document.add_section(&id, heading, vec![table]);
            }
        }
        Ok(())
    }
}

fn write_table<const N: usize>(
    out: &mut dyn Write,
    heading: impl Display,
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> io::Result<()> {
    let hidden = rows.len().saturating_sub(MOST_TERMINAL_ROWS);
    writeln!(out)?;
    output::heading(out, heading)?;
    let header = header.map(str::to_uppercase);
    let header = header.each_ref().map(String::as_str);
    output::table(out, header, rows.take(MOST_TERMINAL_ROWS))?;
    if hidden > 0 {
        let note = format!("and {hidden} more; -o json lists all");
        writeln!(out, "  {}", paint(FAINT, note))?;
    }
    Ok(())
}
