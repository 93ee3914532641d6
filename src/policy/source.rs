//! Where a policy's text comes from.

use std::{fmt, path::PathBuf};

use super::{read::read_text, recipes::Recipe};

/// It displays as the place that a message about the policy names.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// `-` is standard input.
    File(PathBuf),
    Recipe(Recipe),
}

impl Source {
    pub fn text(&self) -> Result<String, String> {
        match self {
            Self::File(path) => {
                read_text(path).map_err(|error| match path.to_str().and_then(Recipe::named) {
                    Some(recipe) => format!("{error}; did you mean --recipe {}?", recipe.name),
                    None => error,
                })
            }
            Self::Recipe(recipe) => Ok(recipe.text.into()),
        }
    }

    /// Whether reading it again could show an edit. A pipe can be read only once.
    pub fn is_rereadable(&self) -> bool {
        match self {
            Self::File(path) => path.is_file() && !path.starts_with("/dev"),
            Self::Recipe(_) => false,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Recipe(recipe) => write!(f, "recipe {}", recipe.name),
        }
    }
}
