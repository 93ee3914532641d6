//! Standard output and standard error, with the habits of a command-line tool.

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    path::Path,
};

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::{policy::Diagnostic, text::inert};

pub(super) const HEADING: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();

/// No column is padded beyond this, so one huge cell does not widen every row.
const WIDEST_COLUMN: usize = 100;

/// Writes to standard output. A closed pipe, as in `reseat plan | head`, is no error.
pub(super) fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if error.chain().any(is_closed_pipe) => Ok(()),
        result => result,
    }
}

fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    let kind = match error.downcast_ref::<serde_json::Error>() {
        Some(error) => error.io_error_kind(),
        None => error.downcast_ref::<io::Error>().map(io::Error::kind),
    };
    kind == Some(io::ErrorKind::BrokenPipe)
}

pub(super) fn json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    Ok(writeln!(out)?)
}

/// Styles text on a terminal, unless `NO_COLOR` is set.
pub(super) fn paint(style: Style, text: impl Display) -> String {
    static COLOUR: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
    });
    if *COLOUR {
        format!("{style}{}{style:#}", inert(text))
    } else {
        inert(text)
    }
}

pub(super) fn heading(out: &mut dyn Write, text: impl Display) -> io::Result<()> {
    writeln!(out, "{}", paint(HEADING, text))
}

/// Writes the header and the rows in aligned columns, indented by two spaces.
pub(super) fn table<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let header = header.map(String::from);
    let rows: Vec<_> = rows.map(|row| row.map(inert)).collect();
    let mut widths = [0; N];
    for row in rows.iter().chain([&header]) {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, WIDEST_COLUMN);
        }
    }
    let aligned = |row: &[String; N]| {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += &format!("  {cell:width$}");
        }
        line.trim_end().to_owned()
    };
    writeln!(out, "{}", paint(FAINT, aligned(&header)))?;
    for row in &rows {
        writeln!(out, "{}", aligned(row))?;
    }
    Ok(())
}

pub(super) fn to_stderr(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", inert(line));
}

pub(super) fn complain(level: &str, message: impl Display) {
    to_stderr(format_args!("{level}: {message}"));
}

pub(super) fn warn_of_each(warnings: &[String]) {
    for warning in warnings {
        complain("warning", warning);
    }
}

pub(super) fn diagnose(path: &Path, diagnostic: &Diagnostic) {
    to_stderr(format_args!("{}:{diagnostic}", path.display()));
}
