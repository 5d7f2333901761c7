//! Summaries of samples, of which there must be at least one.

fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub fn median(samples: &[f64]) -> f64 {
    let sorted = sorted(samples);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The least sample that this many percent do not exceed.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    sorted(samples)[(samples.len() * percent).div_ceil(100).max(1) - 1]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub value: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    /// Its value is the median.
    pub fn of(samples: &[f64]) -> Self {
        Self { value: median(samples), min: percentile(samples, 0), max: percentile(samples, 100) }
    }

    /// The ratio of the medians. It spreads as the ratios of the rounds do, or of all pairs if the counts differ.
    pub fn of_ratio(above: &[f64], below: &[f64]) -> Self {
        let ratios: Vec<_> = if above.len() == below.len() {
            above.iter().zip(below).map(|(a, b)| a / b).collect()
        } else {
            above.iter().flat_map(|a| below.iter().map(move |b| a / b)).collect()
        };
        Self { value: median(above) / median(below), ..Self::of(&ratios) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_or_between_the_two() {
        assert_eq!([median(&[7.0]), median(&[9.0, 1.0, 2.0]), median(&[4.0, 1.0, 9.0, 2.0])], [7.0, 2.0, 3.0]);
    }

    #[test]
    fn a_percentile_is_a_sample_by_rank() {
        let samples: Vec<_> = (1..=300).rev().map(f64::from).collect();
        assert_eq!([0, 50, 99, 100].map(|percent| percentile(&samples, percent)), [1.0, 150.0, 297.0, 300.0]);
        assert_eq!(percentile(&[1.0, 2.0], 99), 2.0);
    }

    #[test]
    fn a_ratio_spreads_over_the_rounds() {
        assert_eq!(Spread::of_ratio(&[1.0, 2.0, 6.0], &[4.0, 1.0, 4.0]), Spread { value: 0.5, min: 0.25, max: 2.0 });
        assert_eq!(Spread::of_ratio(&[4.0], &[1.0, 2.0, 8.0]), Spread { value: 2.0, min: 0.5, max: 4.0 });
    }
}
