//! The interfaces `pass` and `cluster`.

use wasmtime::{Result, component::Resource};
use windlass_core::abi::{
    error::Error,
    guest::{Json, Namespaces, Query, Request},
};

use super::{
    generated::wit::{cluster, pass},
    host::{Answer, Host},
};

impl pass::Host for Host {}

impl pass::HostRequest for Host {
    fn controller(&mut self, request: Resource<Request>) -> Result<String> {
        Ok(self.table.get(&request)?.controller.clone())
    }

    fn parent(&mut self, request: Resource<Request>) -> Result<String> {
        Ok(self.table.get(&request)?.parent.to_string())
    }

    fn settings(&mut self, request: Resource<Request>) -> Result<String> {
        Ok(self.table.get(&request)?.settings.to_string())
    }

    fn drop(&mut self, request: Resource<Request>) -> Result<()> {
        self.discard(request)
    }
}

impl cluster::HostQuery for Host {
    fn new(&mut self, api_version: String, kind: String) -> Result<Resource<Query>> {
        let api_version = self.budget.take(api_version)?;
        let kind = self.budget.take(kind)?;
        Ok(self.table.push(Query { api_version, kind, ..Query::default() })?)
    }

    fn in_namespace(&mut self, query: Resource<Query>, namespace: String) -> Result<()> {
        let namespace = self.budget.take(namespace)?;
        self.change(&query, |query| query.namespaces = Namespaces::One(namespace))
    }

    fn in_all_namespaces(&mut self, query: Resource<Query>) -> Result<()> {
        self.change(&query, |query| query.namespaces = Namespaces::All)
    }

    fn with_labels(&mut self, query: Resource<Query>, selector: String) -> Result<()> {
        let selector = self.budget.take(selector)?;
        self.change(&query, |query| query.labels = Some(selector))
    }

    fn metadata_only(&mut self, query: Resource<Query>) -> Result<()> {
        self.change(&query, |query| query.metadata_only = true)
    }

    fn live(&mut self, query: Resource<Query>) -> Result<()> {
        self.change(&query, |query| query.live = true)
    }

    fn select(&mut self, query: Resource<Query>, pointers: Vec<String>) -> Result<()> {
        let pointers = pointers.into_iter().map(|pointer| self.budget.take(pointer)).collect::<Result<_>>()?;
        self.change(&query, |query| query.pointers = Some(pointers))
    }

    fn drop(&mut self, query: Resource<Query>) -> Result<()> {
        self.discard(query)
    }
}

pub(super) fn one_object(read: Result<Option<Json>, Error>) -> Answer<Option<String>> {
    Ok(read.map(|object| object.as_deref().map(str::to_owned)).map_err(Into::into))
}

impl Host {
    /// The host remembers each read with its query, so a query counts again whenever it is used.
    fn read_with(&mut self, query: &Resource<Query>) -> Result<Query> {
        self.budget.read()?;
        let query = self.table.get(query)?;
        let namespace = if let Namespaces::One(namespace) = &query.namespaces { namespace.len() } else { 0 };
        let labels = query.labels.as_ref().map_or(0, String::len);
        let pointers: usize = query.pointers.iter().flatten().map(String::len).sum();
        self.budget.hand_over(query.api_version.len() + query.kind.len() + namespace + labels + pointers)?;
        Ok(query.clone())
    }
}

impl cluster::Host for Host {
    async fn get(&mut self, query: Resource<Query>, name: String) -> Answer<Option<String>> {
        let query = self.read_with(&query)?;
        let name = self.budget.take(name)?;
        one_object(self.imports.get(&query, &name).await)
    }

    async fn list(&mut self, query: Resource<Query>) -> Answer<Vec<String>> {
        let query = self.read_with(&query)?;
        Ok(match self.imports.list(&query).await {
            Ok(objects) => {
                self.budget.check_fits(objects.iter().map(|object| object.len()).sum())?;
                Ok(objects.into_iter().map(|object| object.to_string()).collect())
            }
            Err(error) => Err(error.into()),
        })
    }

    async fn get_child(&mut self, key: String) -> Answer<Option<String>> {
        self.budget.read()?;
        let key = self.budget.take(key)?;
        one_object(self.imports.child(&key).await)
    }

    async fn list_children(&mut self) -> Answer<Vec<(String, String)>> {
        self.budget.read()?;
        Ok(match self.imports.children().await {
            Ok(children) => {
                self.budget.check_fits(children.iter().map(|(_, object)| object.len()).sum())?;
                Ok(children.into_iter().map(|(key, object)| (key, object.to_string())).collect())
            }
            Err(error) => Err(error.into()),
        })
    }
}
