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
    assert_generated("docs/reference/plan.md", "demo", &output("plan --demo"));
    let simulation = output("simulate --demo --lose node-old");
    assert_generated("docs/reference/simulate.md", "demo", &simulation);
    let explanation = output("explain --demo shop/search-1");
    assert_generated("docs/reference/plan.md", "explain", &explanation);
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
    assert_generated("docs/reference/flags.md", "run", &(groups + "\n"));
    assert_generated("docs/reference/flags.md", "commands", &(commands + "\n"));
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
    assert_generated("docs/reference/policy.md", "top", &table(&schema));
    assert_generated("docs/reference/policy.md", "profile", &table(profile));
    assert_generated("docs/reference/policy.md", "evictor", &table(evictor));
    assert_generated("docs/reference/policy.md", "strategies", &strategies);
}

#[test]
fn the_policy_in_the_reference_is_valid() {
    let page = read("docs/reference/policy.md");
    let policy = between(&page, "```yaml\n", "```");
    assert_eq!(
        Folder::new()
            .pipe(policy.as_bytes(), "validate --strict -")
            .ok(),
        "-: valid\n"
    );
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut title = heading.trim_start_matches(['#', ' ']).to_lowercase();
        title.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
        title.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let mut pages = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"]
        .map(String::from)
        .to_vec();
    for folder in ["docs", "docs/reference"] {
        for entry in project(folder).read_dir().unwrap() {
            let page = format!("{folder}/{}", entry.unwrap().file_name().display());
            if page.ends_with(".md") {
                assert!(
                    read("README.md").contains(&format!("]({page})")),
                    "README lacks {page}"
                );
                pages.push(page);
            }
        }
    }
    let mut broken = Vec::new();
    for page in &pages {
        for rest in read(page).split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                project(page)
            } else {
                project(page).with_file_name(file)
            };
            let has_anchor = || anchors(&read(target.to_str().unwrap())).contains(&anchor.into());
            if !link.contains("://") && !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{page} links to {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
