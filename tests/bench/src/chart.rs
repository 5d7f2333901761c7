//! The scores as bars against their targets.

use crate::{report::number, targets::Score};

const ROW: usize = 28;
const TOP: usize = 40;
const LEFT: f64 = 310.0;
/// The length of a bar of 1, and the greatest value that is drawn to scale.
const UNIT: f64 = 200.0;
const LONGEST: f64 = 1.6;
/// Mid tones, which show on white and on black.
const INK: &str = "#747c86";
const MET: &str = "#2f81d6";
const MISSED: &str = "#d9690f";

fn x(value: f64) -> f64 {
    LEFT + value.min(LONGEST) * UNIT
}

fn row(index: usize, score: &Score) -> String {
    let Score { label, at_most, measured, .. } = score;
    let (y, colour) = (TOP + index * ROW, if score.is_met() { MET } else { MISSED });
    let (length, target) = (x(measured.value) - LEFT, x(*at_most));
    format!(
        r#"<g transform="translate(0 {y})">
<text x="{}" y="13" text-anchor="end">{label}</text>
<rect x="{LEFT}" y="2" width="{length:.1}" height="14" fill="{colour}"/>
<path d="M{target:.1} -2v22" stroke="{INK}" stroke-width="3"/>
<text x="{}" y="13"><tspan fill="{colour}" font-weight="bold">{} {}</tspan>, at most {at_most}</text>
</g>
"#,
        LEFT - 10.0,
        x(LONGEST) + 12.0,
        number(measured.value),
        score.verdict(),
    )
}

pub fn svg(scores: &[Score]) -> String {
    let bottom = TOP + scores.len() * ROW;
    let rows: String = scores.iter().enumerate().map(|(index, score)| row(index, score)).collect();
    let grid = [0.0, 0.5, 1.0, 1.5].map(|value| {
        let (x, top, below) = (x(value), TOP - 6, bottom + 14);
        format!(
            r#"<path d="M{x} {top}V{bottom}" stroke="{INK}" opacity="0.3"/>
<text x="{x}" y="{below}" text-anchor="middle">{value}</text>
"#
        )
    });
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {}" role="img" font-family="sans-serif" font-size="13" fill="{INK}">
<title>Windlass's benchmark results against their targets</title>
<text x="{LEFT}" y="20" font-weight="bold">Shorter is better. The upright mark is the target.</text>
{}{rows}</svg>
"#,
        bottom + 24,
        grid.concat(),
    )
}
