//! Parts of messages for people.

use std::fmt;

/// `; did you mean X?` if one of the known words is close, else nothing.
pub(crate) fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(100).collect();
    let word = word.to_lowercase();
    let nearest = known
        .into_iter()
        .map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known))
        .min();
    match nearest {
        Some((edits, known)) if edits <= known.len().div_ceil(3) => {
            format!("; did you mean {known}?")
        }
        _ => String::new(),
    }
}

/// Escapes what could move a terminal's cursor, begin a new log line or reverse the text.
pub(crate) fn inert(text: impl fmt::Display) -> String {
    let mut safe = String::new();
    for c in text.to_string().chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Cuts the middle out of a long message, such as one that quotes a value of a megabyte.
pub(crate) fn clip(message: impl fmt::Display) -> String {
    const BYTES_AT_EACH_END: usize = 400;
    let message = message.to_string();
    if message.len() <= 2 * BYTES_AT_EACH_END {
        return message;
    }
    let head = message.floor_char_boundary(BYTES_AT_EACH_END);
    let tail = message.ceil_char_boundary(message.len() - BYTES_AT_EACH_END);
    format!("{}...{}", &message[..head], &message[tail..])
}

/// `1 pod`, `2 pods`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// An error with all its causes, each said once.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        let message = cause.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
        next = cause.source();
    }
    text
}

/// A longer list of names ends with "and N more".
const MOST_NAMES: usize = 5;

pub(crate) fn first_few(names: &[String]) -> String {
    let (named, rest) = names.split_at(names.len().min(MOST_NAMES));
    let mut list = named.join(", ");
    if !rest.is_empty() {
        list += &format!(" and {} more", rest.len());
    }
    inert(list)
}
