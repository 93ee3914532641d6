//! The policy file of a running daemon. It is read by its path each time, which follows a
//! ConfigMap's swap of links.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::{
    policy::{self, Policy, Source},
    strategy::{Gate, Registry, Severity},
};

#[derive(Clone)]
pub(crate) struct PolicyFile {
    source: Source,
    registry: Registry,
    gate: Gate,
    rereadable: bool,
    /// What the last reading gave, good or bad.
    seen: Result<String, String>,
    pub policy: Arc<Policy>,
}

impl PolicyFile {
    pub fn open(source: Source, registry: Registry, gate: Gate) -> Result<Self> {
        let seen = source.text();
        let mut file = Self {
            rereadable: source.is_rereadable(),
            source,
            registry,
            gate,
            seen,
            policy: Arc::default(),
        };
        file.policy = file.parse(true).map_err(|error| anyhow!(error))?;
        Ok(file)
    }

    /// The file's policy, if the text has changed since the last call.
    pub(super) fn edit(&mut self) -> Option<Result<Arc<Policy>, String>> {
        self.reread().then(|| self.parse(false))
    }

    /// Makes the next [`edit`](Self::edit) return the file, changed or not.
    pub(super) fn forget(&mut self) {
        self.seen = Err(String::new());
    }

    /// Tells whether the file is paused now. An edit is left for the next cycle to take up.
    pub(super) fn pause_switch(&self) -> impl FnMut() -> bool + Send + use<> {
        let mut file = self.clone();
        let mut is_paused = self.policy.compiled.paused;
        move || {
            if file.reread()
                && let Ok(text) = &file.seen
            {
                let report = policy::read(text, &file.registry, &file.gate);
                // A rejected edit can pause, but only a good one resumes.
                is_paused =
                    report.document["paused"] == true || (is_paused && report.policy.is_none());
            }
            is_paused
        }
    }

    /// Returns whether the text has changed.
    fn reread(&mut self) -> bool {
        if !self.rereadable {
            return false;
        }
        let text = self.source.text();
        let has_changed = text != self.seen;
        self.seen = text;
        has_changed
    }

    /// A file with no policy in it starts, as it does upstream. As an edit it is more likely an accident.
    fn parse(&self, may_be_empty: bool) -> Result<Arc<Policy>, String> {
        let report = policy::read(self.seen.as_ref()?, &self.registry, &self.gate);
        let mut errors = Vec::new();
        for diagnostic in &report.diagnostics {
            let placed = format!("{}:{diagnostic}", self.source);
            match diagnostic.severity {
                Severity::Error => errors.push(placed),
                _ => tracing::warn!("{placed}"),
            }
        }
        match report.policy {
            Some(_) if report.document.is_null() && !may_be_empty => {
                Err(format!("{}: it is empty, or no policy", self.source))
            }
            Some(policy) => Ok(Arc::new(policy)),
            None => Err(errors.join("; ")),
        }
    }
}
