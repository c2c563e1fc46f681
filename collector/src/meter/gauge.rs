//! Integrates a sensor that gives only power.

use super::counter::Mark;
use super::flag;
use super::source::Sample;

pub struct Gauge {
    max_watts: f64,
    /// The integral up to the last sample, and that sample's watts.
    previous: Option<(Mark, f64)>,
}

impl Gauge {
    pub fn new(max_watts: f64) -> Gauge {
        Gauge {
            max_watts,
            previous: None,
        }
    }

    pub fn restart(&mut self) {
        self.previous = None;
    }

    /// Adds the trapezoid since the sample before, and returns the integral so far.
    pub fn observe(&mut self, sample: Sample) -> Result<Mark, &'static str> {
        let watts = sample.count as f64 * 1e-6;
        // Firmware says "unknown" with 0, or with all ones: 4.29 MW.
        if watts == 0.0 || watts > self.max_watts {
            return Err(flag::IMPOSSIBLE);
        }
        let at_s = sample.at_s();
        let joules = self.previous.map_or(0.0, |(mark, earlier_watts)| {
            mark.joules + watts.midpoint(earlier_watts) * (at_s - mark.at_s)
        });
        let mark = Mark {
            joules,
            at_s,
            width_s: 0.0,
        };
        self.previous = Some((mark, watts));
        Ok(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(at_s: f64, microwatts: u64) -> Sample {
        Sample {
            count: microwatts,
            before_s: at_s,
            after_s: at_s,
        }
    }

    #[test]
    fn uneven_samples_are_weighted_by_time() {
        let mut gauge = Gauge::new(2000.0);
        gauge.observe(sample(1.0, 10_000_000)).unwrap();
        gauge.observe(sample(4.0, 10_000_000)).unwrap();
        assert_eq!(gauge.observe(sample(5.0, 30_000_000)).unwrap().joules, 50.0);
    }

    #[test]
    fn the_firmwares_unknown_is_a_fault() {
        for microwatts in [0, u64::from(u32::MAX) * 1000] {
            assert_eq!(
                Gauge::new(2000.0).observe(sample(0.0, microwatts)).err(),
                Some(flag::IMPOSSIBLE)
            );
        }
    }
}
