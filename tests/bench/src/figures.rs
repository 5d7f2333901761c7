//! The samples that the scenarios have taken.

use parking_lot::Mutex;

use crate::options::Side;

/// One thing that was measured. Its key ends in its unit.
#[derive(Clone)]
pub struct Figure {
    pub key: String,
    pub label: String,
    samples: Vec<(Side, f64)>,
}

impl Figure {
    pub fn of(&self, side: Side) -> Option<Vec<f64>> {
        let samples: Vec<_> = self.samples.iter().filter(|(of, _)| *of == side).map(|(_, value)| *value).collect();
        (!samples.is_empty()).then_some(samples)
    }
}

#[derive(Default)]
pub struct Figures(Mutex<Vec<Figure>>);

impl Figures {
    /// For samples of one side, whose keys and labels start with these.
    pub fn about<'a>(&'a self, side: Side, key: &'a str, label: impl Into<String>) -> Topic<'a> {
        Topic { figures: self, side, key, label: label.into() }
    }

    pub fn all(&self) -> Vec<Figure> {
        self.0.lock().clone()
    }

    pub fn samples(&self, key: &str, side: Side) -> Option<Vec<f64>> {
        self.0.lock().iter().find(|figure| figure.key == key)?.of(side)
    }
}

pub struct Topic<'a> {
    figures: &'a Figures,
    side: Side,
    key: &'a str,
    label: String,
}

impl Topic<'_> {
    pub fn add(&self, key: &str, label: &str, value: f64) {
        let (key, label) = (format!("{}_{key}", self.key), format!("{}: {label}", self.label));
        eprintln!("  {:8} {key} {value:.3}", self.side.name());
        let mut figures = self.figures.0.lock();
        match figures.iter_mut().find(|figure| figure.key == key) {
            Some(figure) => figure.samples.push((self.side, value)),
            None => figures.push(Figure { key, label, samples: vec![(self.side, value)] }),
        }
    }
}
