//! The interface `http`.

use std::time::Duration;

use wasmtime::{Result, component::Resource};
use windlass_core::abi::guest::{ClientCertificate, HttpRequest, HttpResponse};

use super::{
    generated::wit::http,
    host::{Answer, Host},
};

/// The host keeps a response for as long as the guest holds its handle, so it counts as the guest's memory.
fn held_bytes(response: &HttpResponse) -> usize {
    response.body.len() + response.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
}

impl http::Host for Host {
    async fn send(&mut self, request: Resource<HttpRequest>) -> Answer<Resource<HttpResponse>> {
        self.budget.http_request()?;
        let request = self.table.delete(request)?;
        Ok(match self.imports.http(request).await {
            Ok(response) => {
                self.budget.hold_memory(held_bytes(&response)).await?;
                Ok(self.table.push(response)?)
            }
            Err(error) => Err(error.into()),
        })
    }
}

impl http::HostRequest for Host {
    fn new(&mut self, method: String, url: String) -> Result<Resource<HttpRequest>> {
        let method = self.budget.take(method)?;
        let url = self.budget.take(url)?;
        Ok(self.table.push(HttpRequest { method, url, ..HttpRequest::default() })?)
    }

    fn add_header(&mut self, request: Resource<HttpRequest>, name: String, value: String) -> Result<()> {
        let header = (self.budget.take(name)?, self.budget.take(value)?);
        self.change(&request, |request| request.headers.push(header))
    }

    fn set_body(&mut self, request: Resource<HttpRequest>, body: Vec<u8>) -> Result<()> {
        let body = self.budget.take(body)?;
        self.change(&request, |request| request.body = body)
    }

    fn set_timeout(&mut self, request: Resource<HttpRequest>, milliseconds: u64) -> Result<()> {
        self.change(&request, |request| request.timeout = Some(Duration::from_millis(milliseconds)))
    }

    fn set_side_effect_free(&mut self, request: Resource<HttpRequest>, free: bool) -> Result<()> {
        self.change(&request, |request| request.side_effect_free = Some(free))
    }

    fn set_client_certificate(&mut self, request: Resource<HttpRequest>, chain: String, key: String) -> Result<()> {
        let certificate = ClientCertificate { chain: self.budget.take(chain)?, key: self.budget.take(key)? };
        self.change(&request, |request| request.client_certificate = Some(certificate))
    }

    fn drop(&mut self, request: Resource<HttpRequest>) -> Result<()> {
        self.discard(request)
    }
}

impl http::HostResponse for Host {
    fn status(&mut self, response: Resource<HttpResponse>) -> Result<u16> {
        Ok(self.table.get(&response)?.status)
    }

    fn headers(&mut self, response: Resource<HttpResponse>) -> Result<Vec<(String, String)>> {
        Ok(self.table.get(&response)?.headers.clone())
    }

    fn body(&mut self, response: Resource<HttpResponse>) -> Result<Vec<u8>> {
        Ok(self.table.get(&response)?.body.clone())
    }

    fn drop(&mut self, response: Resource<HttpResponse>) -> Result<()> {
        self.budget.release_memory(held_bytes(&self.table.delete(response)?));
        Ok(())
    }
}
