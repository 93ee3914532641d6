//! The manual says what the binary does.
//!
//! The lists that the binary does not print (inert flags, metrics and reasons to keep a pod) are
//! checked by unit tests beside their code.

use pages::{assert_current, assert_generated, read};
use serde_json::Value;

use crate::program::{Folder, project, reseat};

#[path = "../../src/manual.rs"]
mod pages;

fn row<const N: usize>(cells: [&str; N]) -> String {
    let cells = cells.map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" "));
    let cells = cells.map(|cell| {
        if cell.contains('`') {
            cell
        } else {
            cell.replace('*', r"\*")
        }
    });
    format!("| {} |\n", cells.join(" | "))
}

fn header<const N: usize>(cells: [&str; N]) -> String {
    format!("{}{}|\n", row(cells), "|---".repeat(N))
}

fn output(arguments: &str) -> String {
    format!("```text\n{}```\n", reseat(arguments).ok())
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text
        .split_once(start)
        .unwrap_or_else(|| panic!("{start:?} is missing"));
    rest.split(end).next().unwrap()
}

#[test]
fn the_schema_file_is_current() {
    assert_current("policies/schema.json", &reseat("schema").ok());
}

#[test]
fn the_examples_are_real_output() {
    assert_generated("README.md", "demo", &output("plan --demo"));
    assert_generated(
        "docs/drain.md",
        "drain",
        &output("drain --dry-run --demo node-a"),
    );
    assert_generated("docs/check.md", "demo", &output("check --demo"));
    let simulation = output("simulate --demo --lose node-old");
    assert_generated("docs/simulate.md", "demo", &simulation);
    assert_generated(
        "docs/cutting-cost.md",
        "demo",
        &output("plan --demo --recipe bin-packing"),
    );
    let explanation = output("explain --demo shop/search-1");
    assert_generated("docs/plan.md", "explain", &explanation);
}

/// The heading and the table row of each flag in a command's help.
fn flags(command: &str) -> Vec<(String, String)> {
    let (mut heading, mut flags) = ("", Vec::<(&str, &str, String)>::new());
    let help = reseat(&format!("{command} --help")).ok();
    for line in help.lines().take_while(|line| !line.starts_with("Example")) {
        let text = line.trim_start();
        match line.len() - text.len() {
            0 => heading = text.strip_suffix(':').unwrap_or(heading),
            _ if heading == "Commands" => {}
            1..=6 => {
                let (flag, meaning) = text.split_once("  ").unwrap_or((text, ""));
                flags.push((heading, flag, meaning.into()));
            }
            _ => {
                if let Some((_, _, meaning)) = flags.last_mut() {
                    meaning.push(' ');
                    meaning.push_str(text);
                }
            }
        }
    }
    flags.retain(|(_, flag, _)| !flag.contains("--help") && !flag.contains("--version"));
    let tidy = |meaning: &str| {
        meaning
            .replace(" Possible values: -", ". One of")
            .replace(" - non-", " non-")
            .replace("grid - ", "grid; ")
    };
    flags
        .iter()
        .map(|(heading, flag, meaning)| {
            (
                heading.to_string(),
                row([&format!("`{flag}`"), &tidy(meaning)]),
            )
        })
        .collect()
}

#[test]
fn the_flag_tables_are_the_help() {
    let table = |title: &str, rows: &[(String, String)]| {
        let rows: String = rows.iter().map(|(_, row)| &**row).collect();
        format!("\n### {title}\n\n{}{rows}", header(["Flag", "Meaning"]))
    };
    let run = flags("");
    let groups: String = run
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| table(&group[0].0, group))
        .collect();
    let own = |command: &str| {
        let rows: Vec<_> = flags(command)
            .into_iter()
            .filter(|flag| !run.contains(flag))
            .collect();
        table(&format!("reseat {command}"), &rows)
    };
    let commands = [
        "check",
        "simulate",
        "plan",
        "explain",
        "history",
        "drain",
        "cleanup",
        "snapshot",
        "recipes",
        "validate",
        "convert",
        "completion",
    ]
    .map(own)
    .concat();
    assert_generated("docs/flags.md", "run", &(groups + "\n"));
    assert_generated("docs/flags.md", "commands", &(commands + "\n"));
}

/// A schema's first type. One with no `type` has none.
fn type_of(schema: &Value) -> &str {
    schema["type"]
        .as_str()
        .or(schema["type"][0].as_str())
        .unwrap_or_default()
}

fn keys(schema: &Value) -> Vec<&str> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| &**key)
        .collect()
}

fn shape(schema: &Value) -> String {
    let choices: Vec<_> = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    match type_of(schema) {
        "string" if (1..=4).contains(&choices.len()) => {
            choices.join(", ").trim_end_matches(", ").into()
        }
        "array" => format!("list of {}", shape(&schema["items"])),
        "object" if !keys(schema).is_empty() => format!("`{{{}}}`", keys(schema).join(", ")),
        "object" => "mapping".into(),
        "integer" if schema["type"][1] == "string" => "integer or string".into(),
        other => other.into(),
    }
}

/// A row for each field. A mapping that is common, or has nothing described in it, is one row.
fn fields(schema: &Value, prefix: &str) -> String {
    let common = [
        ["include", "exclude"],
        ["matchLabels", "matchExpressions"],
        ["enabled", "disabled"],
    ];
    let field = |key: &str| {
        let field = &schema["properties"][key];
        let (inner, brackets) = if type_of(field) == "array" {
            (&field["items"], "[]")
        } else {
            (field, "")
        };
        let meaning = field["description"].as_str().unwrap_or_default();
        let is_described = inner["properties"].to_string().contains("\"description\"");
        if !is_described || common.iter().any(|common| keys(inner) == common) {
            return row([&format!("`{prefix}{key}`"), &shape(field), meaning]);
        }
        let kind = if brackets.is_empty() {
            "mapping"
        } else {
            "list"
        };
        let own = if meaning.is_empty() {
            String::new()
        } else {
            row([&format!("`{prefix}{key}`"), kind, meaning])
        };
        own + &fields(inner, &format!("{prefix}{key}{brackets}."))
    };
    keys(schema)
        .into_iter()
        .filter(|key| !["apiVersion", "kind", "profiles"].contains(key))
        .map(field)
        .collect()
}

#[test]
fn the_policy_tables_are_the_schema() {
    let schema = reseat("schema").json();
    let profile = &schema["properties"]["profiles"]["items"];
    let table = |schema| header(["Field", "Type", "Meaning"]) + &fields(schema, "");
    let plugins = profile["properties"]["pluginConfig"]["items"]["allOf"]
        .as_array()
        .unwrap();
    let plugins: Vec<_> = plugins
        .iter()
        .map(|case| &case["then"]["properties"]["args"])
        .collect();
    let (evictor, strategies) = plugins.split_first().unwrap();
    let balancers = &profile["properties"]["plugins"]["properties"]["balance"]["properties"]["enabled"]
        ["items"]["enum"];
    let section = |args| {
        let [name, meaning] =
            ["title", "description"].map(|key| Value::get(args, key).unwrap().as_str().unwrap());
        let point = if balancers.as_array().unwrap().contains(&name.into()) {
            "balance"
        } else {
            "deschedule"
        };
        format!(
            "\n### {name}\n\n{} Enable it under `{point}`.\n\n{}",
            meaning.replace('\n', " "),
            table(args)
        )
    };
    let strategies = strategies.iter().copied().map(section).collect::<String>() + "\n";
    assert_generated("docs/policy.md", "top", &table(&schema));
    assert_generated("docs/policy.md", "profile", &table(profile));
    assert_generated("docs/policy.md", "evictor", &table(evictor));
    assert_generated("docs/policy.md", "strategies", &strategies);
}

#[test]
fn the_policy_in_the_reference_is_valid() {
    let page = read("docs/policy.md");
    let policy = between(&page, "```yaml\n", "```");
    assert_eq!(
        Folder::new()
            .pipe(policy.as_bytes(), "validate --strict -")
            .ok(),
        "-: valid\n"
    );
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_lists_every_page() {
    let docs = project("docs")
        .read_dir()
        .unwrap()
        .map(|page| format!("docs/{}", page.unwrap().file_name().display()));
    let docs: Vec<_> = docs.filter(|page| page.ends_with(".md")).collect();
    for page in docs
        .iter()
        .map(String::as_str)
        .chain(["README.md", "CONTRIBUTING.md"])
    {
        assert!(
            !page.starts_with("docs/") || read("README.md").contains(&format!("]({page})")),
            "README lacks {page}"
        );
        let text = read(page);
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(
                project(page).with_file_name(target).exists(),
                "{page} links to {target}"
            );
        }
    }
}
