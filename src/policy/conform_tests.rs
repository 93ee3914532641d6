//! Another crate's arguments may use all of serde, which gives `oneOf`, `anyOf` and `$ref`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{read::read, schema::json_schema};
use crate::{
    cycle::{Cycle, Strategy, StrategyError},
    strategy::{ExtensionPoint, Gate, Plugin, Registry},
};

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the schema and the decoding are tested")]
struct Custom {
    name: String,
    #[serde(default)]
    modes: Vec<Mode>,
    limit: Option<Limit>,
    pace: Option<Pace>,
    rule: Option<Rule>,
    #[serde(flatten)]
    target: Target,
}

#[derive(Deserialize, JsonSchema)]
enum Mode {
    /// A doc comment makes schemars give each variant a branch.
    Gentle,
    /// Likewise.
    Forceful,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum Limit {
    Pods(u32),
    Range { least: u32, most: u32 },
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type")]
#[expect(dead_code)]
enum Pace {
    Fixed { seconds: u32 },
    Doubling { first: u32 },
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Rule {
    #[serde(default)]
    weight: i32,
    unless: Option<Box<Rule>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code)]
enum Target {
    Pool(String),
    Zone(String),
}

impl Strategy for Custom {
    fn run(&self, _: &mut Cycle<'_>) -> Result<(), StrategyError> {
        Ok(())
    }
}

impl Plugin for Custom {
    const NAME: &str = "Custom";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;
}

/// Valid arguments, with these keys added or replaced.
fn policy(changes: &Value) -> Value {
    let mut args = json!({"name": "a", "pool": "b"});
    for (key, value) in changes.as_object().unwrap() {
        args[key] = value.clone();
    }
    let profile = json!({
        "pluginConfig": [{"name": "Custom", "args": args}],
        "plugins": {"deschedule": {"enabled": ["Custom"]}},
    });
    json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]})
}

#[test]
fn each_mistake_gets_one_message_and_editors_agree() {
    let cases: [(Value, &[&str]); _] = [
        (json!({"modes": ["Gentle"], "limit": 3, "pace": null}), &[]),
        (
            json!({"limit": {"least": 1, "most": 2}, "pace": {"type": "Doubling", "first": 1}}),
            &[],
        ),
        (
            json!({"rule": {"unless": {"weight": null, "unless": {"weight": 1}}}}),
            &[],
        ),
        (json!({"name": null}), &["name: is required"]),
        (
            json!({"nmae": "a"}),
            &["nmae: unknown field; did you mean name?"],
        ),
        (
            json!({"pool": 5}),
            &["pool: expected text (put it in quotes), found 5"],
        ),
        (
            json!({"modes": ["Gentle", "Forcefull"]}),
            &[r#"modes[1]: "Forcefull" is not one of Gentle, Forceful; did you mean Forceful?"#],
        ),
        (
            json!({"limit": "3"}),
            &[r#"limit: expected a whole number or a mapping, found the text "3""#],
        ),
        (json!({"limit": -1}), &["limit: -1 is less than 0"]),
        (json!({"limit": {"least": 1}}), &["limit.most: is required"]),
        (
            json!({"pace": {"type": "Fixd", "seconds": 1}}),
            &[r#"pace.type: "Fixd" is not one of Fixed, Doubling; did you mean Fixed?"#],
        ),
        (
            json!({"pace": {"type": "Doubling", "first": 1, "seconds": 1}}),
            &["pace.seconds: unknown field"],
        ),
        (
            json!({"rule": {"unless": {"unless": {"wieght": 1}, "weight": true}}}),
            &[
                "rule.unless.unless.wieght: unknown field; did you mean weight?",
                "rule.unless.weight: expected a whole number, found true",
            ],
        ),
    ];
    let registry = Registry::default().with::<Custom>();
    let editor = jsonschema::validator_for(&json_schema(&registry)).unwrap();
    for (changes, expected) in cases {
        let policy = policy(&changes);
        let report = read(&policy.to_string(), &registry, &Gate::default());
        let mut messages = Vec::new();
        for diagnostic in &report.diagnostics {
            let field = diagnostic
                .field
                .trim_start_matches("profiles[0].pluginConfig[0].args.");
            messages.push(format!("{field}: {}", diagnostic.message));
        }
        assert_eq!(messages, expected, "{changes}");
        assert_eq!(report.policy.is_some(), expected.is_empty(), "{changes}");
        // An editor allows null for every key, required or not.
        if changes != json!({"name": null}) {
            assert_eq!(editor.is_valid(&policy), expected.is_empty(), "{changes}");
        }
    }
}
