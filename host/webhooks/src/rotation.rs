//! Which certificate to serve and which CAs to publish, so that a change of certificate fails no request.
//!
//! Every replica decides for itself, from what is stored: both CAs are published, then the new certificate is served,
//! and then the old CA goes.

use std::time::{Duration, Instant, SystemTime};

use crate::{bundle::Bundle, certificate::Certificate};

/// For every API server to see a new bundle.
const SETTLE: Duration = Duration::from_secs(5);
/// For every replica to switch.
const OVERLAP: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Rotation {
    pub serving: Option<Certificate>,
    wanted: Option<Certificate>,
    /// The CAs of all that any replica may still serve.
    in_use: Bundle,
    /// Since when the next step has been safe, as far as the bundles show.
    clear_since: Option<Instant>,
    is_finished: bool,
}

impl Rotation {
    /// `wanted` is the stored certificate, and `bundles` are those of every client.
    pub fn step(&mut self, wanted: &Certificate, bundles: &[Bundle], now: Instant) {
        if self.wanted.as_ref() != Some(wanted) {
            self.wanted = Some(wanted.clone());
            self.in_use = self.in_use.with(&wanted.authorities);
            self.clear_since = None;
            self.is_finished = false;
        }
        let trusts_wanted = |bundle: &Bundle| bundle.contains(&wanted.authorities);
        if self.serving.as_ref() != Some(wanted) {
            let working = self.serving.as_ref().filter(|serving| !serving.has_expired_by(SystemTime::now()));
            let at_risk: Vec<_> =
                bundles.iter().filter(|bundle| working.is_some_and(|it| bundle.contains(&it.authorities))).collect();
            if !at_risk.is_empty() && !self.has_held(at_risk.into_iter().all(trusts_wanted), SETTLE, now) {
                return;
            }
            self.serving = Some(wanted.clone());
            self.clear_since = None;
        }
        if self.has_held(bundles.iter().all(trusts_wanted), OVERLAP, now) {
            self.in_use = wanted.authorities.clone();
            self.is_finished = true;
        }
    }

    fn has_held(&mut self, holds: bool, time: Duration, now: Instant) -> bool {
        self.clear_since = holds.then(|| self.clear_since.unwrap_or(now));
        self.clear_since.is_some_and(|since| now - since >= time)
    }

    /// What a client's bundle should be. Until the end it keeps what it has, which an older replica may need.
    pub fn bundle(&self, present: &Bundle) -> Bundle {
        if self.is_finished { self.in_use.clone() } else { present.with(&self.in_use) }
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::certificate::issue;

    fn certificate() -> Certificate {
        Certificate::parse(&issue(&["a".into()].into(), SystemTime::now()).unwrap()).unwrap()
    }

    #[test]
    fn every_replica_is_trusted_throughout_and_the_old_ca_goes() {
        let (old, new) = (certificate(), certificate());
        let start = Instant::now();
        for (leader_lag, standby_lag) in [(0, 0), (0, 20), (40, 0)] {
            let mut replicas = [Rotation::default(), Rotation::default()];
            let mut history = vec![old.authorities.clone()];
            for second in 0..120_usize {
                for (replica, lag) in replicas.iter_mut().zip([leader_lag, standby_lag]) {
                    let wanted = if second > lag { &new } else { &old };
                    let seen = history[second.saturating_sub(lag)].clone();
                    replica.step(wanted, &[seen], start + Duration::from_secs(second as u64));
                }
                history.push(replicas[0].bundle(&history[second]));
                // An API server is a little behind too.
                for bundle in &history[second.saturating_sub(2)..] {
                    let is_trusted = |it: &Rotation| bundle.contains(&it.serving.as_ref().unwrap().authorities);
                    assert!(replicas.iter().all(is_trusted), "at {second} s with {leader_lag} and {standby_lag}");
                }
            }
            assert_eq!(history.last(), Some(&new.authorities));
        }
    }

    #[test]
    fn a_bundle_that_cannot_be_written_keeps_the_old_certificate_in_service() {
        let (old, new) = (certificate(), certificate());
        let start = Instant::now();
        let mut rotation = Rotation::default();
        rotation.step(&old, &[], start);
        let bundles = [old.authorities.clone(), old.authorities.with(&new.authorities), Bundle::default()];
        for hours in [0, 1] {
            rotation.step(&new, &bundles, start + Duration::from_secs(hours * 3600));
        }
        assert_eq!(rotation.serving, Some(old.clone()));
        assert_eq!(rotation.bundle(&Bundle::default()), bundles[1]);
    }
}
