//! `reseat recipes`, and the parser of a recipe's name.

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::output;
use crate::policy::Recipe;

const EXAMPLES: &str = "\
Examples:
  reseat plan --recipe fix-placement
  reseat recipes fix-placement > policy.yaml";

/// List the built-in policies, or print one
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Flags {
    /// The recipe to print
    #[arg(value_name = "NAME", value_parser = parser(), hide_possible_values = true)]
    recipe: Option<Recipe>,
}

/// With the names as possible values, clap completes them, and suggests one after a typo.
pub(super) fn parser() -> impl TypedValueParser<Value = Recipe> {
    let names = Recipe::ALL.iter().map(|recipe| recipe.name);
    PossibleValuesParser::new(names).try_map(|name| Recipe::named(&name).ok_or("no such recipe"))
}

pub(super) fn run(flags: &Flags) -> Result<()> {
    if let Some(recipe) = flags.recipe {
        return output::print(|out| Ok(out.write_all(recipe.text.as_bytes())?));
    }
    output::print(|out| {
        let rows = Recipe::ALL
            .iter()
            .map(|recipe| [recipe.name.into(), recipe.job.into()]);
        output::table(out, ["RECIPE", "JOB"], rows)?;
        writeln!(out)?;
        writeln!(out, "See what one would do:  reseat plan --recipe NAME")?;
        writeln!(out, "Print one, to edit it:  reseat recipes NAME")?;
        Ok(())
    })
}
