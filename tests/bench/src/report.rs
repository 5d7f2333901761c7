//! The results as Markdown and as JSON.

use serde_json::{Map, Value};

use crate::{
    figures::Figures,
    options::{Options, Side},
    statistics::Spread,
    targets::scores,
};

/// Whole numbers as they are, and others to three significant digits.
pub fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (2.0 - value.log10().floor()).clamp(0.0, 5.0) };
    format!("{value:.*}", decimals as usize)
}

fn cell(Spread { value, min, max }: Spread) -> String {
    if min == max { number(value) } else { format!("{} ({}..{})", number(value), number(min), number(max)) }
}

fn table<const N: usize>(head: [&str; N], rows: Vec<[String; N]>) -> String {
    let rows: Vec<_> = [head.map(String::from), head.map(|_| "---".into())].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, text)| format!("{text:0$}", width(column))).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    rows.iter().map(line).collect()
}

pub fn markdown(figures: &Figures, setting: &str) -> String {
    let targets = scores(figures).into_iter().map(|score| {
        let (key, verdict) = (format!("`{}`", score.key), score.verdict().into());
        let Spread { value, min, max } = score.measured;
        let range = format!("{}..{}", number(min), number(max));
        [key, score.label.into(), number(value), range, score.at_most.to_string(), verdict]
    });
    let raw = figures.all().into_iter().map(|figure| {
        let cells = Side::ALL.map(|side| figure.of(side).map(|samples| cell(Spread::of(&samples))));
        let [windlass, baseline, floor] = cells.map(Option::unwrap_or_default);
        [figure.label, windlass, baseline, floor]
    });
    format!(
        "# Benchmark\n\n{setting}\nEach figure is a median, with the least and the greatest sample in brackets.\n\n{}\n{}",
        table(["Key", "Measure", "Result", "Range", "At most", "Target"], targets.collect()),
        table(["Figure", "Windlass", "Baseline", "Floor"], raw.collect()),
    )
}

fn entries(key: &str, Spread { value, min, max }: Spread) -> [(String, Value); 3] {
    [("", value), ("_min", min), ("_max", max)].map(|(suffix, value)| (format!("{key}{suffix}"), value.into()))
}

/// The scores by their keys and the medians as `KEY_SIDE`, each with `_min` and `_max`, and the sizes as `size_NAME`.
pub fn json(figures: &Figures, options: &Options) -> Value {
    let mut flat = Map::new();
    flat.extend(scores(figures).iter().flat_map(|score| entries(score.key, score.measured)));
    flat.extend(options.sizes().map(|(name, size)| (format!("size_{name}"), size.into())));
    for figure in figures.all() {
        for side in Side::ALL {
            let Some(spread) = figure.of(side).as_deref().map(Spread::of) else { continue };
            flat.extend(entries(&format!("{}_{}", figure.key, side.name()), spread));
        }
    }
    flat.into()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn a_score_has_its_range_in_the_table_and_in_the_json() {
        let figures = Figures::default();
        for (side, samples) in [(Side::Windlass, [1.0, 2.0, 3.0]), (Side::Baseline, [4.0; 3])] {
            samples.into_iter().for_each(|sample| figures.about(side, "steady", "").add("cpu_ms", "", sample));
        }
        let flat = json(&figures, &Options::parse_from(["bench"]));
        assert_eq!(["steady_cpu", "steady_cpu_min", "steady_cpu_max"].map(|key| flat[key].clone()), [0.5, 0.25, 0.75]);
        assert!(markdown(&figures, "").contains("0.250..0.750"));
    }

    #[test]
    fn numbers_have_three_significant_digits() {
        assert_eq!([0.0, 7000.0, 1234.6, 12.34, 0.04567].map(number), ["0", "7000", "1235", "12.3", "0.0457"]);
    }
}
