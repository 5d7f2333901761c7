//! The interface `planning`.

use wasmtime::{Result, component::Resource};
use windlass_core::abi::plan::{Child, Lifetime, Mode, Plan, Subresource};

use super::{generated::wit::planning, host::Host};

impl planning::Host for Host {}

impl Host {
    fn add_option(
        &mut self,
        child: &Resource<Child>,
        list: fn(&mut Child) -> &mut Vec<String>,
        text: String,
    ) -> Result<()> {
        let text = self.budget.take(text)?;
        self.change(child, |child| list(child).push(text))
    }
}

impl planning::HostChild for Host {
    fn new(&mut self, key: String, object: String) -> Result<Resource<Child>> {
        // In a plan a child has no handle any more, but still takes room.
        self.budget.hand_over(size_of::<Child>())?;
        let key = self.budget.take(key)?;
        let object = self.budget.take(object)?.into();
        Ok(self.table.push(Child { key, object, ..Child::default() })?)
    }

    fn set_mode(&mut self, child: Resource<Child>, mode: planning::Mode) -> Result<()> {
        let mode = match mode {
            planning::Mode::Apply => Mode::Apply,
            planning::Mode::Create => Mode::Create,
            planning::Mode::Keep => Mode::Keep,
            planning::Mode::Delete => Mode::Delete,
            planning::Mode::Patch => Mode::Patch,
        };
        self.change(&child, |child| child.mode = mode)
    }

    fn set_lifetime(&mut self, child: Resource<Child>, lifetime: planning::Lifetime) -> Result<()> {
        let lifetime = match lifetime {
            planning::Lifetime::Managed => Lifetime::Managed,
            planning::Lifetime::Parent => Lifetime::Parent,
            planning::Lifetime::Forever => Lifetime::Forever,
        };
        self.change(&child, |child| child.lifetime = Some(lifetime))
    }

    fn decline_owner_reference(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.decline_owner_reference = true)
    }

    fn after(&mut self, child: Resource<Child>, key: String) -> Result<()> {
        self.add_option(&child, |child| &mut child.after, key)
    }

    fn requires(&mut self, child: Resource<Child>, key: String) -> Result<()> {
        self.add_option(&child, |child| &mut child.requires, key)
    }

    fn initial(&mut self, child: Resource<Child>, pointer: String) -> Result<()> {
        self.add_option(&child, |child| &mut child.initial, pointer)
    }

    fn adopt(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.adopt = true)
    }

    fn take_fields_from(&mut self, child: Resource<Child>, manager: String) -> Result<()> {
        self.add_option(&child, |child| &mut child.take_fields_from, manager)
    }

    fn replace(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.replace = true)
    }

    fn withdraw(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.withdraw = true)
    }

    fn ordered_deletion(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.ordered_deletion = true)
    }

    fn evict(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.mode = Mode::Evict)
    }

    fn once(&mut self, child: Resource<Child>, token: String) -> Result<()> {
        let token = self.budget.take(token)?;
        self.change(&child, |child| child.once = Some(token))
    }

    fn restore(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| (child.restore, child.withdraw) = (true, true))
    }

    fn write_status(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.subresource = Some(Subresource::Status))
    }

    fn write_scale(&mut self, child: Resource<Child>) -> Result<()> {
        self.change(&child, |child| child.subresource = Some(Subresource::Scale))
    }

    fn drop(&mut self, child: Resource<Child>) -> Result<()> {
        self.discard(child)
    }
}

impl planning::HostPlan for Host {
    fn new(&mut self) -> Result<Resource<Plan>> {
        Ok(self.table.push(Plan::default())?)
    }

    fn add(&mut self, plan: Resource<Plan>, child: Resource<Child>) -> Result<()> {
        let child = self.table.delete(child)?;
        self.change(&plan, |plan| plan.children.push(child))
    }

    fn prune_nothing(&mut self, plan: Resource<Plan>) -> Result<()> {
        self.change(&plan, |plan| plan.prune_nothing = true)
    }

    fn keep_group(&mut self, plan: Resource<Plan>, name: String) -> Result<()> {
        let name = self.budget.take(name)?;
        self.change(&plan, |plan| plan.kept_groups.push(name))
    }

    fn drop(&mut self, plan: Resource<Plan>) -> Result<()> {
        self.discard(plan)
    }
}
