//! Who holds how much of the budget, and who may have more.

use std::collections::{HashMap, VecDeque};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Holder {
    pub id: u64,
    /// The same for all passes of one plugin.
    pub account: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Granted,
    Wait,
    /// It overdraws already, and there is no more.
    Refused,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub available: usize,
    pooled: usize,
    by_account: HashMap<u64, usize>,
    /// The one holder outside the pool, and all that it holds.
    overdraft: Option<(u64, usize)>,
    line: VecDeque<u64>,
}

impl Ledger {
    pub fn new(available: usize) -> Self {
        Self { available, ..Self::default() }
    }

    fn overdrawn(&self) -> usize {
        self.overdraft.map_or(0, |(_, bytes)| bytes)
    }

    fn overdraws(&self, holder: Holder) -> bool {
        self.overdraft.is_some_and(|(id, _)| id == holder.id)
    }

    pub fn held(&self) -> usize {
        self.pooled + self.overdrawn()
    }

    pub fn waiting(&self) -> usize {
        self.line.len()
    }

    pub fn fits(&self, holder: Holder, more: usize) -> bool {
        let of_account = self.by_account.get(&holder.account).unwrap_or(&0);
        if self.overdraws(holder) {
            // A quarter stays for other accounts.
            return self.overdrawn() + more + self.pooled.max(of_account + self.available / 4) <= self.available;
        }
        let pool = (self.available / 2).min(self.available.saturating_sub(self.overdrawn()));
        of_account + more <= pool.saturating_sub(self.pooled + more)
    }

    /// Whether the holder of `held` bytes may `take` more.
    pub fn ask(&mut self, holder: Holder, held: usize, more: usize) -> Answer {
        if !self.overdraws(holder) && !self.fits(holder, more) {
            if !self.line.contains(&holder.id) {
                self.line.push_back(holder.id);
            }
            if self.overdraft.is_some() || self.line[0] != holder.id {
                return Answer::Wait;
            }
            self.release(holder, held);
            self.overdraft = Some((holder.id, held));
        }
        if self.fits(holder, more) { Answer::Granted } else { Answer::Refused }
    }

    pub fn leave_line(&mut self, holder: Holder) {
        self.line.retain(|id| *id != holder.id);
    }

    pub fn take(&mut self, holder: Holder, bytes: usize) {
        match &mut self.overdraft {
            Some((id, held)) if *id == holder.id => *held += bytes,
            _ => {
                self.pooled += bytes;
                *self.by_account.entry(holder.account).or_default() += bytes;
            }
        }
    }

    /// `held` is all that the holder has taken.
    pub fn release(&mut self, holder: Holder, held: usize) {
        if self.overdraft.take_if(|(id, _)| *id == holder.id).is_none()
            && let Some(of_account) = self.by_account.get_mut(&holder.account)
        {
            self.pooled -= held;
            *of_account -= held;
            if *of_account == 0 {
                self.by_account.remove(&holder.account);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AVAILABLE: usize = 1000;

    /// Takes the bytes if they are granted.
    fn ask(ledger: &mut Ledger, holder: Holder, held: usize, more: usize) -> Answer {
        let answer = ledger.ask(holder, held, more);
        if answer != Answer::Wait {
            ledger.leave_line(holder);
        }
        if answer == Answer::Granted {
            ledger.take(holder, more);
        }
        answer
    }

    #[test]
    fn passes_that_each_need_up_to_half_all_finish_and_never_hold_more_than_there_is() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut ledger = Ledger::new(AVAILABLE);
            let pass = |id| (Holder { id, account: random.u64(..3) }, 0, random.usize(1..=AVAILABLE / 2));
            let mut passes = Vec::from_iter((0..20).map(pass));
            for _ in 0..100_000 {
                let Some(index) = random.choice(0..passes.len()) else { break };
                let (holder, held, needed) = &mut passes[index];
                if held == needed {
                    ledger.release(*holder, *held);
                    passes.swap_remove(index);
                    continue;
                }
                let more = random.usize(1..=*needed - *held);
                match ask(&mut ledger, *holder, *held, more) {
                    Answer::Granted => *held += more,
                    answer => assert_eq!(answer, Answer::Wait, "seed {seed}"),
                }
                assert_eq!(ledger.held(), passes.iter().map(|(_, held, _)| held).sum::<usize>(), "seed {seed}");
                assert!(ledger.held() <= AVAILABLE, "seed {seed}");
            }
            assert!(passes.is_empty() && ledger.held() == 0 && ledger.by_account.is_empty(), "seed {seed}");
        }
    }

    #[test]
    fn a_plugin_that_takes_all_it_can_leaves_room_for_another() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ledger, mut held) = (Ledger::new(AVAILABLE), [0; 16]);
            for _ in 0..2000 {
                let (id, most) = (random.usize(..held.len()), random.usize(1..AVAILABLE));
                let more = random.usize(1..=most);
                if ask(&mut ledger, Holder { id: id as u64, account: 1 }, held[id], more) == Answer::Granted {
                    held[id] += more;
                }
            }
            assert_eq!(
                ask(&mut ledger, Holder { id: 100, account: 2 }, 0, AVAILABLE / 16),
                Answer::Granted,
                "seed {seed}"
            );
        }
    }
}
