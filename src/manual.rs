//! Lets a test compare a page of the manual with the code. `tests/cli` includes this file too.
//!
//! Paths start at the repository's root, as in `docs/reference/flags.md`. With `INSTA_UPDATE=always`, a file
//! that is out of date is rewritten instead of failing the test.

use std::{
    fs,
    path::{Path, PathBuf},
};

use parking_lot::ReentrantMutex;

/// Tests run in parallel, and one must not read a page that another is halfway through rewriting.
static FILES: ReentrantMutex<()> = ReentrantMutex::new(());

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub(crate) fn read(path: &str) -> String {
    let _files = FILES.lock();
    match fs::read_to_string(in_repository(path)) {
        Ok(text) => text,
        Err(error) => panic!("cannot read {path}: {error}"),
    }
}

/// Checks that a whole file is `expected`.
#[track_caller]
pub(crate) fn assert_current(path: &str, expected: &str) {
    let _files = FILES.lock();
    if read(path) == expected {
        return;
    }
    let may_update = std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always");
    assert!(
        may_update,
        "{path} is out of date; run this test again with INSTA_UPDATE=always"
    );
    if let Err(error) = fs::write(in_repository(path), expected) {
        panic!("cannot write {path}: {error}");
    }
}

/// Checks that `text`, with its final newline, is what lies between the line
/// `<!-- generated: PART -->` of a page and the next `<!-- end -->`.
#[track_caller]
pub(crate) fn assert_generated(page: &str, part: &str, text: &str) {
    const END: &str = "<!-- end -->";

    let _files = FILES.lock();
    let content = read(page);
    let start = format!("<!-- generated: {part} -->\n");
    let Some((before, rest)) = content.split_once(&start) else {
        panic!("{page} lacks {start}");
    };
    let Some((_, after)) = rest.split_once(END) else {
        panic!("{page} lacks {END} after {start}");
    };
    assert_current(page, &format!("{before}{start}{text}{END}{after}"));
}
