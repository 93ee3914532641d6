//! One line for each log event, on standard error, as text or JSON.

use std::{
    fmt::Write as _,
    io::Write as _,
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde_json::{Map, Value, json};
use tracing::{Event, Level, Subscriber, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer, Registry,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

use super::log_queue::LogQueue;
use crate::text::inert;

/// `None` if no thread could be started. Lines are then written directly.
static QUEUE: LazyLock<Option<Arc<LogQueue>>> =
    LazyLock::new(|| LogQueue::start(std::io::stderr()).ok());

/// Waits until all that was logged is written. False if that takes longer than `timeout`.
pub(crate) fn flush(timeout: Duration) -> bool {
    QUEUE.as_ref().is_none_or(|queue| queue.flush(timeout))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

/// The target of the lines that `-v=1` adds.
pub(crate) const VERBOSE: &str = "reseat::verbose";

/// From 1 up, `verbosity` adds why a strategy picks nothing; from 4, each kept pod; from 6, what the libraries say.
pub(crate) fn start(
    format: Format,
    verbosity: u32,
    traces: Option<Box<dyn Layer<Registry> + Send + Sync>>,
) {
    let libraries = [
        "kube_client",
        "tower",
        "tower_http",
        "hyper",
        "hyper_util",
        "h2",
        "tonic",
        "rustls",
    ];
    let filter = Targets::new()
        .with_default(if verbosity >= 4 {
            Level::DEBUG
        } else {
            Level::INFO
        })
        .with_target(
            VERBOSE,
            if verbosity >= 1 {
                LevelFilter::INFO
            } else {
                LevelFilter::OFF
            },
        )
        .with_targets(libraries.map(|name| {
            (
                name,
                if verbosity >= 6 {
                    LevelFilter::DEBUG
                } else {
                    LevelFilter::OFF
                },
            )
        }));
    let subscriber = tracing_subscriber::registry()
        .with(traces)
        .with(Lines(format))
        .with(filter);
    // A program that embeds reseat may have its own subscriber, and its own way with panics.
    if tracing::subscriber::set_global_default(subscriber).is_ok() {
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(%panic, "Panic");
            // The process may be about to end.
            flush(Duration::from_secs(1));
        }));
    }
}

struct Lines(Format);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let now =
            chrono::DateTime::from_timestamp_millis(crate::platform::now()).unwrap_or_default();
        let render = |level, fields| line(self.0, now, level, fields) + "\n";
        let text = render(*event.metadata().level(), fields.0);
        let Some(queue) = &*QUEUE else {
            let _ = std::io::stderr().write_all(text.as_bytes());
            return;
        };
        queue.push(text, |dropped| {
            let mut fields = Map::new();
            let message = "Dropped log lines, because nothing read standard error";
            fields.insert("message".into(), message.into());
            fields.insert("lines".into(), dropped.into());
            render(Level::WARN, fields)
        });
    }
}

fn line(
    format: Format,
    time: chrono::DateTime<chrono::Utc>,
    level: Level,
    mut fields: Map<String, Value>,
) -> String {
    let message = fields.shift_remove("message").unwrap_or_default();
    match format {
        Format::Text => {
            let mut line = format!(
                "{} {level:5} {message}",
                time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
            );
            for (key, value) in &fields {
                let _ = write!(line, " {key}={value}");
            }
            inert(line)
        }
        Format::Json => {
            let mut record = json!({"ts": time.timestamp_millis(), "level": level.as_str().to_lowercase(), "msg": message});
            for (key, value) in fields {
                // Upstream logs a pod as an object with its name and namespace.
                let pod = value
                    .as_str()
                    .filter(|_| key == "pod")
                    .and_then(|pod| pod.split_once('/'));
                record[&key] = pod.map_or_else(
                    || value.clone(),
                    |(namespace, name)| json!({"name": name, "namespace": namespace}),
                );
            }
            record.to_string()
        }
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl tracing::field::Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name().into(), value.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_cluster_stays_text() {
        let fields = json!({"message": "Evicted pod", "pod": "shop/a", "reason": "x\n\u{1b}[2J\u{9b}\" y=\"1"});
        let line = |format| {
            line(
                format,
                chrono::DateTime::UNIX_EPOCH,
                Level::INFO,
                fields.as_object().unwrap().clone(),
            )
        };
        assert_eq!(
            line(Format::Text),
            r#"1970-01-01T00:00:00.000Z INFO  "Evicted pod" pod="shop/a" reason="x\n\u001b[2J\u{9b}\" y=\"1""#
        );
        let record: Value = serde_json::from_str(&line(Format::Json)).unwrap();
        assert_eq!(
            (&record["msg"], &record["pod"]["name"], &record["reason"]),
            (&fields["message"], &"a".into(), &fields["reason"])
        );
    }
}
