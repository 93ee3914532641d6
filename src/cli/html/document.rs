//! The frame of a report: one file, with no script and nothing to fetch.

use std::{
    fmt::Display,
    io::{self, Write},
};

use chrono::DateTime;

use super::element::{Element, element};
use crate::cluster::Millis;

const STYLE: &str = include_str!("style.css");

/// The policy makes the browser refuse scripts and requests, should markup ever slip through.
const HEAD: &str = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">"#;

pub(crate) struct Document {
    /// Such as `plan`.
    command: &'static str,
    /// The answer in one line.
    verdict: String,
    tone: Tone,
    facts: Vec<Element>,
    figures: Vec<Element>,
    problems: Vec<Element>,
    links: Vec<Element>,
    sections: Vec<Element>,
}

/// A large number at the top of the page.
pub(crate) struct Figure {
    pub number: String,
    pub label: &'static str,
    pub detail: String,
    pub tone: Tone,
}

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Good,
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Bad => "bad",
        }
    }
}

impl Document {
    pub fn new(command: &'static str) -> Self {
        Self {
            command,
            verdict: String::new(),
            tone: Tone::Plain,
            facts: Vec::new(),
            figures: Vec::new(),
            problems: Vec::new(),
            links: Vec::new(),
            sections: Vec::new(),
        }
    }

    pub fn set_verdict(&mut self, tone: Tone, verdict: impl Display) {
        self.tone = tone;
        self.verdict = verdict.to_string();
    }

    /// Something that the report was made from, such as the cluster or the time.
    pub fn add_fact(&mut self, name: &'static str, value: impl Display) {
        let fact = element("div")
            .child(element("dt").text(name))
            .child(element("dd").text(value));
        self.facts.push(fact);
    }

    pub fn add_time(&mut self, now: Millis) {
        if let Some(time) = DateTime::from_timestamp_millis(now) {
            self.add_fact("Time", time.format("%Y-%m-%d %H:%M UTC"));
        }
    }

    pub fn add_figure(&mut self, figure: Figure) {
        let tile = element("div")
            .class(format_args!("figure {}", figure.tone.class()))
            .child(element("b").text(figure.number))
            .child(element("span").text(figure.label))
            .child(element("small").text(figure.detail));
        self.figures.push(tile);
    }

    pub fn add_problem(&mut self, message: impl Display) {
        let problem = element("p").class("problem").text(message);
        self.problems.push(problem);
    }

    /// Adds a link to it too. A section with no content is left out.
    pub fn add_section(&mut self, id: &str, title: impl Display, content: Vec<Element>) {
        if content.is_empty() {
            return;
        }
        let link = element("a").attribute("href", format_args!("#{id}"));
        let title = title.to_string();
        // "one-node: several replicas, all on one node" is linked as "one-node".
        let short = title.split_once(": ").map_or(&*title, |(lead, _)| lead);
        self.links.push(link.text(short));
        let section = element("section")
            .attribute("id", id)
            .child(element("h2").text(&title))
            .children(content);
        self.sections.push(section);
    }

    pub fn section_count(&self) -> usize {
        self.sections.len()
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let name = format!("reseat {}", self.command);
        let title = element("title").text(format_args!("{name}: {}", self.verdict));
        writeln!(out, "{HEAD}\n{title}<style>\n{STYLE}</style>\n</head>")?;

        let header = element("header")
            .child(element("p").class("command").text(&name))
            .child(element("h1").class(self.tone.class()).text(&self.verdict))
            .child(element("dl").children(self.facts))
            .child(element("div").class("figures").children(self.figures))
            .children(self.problems);
        let footer = element("footer").text(format_args!(
            "Made by {name}, which changes nothing in the cluster."
        ));
        let body = element("body")
            .child(header)
            .child(element("nav").children(self.links))
            .child(element("main").children(self.sections))
            .child(footer);
        writeln!(out, "{body}</html>")
    }
}
