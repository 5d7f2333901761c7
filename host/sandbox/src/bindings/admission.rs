//! The interface `admission`.

use wasmtime::{Result, component::Resource};
use windlass_core::abi::admission::{Operation, Refusal, Review, Verdict};

use super::{generated::wit::admission, host::Host};

impl admission::Host for Host {}

impl admission::HostReview for Host {
    fn hook(&mut self, review: Resource<Review>) -> Result<String> {
        Ok(self.table.get(&review)?.hook.clone())
    }

    fn operation(&mut self, review: Resource<Review>) -> Result<admission::Operation> {
        Ok(match self.table.get(&review)?.operation {
            Operation::Create => admission::Operation::Create,
            Operation::Update => admission::Operation::Update,
            Operation::Delete => admission::Operation::Delete,
        })
    }

    fn object(&mut self, review: Resource<Review>) -> Result<String> {
        Ok(self.table.get(&review)?.object.to_string())
    }

    fn old_object(&mut self, review: Resource<Review>) -> Result<Option<String>> {
        Ok(self.table.get(&review)?.old_object.as_deref().map(str::to_owned))
    }

    fn user(&mut self, review: Resource<Review>) -> Result<String> {
        Ok(self.table.get(&review)?.user.clone())
    }

    fn groups(&mut self, review: Resource<Review>) -> Result<Vec<String>> {
        Ok(self.table.get(&review)?.groups.clone())
    }

    fn dry_run(&mut self, review: Resource<Review>) -> Result<bool> {
        Ok(self.table.get(&review)?.dry_run)
    }

    fn settings(&mut self, review: Resource<Review>) -> Result<String> {
        Ok(self.table.get(&review)?.settings.to_string())
    }

    fn drop(&mut self, review: Resource<Review>) -> Result<()> {
        self.discard(review)
    }
}

impl admission::HostVerdict for Host {
    fn new(&mut self) -> Result<Resource<Verdict>> {
        Ok(self.table.push(Verdict::default())?)
    }

    fn refuse(&mut self, verdict: Resource<Verdict>, field: String, message: String) -> Result<()> {
        let refusal = Refusal { field: self.budget.take(field)?, message: self.budget.take(message)? };
        self.change(&verdict, |verdict| verdict.refusals.push(refusal))
    }

    fn warn(&mut self, verdict: Resource<Verdict>, message: String) -> Result<()> {
        let message = self.budget.take(message)?;
        self.change(&verdict, |verdict| verdict.warnings.push(message))
    }

    fn change(&mut self, verdict: Resource<Verdict>, before: String, after: String) -> Result<()> {
        let change = (self.budget.take(before)?, self.budget.take(after)?);
        self.table.get_mut(&verdict)?.change = Some(change);
        Ok(())
    }

    fn drop(&mut self, verdict: Resource<Verdict>) -> Result<()> {
        self.discard(verdict)
    }
}
