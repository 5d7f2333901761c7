//! Keeps one record in an HTTP service for each `Record`. The service assigns the id.

use windlass_sdk::{
    Outside,
    http::{Request, encode},
    prelude::*,
};

/// A record in a service outside the cluster.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.windlass.dev", version = "v1", kind = "Record", namespaced, status = "RecordStatus")]
#[kube(printcolumn = r#"{"name": "ID", "type": "string", "jsonPath": ".status.id"}"#)]
pub struct RecordSpec {
    /// The service's base URL. It cannot change, since the id means nothing to another service.
    #[schemars(length(max = 128), pattern(r"^[^?#]+$"))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "url cannot change"}]))]
    url: String,
    /// What the record holds. Without it, the content is left alone.
    value: Option<String>,
    /// What the service offers for a create whose answer was lost. The default is IdempotencyKey.
    recovery: Option<Recovery>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
enum Recovery {
    IdempotencyKey,
    Search,
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecordStatus {
    /// The id that the service has assigned.
    id: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// How long the service may take to show a new record.
    grace: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { grace: Duration::seconds(30) }
    }
}

#[derive(Deserialize)]
struct Stored {
    id: String,
}

#[derive(Default)]
struct Records;
plugin!(Records);

impl Controller for Records {
    type Parent = Record;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Record>().finalize(delete);
    }

    fn desire(&mut self, record: &Record, cx: &Context<Settings>) -> Result<Plan> {
        let (id, stored) = outside(record, cx).ensure(|id| cx.send(Request::get(record.url_of(id)?))?.found())?;
        if let Some(value) = &record.spec.value
            && stored.json::<Value>()?["value"] != *value
        {
            cx.send(Request::put(record.url_of(&id)?).json(json!({"value": value}))?)?.success()?;
        }
        Ok(Plan::new())
    }

    fn status(&mut self, record: &Record, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        // The status only shows the id. An entry that cannot be recalled is among the outcomes already.
        let id = cx.journal().recall(&record.spec.url).ok().flatten().and_then(|entry| entry.id);
        let report = Report::new().body(RecordStatus { id });
        Ok(report.condition_from("Ready", outcomes, true, "Synced", "the service has the record"))
    }
}

fn outside<'a>(record: &'a Record, cx: &'a Context<Settings>) -> Outside<'a> {
    let create = |token: &str| {
        let body = json!({"name": record.name_any(), "value": record.spec.value, "token": token});
        let request = Request::post(record.collection()).header("Idempotency-Key", token).json(body)?;
        Ok(cx.send(request)?.success()?.json::<Stored>()?.id)
    };
    let search = |token: &str| {
        let found = cx.send(Request::get(format!("{}?token={token}", record.collection())))?.success()?;
        Ok(found.json::<Vec<Stored>>()?.pop().map(|stored| stored.id))
    };
    // The key is signed with the id, so an id that one URL has handed out is never used at another.
    let outside = cx.outside(&record.spec.url, create).grace(cx.settings.grace);
    match record.spec.recovery.unwrap_or(Recovery::IdempotencyKey) {
        Recovery::IdempotencyKey => outside.idempotent_for(Duration::minutes(24 * 60)),
        Recovery::Search => outside.search(search),
        Recovery::None => outside,
    }
}

fn delete(record: &Record, cx: &Context<Settings>) -> Result<Finalized> {
    outside(record, cx).delete(|id| Ok(cx.send(Request::delete(record.url_of(id)?))?.found()?.is_some()))?;
    Ok(Finalized::Done)
}

impl Record {
    fn collection(&self) -> String {
        format!("{}/records", self.spec.url.trim_end_matches('/'))
    }

    fn url_of(&self, id: &str) -> Result<String> {
        Ok(format!("{}/{}", self.collection(), encode(id)?))
    }
}
