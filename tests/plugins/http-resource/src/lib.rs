//! Keeps one resource in an HTTP service for each parent, and deletes it when the parent goes.

use windlass_sdk::prelude::*;

/// A resource at SERVICE/resources/NAMESPACE/NAME.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "test.windlass.dev", version = "v1", kind = "HttpResource", namespaced)]
pub struct HttpResourceSpec {
    /// The service's base URL.
    service: String,
    #[serde(default)]
    content: String,
}

impl HttpResource {
    fn url(&self) -> String {
        format!("{}/resources/{}/{}", self.spec.service, self.namespace().unwrap_or_default(), self.name_any())
    }
}

#[derive(Default)]
struct HttpResources;
plugin!(HttpResources);

impl Controller for HttpResources {
    type Parent = HttpResource;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<HttpResource>().finalize(delete);
    }

    fn desire(&mut self, resource: &HttpResource, cx: &Context) -> Result<Plan> {
        put(resource, cx).map(|()| Plan::new())
    }

    fn status(&mut self, _: &HttpResource, _: &Context, outcomes: &Outcomes) -> Result<Report> {
        Ok(match outcomes.error() {
            None => Report::new().condition("Ready", true, "Stored", "the service has the resource"),
            Some(error) => Report::new().condition("Ready", false, "NotStored", describe(error)),
        })
    }
}

fn put(resource: &HttpResource, cx: &Context) -> Result {
    let stored = cx.send(http::Request::get(resource.url()))?;
    match stored.status {
        200 if stored.text() == resource.spec.content => return Ok(()),
        200 | 404 => {}
        status => return Err(unexpected("GET", status)),
    }
    let answer = cx.send(http::Request::put(resource.url()).body(resource.spec.content.as_str()))?;
    if answer.is_success() { Ok(()) } else { Err(unexpected("PUT", answer.status)) }
}

fn delete(resource: &HttpResource, cx: &Context) -> Result<Finalized> {
    let not_yet = |reason, message: String| Report::new().condition("Ready", false, reason, message);
    Ok(match cx.send(http::Request::delete(resource.url()))?.status {
        200 | 204 | 404 => Finalized::Done,
        202 => Finalized::NotYet(
            not_yet("Deleting", "the service is deleting the resource".into()).next(Next::After(Duration::seconds(1))),
        ),
        status => Finalized::NotYet(not_yet("NotDeleted", describe(&unexpected("DELETE", status)))),
    })
}

fn unexpected(method: &str, status: u16) -> Error {
    Error::new(Cause::Unavailable, format!("the service answered {method} with {status}"))
}

fn describe(error: &Error) -> String {
    format!("{}: {error}", error.cause())
}
