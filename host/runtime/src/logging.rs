//! Which events are logged, and with which fields.

use std::fmt::Debug;
use std::io::{IsTerminal, Write};

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber, span};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use crate::error::Error;
use crate::log_line::Line;
use crate::traces::{OWN_TARGETS, Traces, is_own_span};

#[derive(Clone, Debug, clap::Args)]
pub struct LogOptions {
    /// How log lines are written
    #[arg(long, value_enum, default_value_t = LogFormat::Text, value_name = "FORMAT")]
    log_format: LogFormat,
    /// error, warn, info, debug or trace; add TARGET=LEVEL for one crate, as in info,windlass_cluster=trace
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// Sends the spans that are still queued when it is dropped.
#[must_use = "dropping the guard ends the export of spans"]
pub struct LogGuard {
    _traces: Option<Traces>,
}

/// Logs to standard error. Each line carries the fields of our enclosing spans of level info, whatever the log level.
pub fn init_logging(options: &LogOptions) -> Result<LogGuard, Error> {
    let targets = targets(&options.log_level)?;
    let most_verbose = targets.iter().map(|(_, level)| level).fold(LevelFilter::INFO, Ord::max);
    let wanted = move |item: &Metadata<'_>| is_own_span(item) || targets.would_enable(item.target(), item.level());
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let lines = Lines { format: options.log_format, colour };
    let traces = Traces::from_environment()?;
    tracing_subscriber::registry()
        .with(lines.with_filter(filter_fn(wanted).with_max_level_hint(most_verbose)))
        .with(traces.as_ref().map(Traces::layer))
        .try_init()
        .map_err(|_| Error::LoggingTwice)?;
    Ok(LogGuard { _traces: traces })
}

/// A bare level is for our own targets. Libraries only warn, unless they are named.
fn targets(directives: &str) -> Result<Targets, Error> {
    let mut own = LevelFilter::INFO;
    let mut named = Vec::new();
    for directive in directives.split(',').map(str::trim) {
        let level = |text: &str| match text.parse::<LevelFilter>() {
            // The library reads an empty level as `error`.
            Ok(level) if !text.is_empty() => Ok(level),
            _ => Err(Error::LogLevel(directive.to_owned())),
        };
        match directive.split_once('=') {
            Some((target, text)) => named.push((target, level(text)?)),
            None => own = level(directive)?,
        }
    }
    let mut targets = Targets::new().with_default(own.min(LevelFilter::WARN));
    if !named.iter().any(|(target, _)| target.starts_with("kube")) {
        // It logs every failed request, which the caller reports anyway: with its context, and with Secrets masked.
        targets = targets.with_target("kube_client", LevelFilter::OFF);
    }
    Ok(targets.with_targets(OWN_TARGETS.map(|target| (target, own))).with_targets(named))
}

struct Lines {
    format: LogFormat,
    colour: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id) {
            let mut fields = Fields::default();
            attributes.record(&mut fields);
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Line::new(jiff::Timestamp::now(), *event.metadata().level());
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            for (name, value) in span.extensions().get::<Fields>().iter().flat_map(|fields| &fields.0) {
                line.add(name, value.clone());
            }
        }
        let mut fields = Fields::default();
        event.record(&mut fields);
        for (name, value) in fields.0 {
            line.add(name, value);
        }
        let text = match self.format {
            LogFormat::Text => line.text(self.colour),
            LogFormat::Json => line.json(),
        };
        // A closed standard error is no reason to stop reconciling.
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        // Bookkeeping of the bridges from `log` and to OpenTelemetry.
        if field.name().starts_with("log.") || field.name().starts_with("otel.") {
            return;
        }
        self.0.retain(|(name, _)| *name != field.name());
        self.0.push((field.name(), value.into()));
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_bare_level_leaves_libraries_quiet() {
        let targets = targets("debug").unwrap();
        assert!(targets.would_enable("windlass_engine::pass", &Level::DEBUG));
        assert!(!targets.would_enable("hyper_util", &Level::INFO));
        assert!(!targets.would_enable("kube_client::client", &Level::ERROR));
    }

    #[test]
    fn a_named_target_gets_its_own_level() {
        let targets = targets("warn, kube=debug,windlass_cluster=trace").unwrap();
        assert!(targets.would_enable("kube_client::client", &Level::DEBUG));
        assert!(targets.would_enable("windlass_cluster", &Level::TRACE));
        assert!(!targets.would_enable("windlass_engine", &Level::INFO));
    }

    #[test]
    fn a_mistyped_level_is_refused() {
        for directives in ["", "inf", "info,kube=loud", "kube="] {
            assert!(matches!(targets(directives), Err(Error::LogLevel(_))), "{directives}");
        }
    }
}
