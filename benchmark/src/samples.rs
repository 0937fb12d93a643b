//! One figure, taken once in each round.

use std::fmt;

#[derive(Clone, Default)]
pub(crate) struct Samples(Vec<f64>);

impl Samples {
    pub(crate) fn add(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|other| *other < sample), sample);
    }

    pub(crate) fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }

    pub(crate) fn range(&self) -> (f64, f64) {
        (self.0[0], self.0[self.0.len() - 1])
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = self.range();
        write!(f, "{} ({}–{})", Figure(self.median()), Figure(least), Figure(most))
    }
}

/// Shows three digits, which is more than these measurements hold.
pub(crate) struct Figure(pub(crate) f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = 2 - self.0.max(1.0).log10() as i32;
        if decimals > 0 {
            return write!(f, "{:.*}", decimals as usize, self.0);
        }
        let unit = 10_f64.powi(-decimals);
        let mut digits = format!("{}", (self.0 / unit).round() * unit);
        for place in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(place, ',');
        }
        f.write_str(&digits)
    }
}
