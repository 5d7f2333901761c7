//! Comparing Kubernetes quantities.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// The number that a quantity such as `1Gi`, `500m` or `1e3` stands for, or none if it is malformed.
pub fn amount(quantity: &Quantity) -> Option<f64> {
    let number = quantity.0.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &quantity.0[number.len()..];
    let number: f64 = number.parse().ok()?;
    let power = |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, each)| **each == suffix).map(|(power, _)| power);
    let scaled = |base: f64, suffixes: &[&str]| power(suffixes).map(|power| number * base.powi(power));
    scaled(1000.0, &["", "k", "M", "G", "T", "P", "E"])
        .or_else(|| scaled(1024.0, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]))
        .or_else(|| power(&["", "m", "u", "n"]).map(|power| number / 1000f64.powi(power)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read() {
        let read = |text: &str| amount(&Quantity(text.into()));
        assert_eq!(read("1Gi"), read("1024Mi"));
        assert_eq!([read("1G"), read("500m"), read("1e3"), read("2E")], [1e9, 0.5, 1e3, 2e18].map(Some));
        assert_eq!([read(""), read("Gi"), read("1GB"), read("inf")], [None; 4]);
    }
}
