//! The two text formats that scrapers ask for.

use std::collections::HashMap;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CLASSIC: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Joins OpenMetrics texts into the content type and body that suit an Accept header.
pub(crate) fn negotiate(accept: &str, parts: &[&str]) -> (&'static str, String) {
    let joined: String = parts.iter().map(|part| part.strip_suffix("# EOF\n").unwrap_or(part)).collect();
    if weight(accept, "application/openmetrics-text") > weight(accept, "text/plain") {
        (OPEN_METRICS, joined + "# EOF\n")
    } else {
        (CLASSIC, classic(&joined))
    }
}

fn weight(accept: &str, media_type: &str) -> f32 {
    let weights = accept.split(',').filter_map(|range| {
        let mut parts = range.split(';').map(str::trim);
        let matches = parts.next()?.eq_ignore_ascii_case(media_type);
        matches.then(|| parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
    });
    weights.fold(0.0, f32::max)
}

/// The classic format names a family as its samples are named, and has fewer types and no units.
fn classic(open_metrics: &str) -> String {
    let types: HashMap<&str, &str> = open_metrics.lines().filter_map(|line| described(line, "# TYPE ")).collect();
    let translated = |name: &str| match types.get(name).copied() {
        Some("counter") => ("_total", "counter"),
        Some("info") => ("_info", "gauge"),
        Some("unknown") | None => ("", "untyped"),
        Some(same) => ("", same),
    };
    let mut text = String::with_capacity(open_metrics.len());
    for line in open_metrics.lines() {
        if let Some((name, help)) = described(line, "# HELP ") {
            text.extend(["# HELP ", name, translated(name).0, " ", &help.replace("\\\"", "\""), "\n"]);
        } else if let Some((name, _)) = described(line, "# TYPE ") {
            let (suffix, kind) = translated(name);
            text.extend(["# TYPE ", name, suffix, " ", kind, "\n"]);
        } else if !line.starts_with('#') {
            text.extend([line, "\n"]);
        }
    }
    text
}

fn described<'a>(line: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    line.strip_prefix(keyword)?.split_once(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSES: &str = "# HELP passes Passes.\n# TYPE passes counter\npasses_total{a=\"b\"} 1\n# EOF\n";
    const BUILD: &str = "# HELP build Build.\n# TYPE build info\n# UNIT build x\nbuild_info{v=\"1\"} 1\n";

    #[test]
    fn prometheus_gets_open_metrics_with_one_end_marker() {
        let accept = "application/openmetrics-text;version=1.0.0;q=0.5,text/plain;version=0.0.4;q=0.3,*/*;q=0.2";
        let (content_type, body) = negotiate(accept, &[PASSES, BUILD]);
        assert_eq!(content_type, OPEN_METRICS);
        assert_eq!(body.find("# EOF\n"), Some(body.len() - 6));
    }

    #[test]
    fn everyone_else_gets_the_classic_format() {
        for accept in ["", "*/*", "application/openmetrics-text;q=0", "application/openmetrics-text;q=0.2, text/plain"]
        {
            let expected = "# HELP passes_total Passes.\n# TYPE passes_total counter\npasses_total{a=\"b\"} 1\n\
                            # HELP build_info Build.\n# TYPE build_info gauge\nbuild_info{v=\"1\"} 1\n";
            assert_eq!(negotiate(accept, &[PASSES, BUILD]), (CLASSIC, expected.to_owned()));
        }
    }
}
