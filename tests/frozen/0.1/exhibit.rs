//! Uses every import and export of the interface and every field of the manifest. `freeze.py` builds it once for each
//! release, and nothing else runs it, so give it whatever the interface has gained since.

use windlass_sdk::{Outcome, prelude::*};

// Kinds without types keep the binary small.
const CONFIG_MAP: Kind = Kind::namespaced("v1", "ConfigMap", "configmaps");
const LIMIT_RANGE: Kind = Kind::namespaced("v1", "LimitRange", "limitranges");
const SECRET: Kind = Kind::namespaced("v1", "Secret", "secrets");
const SERVICE: Kind = Kind::namespaced("v1", "Service", "services");
const SERVICE_ACCOUNT: Kind = Kind::namespaced("v1", "ServiceAccount", "serviceaccounts");

plugin!(Curator, Guide);

/// A parent with a child of every sort.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "frozen.windlass.dev", version = "v1", kind = "Exhibit", namespaced, status = "Findings")]
pub struct ExhibitSpec {
    /// The one key in the data of most children, so that a change has to remove a field.
    title: String,
    /// Whether the plan has the children that come and go.
    extras: bool,
    /// Whether to prune nothing.
    hold: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    visitors: Option<Vec<String>>,
    valuation: Option<String>,
    catalogue: Option<String>,
    outcomes: Option<Vec<String>>,
    children: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// A second namespace.
    storeroom: String,
}

#[derive(Default)]
struct Curator(Findings);

impl Controller for Curator {
    type Parent = Exhibit;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.name("curator").crd::<Exhibit>().selector("frozen.windlass.dev/shown").finalize(unlist);
        it.old_finalizer("frozen.windlass.dev/old").event_source("frozen.windlass.dev/curator");
        it.extra_rule("", &["pods"], &["get"]).resource_names(&["guard"]);
        it.reads_kind(CONFIG_MAP);
        it.reads_kind(SECRET).in_namespace_from("storeroom");
        it.reads_kind(SERVICE_ACCOUNT).anywhere();
        it.writes_kind(CONFIG_MAP).anywhere();
        it.writes_kind(SECRET);
        it.writes_kind(SERVICE);
        it.patches_kind(CONFIG_MAP);
        it.retired_kind(LIMIT_RANGE);
    }

    fn desire(&mut self, exhibit: &Exhibit, cx: &Context<Settings>) -> Result<Plan> {
        let ExhibitSpec { title, extras, hold } = &exhibit.spec;
        cx.log(Level::Info, "arranging", &[("title", title)]);
        self.look_around(title, cx)?;

        let titled = |name| CONFIG_MAP.object(name, json!({"data": {title: "shown"}}));
        let token = json!({"stringData": {"token": cx.random_hex(8), "made": cx.now().as_second().to_string()}});
        let port = json!({"name": title, "port": 80});
        let mut plan = Plan::new();
        plan.apply("label", titled("label"));
        plan.apply("door", SERVICE.object("door", json!({"spec": {"clusterIP": "None", "ports": [port]}})));
        plan.apply("lock", SECRET.object("lock", json!({"stringData": {title: "shown"}})));
        plan.create("token", SECRET.object("token", token)).lifetime(Lifetime::Parent);
        plan.apply("light", CONFIG_MAP.object("light", json!({"data": {title: "shown", "level": "low"}})))
            .initial("/data/level");
        plan.apply("cast", CONFIG_MAP.object("cast", json!({"immutable": true, "data": {title: "shown"}}))).replace();
        plan.apply("archive", titled("archive")).lifetime(Lifetime::Forever);
        plan.apply("bequest", titled("bequest")).adopt().take_fields_from("old-operator");
        plan.apply("crate", CONFIG_MAP.object("crate", json!({"metadata": {"namespace": cx.settings.storeroom}})))
            .after("label");
        plan.apply("seal", titled("seal")).decline_owner_reference().requires("crate");
        plan.patch("ledger", titled("ledger"));
        plan.patch("board", titled("board")).withdraw();
        plan.keep("loan", titled("loan"));
        plan.delete("rubble", titled("rubble"));
        if *extras {
            plan.apply("leaflet", titled("leaflet")).lifetime(Lifetime::Managed);
            plan.apply("plaque", titled("plaque")).lifetime(Lifetime::Parent);
        }
        if *hold {
            plan.prune_nothing();
        }
        Ok(plan)
    }

    fn status(&mut self, exhibit: &Exhibit, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        if let Some(problem) = outcomes.problem() {
            return Ok(Report::new().condition("Ready", false, "Failed", problem).next(Next::Retry));
        }
        self.0.outcomes = Some(outcomes.children().iter().map(describe).collect::<Result<_>>()?);
        self.0.children = Some(cx.children()?.into_iter().map(|(key, _)| key).collect());
        let has_token = cx.child::<Value>("token")?.is_some();
        let mut report = Report::new()
            .body(&self.0)
            .condition("Ready", has_token, "Arranged", &exhibit.spec.title)
            .condition("Insured", Truth::Unknown, "NotAsked", "nobody has asked")
            .remove_condition("Closed");
        if outcomes.child("label").is_some_and(|label| label.state == State::Updated) {
            report = report.event(Severity::Normal, "Renamed", "Rename", &exhibit.spec.title);
        }
        Ok(report.next(if exhibit.spec.hold { Next::WhenChanged } else { Next::After(Duration::minutes(60)) }))
    }
}

impl Curator {
    fn look_around(&mut self, title: &str, cx: &Context<Settings>) -> Result {
        let visitors = cx.query_kind(&SERVICE_ACCOUNT).in_all_namespaces().labels("frozen.windlass.dev/visitor");
        self.0.visitors = Some(visitors.metadata_only().list()?.iter().map(ResourceExt::name_any).collect());
        let valuation = cx.query_kind(&SECRET).in_namespace(&cx.settings.storeroom).get("valuation")?;
        self.0.valuation = valuation.and_then(|secret| secret["type"].as_str().map(Into::into));

        let search = http::Request::post(catalogue(cx)?).header("x-title", title).body("search");
        let answer = cx.send(search.timeout(Duration::seconds(20)).side_effect_free(true))?;
        let shelf = answer.header("x-shelf").unwrap_or_default();
        self.0.catalogue = Some(format!("{} {shelf} {}", answer.status, answer.text()));
        Ok(())
    }
}

/// The address is in a ConfigMap, so that a test can change it and keep the spec and the settings.
fn catalogue(cx: &Context<Settings>) -> Result<String> {
    let found = cx.query_kind(&CONFIG_MAP).get("catalogue")?;
    let url = found.and_then(|found| found["data"]["url"].as_str().map(Into::into));
    url.ok_or_else(|| Error::refuse("NoCatalogue", "there is no ConfigMap catalogue with a url"))
}

/// The same whether or not this pass wrote the child.
fn describe(outcome: &Outcome) -> Result<String> {
    let state = match &outcome.state {
        State::Created | State::Updated => &State::Unchanged,
        state => state,
    };
    let exists = outcome.object::<Value>()?.is_some();
    Ok(format!("{}: {} {} {state}, exists: {exists}", outcome.key, outcome.kind, outcome.name))
}

fn unlist(_: &Exhibit, cx: &Context<Settings>) -> Result<Finalized> {
    let status = cx.send(http::Request::delete(catalogue(cx)?))?.status;
    if status == 204 {
        return Ok(Finalized::Done);
    }
    let report = Report::new().condition("Ready", false, "StillListed", status);
    Ok(Finalized::NotYet(report.next(Next::After(Duration::millis(200)))))
}

/// Writes only a condition, and names its finalizer.
#[derive(Default)]
struct Guide;

impl Controller for Guide {
    type Parent = Exhibit;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name("guide").finalizer("frozen.windlass.dev/guide").finalize(|_, _| Ok(Finalized::Done));
    }

    fn status(&mut self, exhibit: &Exhibit, _: &Context, _: &Outcomes) -> Result<Report> {
        Ok(Report::new().condition("Guided", true, "Guided", &exhibit.spec.title))
    }
}
