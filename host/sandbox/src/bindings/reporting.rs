//! The interface `reporting`.

use std::time::Duration;

use wasmtime::{Result, component::Resource};
use windlass_core::abi::report::{Condition, ConditionStatus, Event, EventType, Next, Outcome, Report, State};

use super::{
    generated::wit::{reporting, types},
    handles::{OutcomeAt, SharedOutcomes},
    host::{Answer, Host},
    reading::one_object,
};

impl Host {
    fn outcome(&self, outcome: &Resource<OutcomeAt>) -> Result<&Outcome> {
        let OutcomeAt { outcomes, index } = self.table.get(outcome)?;
        Ok(&outcomes.children[*index])
    }
}

impl reporting::Host for Host {}

impl reporting::HostOutcome for Host {
    fn key(&mut self, outcome: Resource<OutcomeAt>) -> Result<String> {
        Ok(self.outcome(&outcome)?.key.clone())
    }

    fn kind(&mut self, outcome: Resource<OutcomeAt>) -> Result<String> {
        Ok(self.outcome(&outcome)?.kind.clone())
    }

    fn name(&mut self, outcome: Resource<OutcomeAt>) -> Result<String> {
        Ok(self.outcome(&outcome)?.name.clone())
    }

    fn state(&mut self, outcome: Resource<OutcomeAt>) -> Result<reporting::State> {
        Ok(match self.outcome(&outcome)?.state.clone() {
            State::Created => reporting::State::Created,
            State::Updated => reporting::State::Updated,
            State::Unchanged => reporting::State::Unchanged,
            State::Deleted => reporting::State::Deleted,
            State::Kept => reporting::State::Kept,
            State::Absent => reporting::State::Absent,
            State::Blocked(why) => reporting::State::Blocked(why),
            State::Failed(error) => reporting::State::Failed(error.into()),
        })
    }

    async fn object(&mut self, outcome: Resource<OutcomeAt>) -> Answer<Option<String>> {
        self.budget.read()?;
        let index = self.table.get(&outcome)?.index;
        one_object(self.imports.outcome_object(index, None).await)
    }

    async fn select(&mut self, outcome: Resource<OutcomeAt>, pointers: Vec<String>) -> Answer<Option<String>> {
        self.budget.read()?;
        let pointers = pointers.into_iter().map(|pointer| self.budget.take(pointer)).collect::<Result<Vec<_>>>()?;
        let index = self.table.get(&outcome)?.index;
        one_object(self.imports.outcome_object(index, Some(&pointers)).await)
    }

    fn drop(&mut self, outcome: Resource<OutcomeAt>) -> Result<()> {
        self.discard(outcome)
    }
}

impl reporting::HostOutcomes for Host {
    fn error(&mut self, outcomes: Resource<SharedOutcomes>) -> Result<Option<types::Error>> {
        Ok(self.table.get(&outcomes)?.0.error.clone().map(Into::into))
    }

    fn children(&mut self, outcomes: Resource<SharedOutcomes>) -> Result<Vec<Resource<OutcomeAt>>> {
        let outcomes = self.table.get(&outcomes)?.0.clone();
        let handle = |index| Ok(self.table.push(OutcomeAt { outcomes: outcomes.clone(), index })?);
        (0..outcomes.children.len()).map(handle).collect()
    }

    fn drop(&mut self, outcomes: Resource<SharedOutcomes>) -> Result<()> {
        self.discard(outcomes)
    }
}

impl reporting::HostReport for Host {
    fn new(&mut self) -> Result<Resource<Report>> {
        Ok(self.table.push(Report::default())?)
    }

    fn set_body(&mut self, report: Resource<Report>, body: String) -> Result<()> {
        let body = self.budget.take(body)?;
        self.change(&report, |report| report.body = Some(body))
    }

    fn set_condition(
        &mut self,
        report: Resource<Report>,
        type_: String,
        status: reporting::Truth,
        reason: String,
        message: String,
    ) -> Result<()> {
        let condition = Condition {
            type_: self.budget.take(type_)?,
            status: match status {
                reporting::Truth::True => ConditionStatus::True,
                reporting::Truth::False => ConditionStatus::False,
                reporting::Truth::Unknown => ConditionStatus::Unknown,
            },
            reason: self.budget.take(reason)?,
            message: self.budget.take(message)?,
        };
        self.change(&report, |report| {
            report.removed_conditions.retain(|removed| *removed != condition.type_);
            match report.conditions.iter_mut().find(|earlier| earlier.type_ == condition.type_) {
                Some(earlier) => *earlier = condition,
                None => report.conditions.push(condition),
            }
        })
    }

    fn remove_condition(&mut self, report: Resource<Report>, type_: String) -> Result<()> {
        let type_ = self.budget.take(type_)?;
        self.change(&report, |report| {
            report.conditions.retain(|condition| condition.type_ != type_);
            if !report.removed_conditions.contains(&type_) {
                report.removed_conditions.push(type_);
            }
        })
    }

    fn add_event(
        &mut self,
        report: Resource<Report>,
        type_: reporting::Severity,
        reason: String,
        action: String,
        note: String,
    ) -> Result<()> {
        let event = Event {
            type_: match type_ {
                reporting::Severity::Normal => EventType::Normal,
                reporting::Severity::Warning => EventType::Warning,
            },
            reason: self.budget.take(reason)?,
            action: self.budget.take(action)?,
            note: self.budget.take(note)?,
        };
        self.change(&report, |report| report.events.push(event))
    }

    fn next_after(&mut self, report: Resource<Report>, milliseconds: u64) -> Result<()> {
        self.change(&report, |report| report.next = Some(Next::After(Duration::from_millis(milliseconds))))
    }

    fn next_retry(&mut self, report: Resource<Report>) -> Result<()> {
        self.change(&report, |report| report.next = Some(Next::Retry))
    }

    fn next_when_changed(&mut self, report: Resource<Report>) -> Result<()> {
        self.change(&report, |report| report.next = Some(Next::WhenChanged))
    }

    fn drop(&mut self, report: Resource<Report>) -> Result<()> {
        self.discard(report)
    }
}
