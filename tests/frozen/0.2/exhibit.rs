//! Uses every import and export of the interface and every field of the manifest. `freeze.py` builds it once for each
//! release, and nothing else runs it, so give it whatever the interface has gained since. The tests
//! run every release's, so add to it and leave what is there.

use windlass_sdk::{NoParent, Outcome, prelude::*};

// Kinds without types keep the binary small.
const CONFIG_MAP: Kind = Kind::namespaced("v1", "ConfigMap", "configmaps");
const DEPLOYMENT: Kind = Kind::namespaced("apps/v1", "Deployment", "deployments");
const LIMIT_RANGE: Kind = Kind::namespaced("v1", "LimitRange", "limitranges");
const POD: Kind = Kind::namespaced("v1", "Pod", "pods");
const SECRET: Kind = Kind::namespaced("v1", "Secret", "secrets");
const SERVICE: Kind = Kind::namespaced("v1", "Service", "services");
const SERVICE_ACCOUNT: Kind = Kind::namespaced("v1", "ServiceAccount", "serviceaccounts");

plugin!(Curator, Guide, Registrar, Signpost);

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

mod old {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "frozen.windlass.dev", version = "v1alpha1", kind = "Exhibit", namespaced, status = "Findings")]
    pub struct ExhibitSpec {
        pub caption: String,
        pub extras: bool,
        pub hold: bool,
    }
}

impl From<old::Exhibit> for Exhibit {
    fn from(old::Exhibit { metadata, spec, status }: old::Exhibit) -> Self {
        Self { metadata, spec: ExhibitSpec { title: spec.caption, extras: spec.extras, hold: spec.hold }, status }
    }
}

impl From<Exhibit> for old::Exhibit {
    fn from(Exhibit { metadata, spec, status }: Exhibit) -> Self {
        Self { metadata, spec: old::ExhibitSpec { caption: spec.title, extras: spec.extras, hold: spec.hold }, status }
    }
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
        it.name("curator").selector("frozen.windlass.dev/shown").finalize(unlist);
        it.crd_stored_as::<Exhibit>().version::<old::Exhibit>();
        it.mutate(lower_title).ignore_failures();
        let appraiser = it.validate(appraise).name("appraiser").selector("frozen.windlass.dev/shown");
        appraiser.on(&[Operation::Create, Operation::Update, Operation::Delete]).reads_kind(CONFIG_MAP);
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
            .condition("Insured", ConditionStatus::Unknown, "NotAsked", "nobody has asked")
            .remove_condition("Closed");
        if outcomes.child("label").is_some_and(|label| label.state == State::Updated) {
            report = report.event(EventType::Normal, "Renamed", "Rename", &exhibit.spec.title);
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
    let found = cx.query_kind(&CONFIG_MAP).select(["/data/url"]).get("catalogue")?;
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

fn lower_title(exhibit: &mut Exhibit, _: &Review<Exhibit>, _: &Context<Settings>) -> Result {
    exhibit.spec.title.make_ascii_lowercase();
    Ok(())
}

/// Refuses a title that a ConfigMap bans, and says all that it was told.
fn appraise(exhibit: &Exhibit, review: &Review<Exhibit>, cx: &Context<Settings>) -> Result {
    if cx.query_kind(&CONFIG_MAP).live().get(&format!("no-{}", exhibit.spec.title))?.is_some() {
        let (user, groups, dry_run) = (review.user(), review.groups().join(" "), review.is_dry_run());
        let before = review.old()?.map(|old| old.spec.title).unwrap_or_default();
        let write = format!("{:?} of {before} by {user} in {groups}, dry run: {dry_run}", review.operation());
        review.refuse("spec.title", format!("banned: {write}"));
        review.warn(format!("look in {}", cx.settings.storeroom));
    }
    Ok(())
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

/// Has an entry of each sort in the journal, and takes each sort of step.
#[derive(Default)]
struct Registrar;

impl Controller for Registrar {
    type Parent = Exhibit;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.name("registrar").annotation("frozen.windlass.dev/registered=yes").token_audience("catalogue");
        it.finalize(deregister).evicts();
        it.reads_kind(CONFIG_MAP);
        it.reads_kind(SECRET);
        it.writes_kind(CONFIG_MAP);
        it.patches_kind(CONFIG_MAP);
        it.patches_kind(DEPLOYMENT).scale();
        it.patches_kind(DEPLOYMENT).status();
    }

    fn desire(&mut self, exhibit: &Exhibit, cx: &Context<Settings>) -> Result<Plan> {
        let ExhibitSpec { title, extras, .. } = &exhibit.spec;
        let id = registration(cx).id()?;
        let numbered = |name| CONFIG_MAP.object(name, json!({"data": {"number": id}}));
        let mut plan = Plan::new();
        plan.apply("nail", numbered("nail"));
        plan.apply("frame", numbered("frame")).after("nail").ordered_deletion();
        plan.create("receipt", numbered("receipt")).once(title);
        plan.patch("notice", CONFIG_MAP.object("notice", json!({"data": {"own": title}}))).restore();
        plan.scale("lift", DEPLOYMENT.object("lift", json!({})), 0).restore();
        let counted = json!({"status": {"collisionCount": 1 + u8::from(!extras)}});
        plan.patch_status("count", DEPLOYMENT.object("lift", counted)).after("lift");
        plan.evict("guard", POD.object("guard", json!({"metadata": {"uid": "gone"}})));
        plan.group("annex", |plan| {
            if !extras {
                return Err(Error::refuse("Closed", "the annex is closed"));
            }
            plan.apply("sign", numbered("sign"));
            Ok(())
        });
        Ok(plan)
    }

    fn status(&mut self, exhibit: &Exhibit, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let problem = outcomes.children().iter().find_map(Outcome::problem);
        let number = outcomes.field::<String>("nail", "/data/number")?;
        let is_done = problem.is_none() && number.is_some();
        let keys = cx.journal().keys()?.join(" ");
        let summary = format!("{} is {keys} {}", exhibit.spec.title, number.unwrap_or_default());
        Ok(Report::new().condition("Registered", is_done, "Registered", problem.unwrap_or(summary)))
    }
}

fn registration<'a>(cx: &'a Context<Settings>) -> windlass_sdk::Outside<'a> {
    let create = move |token: &str| {
        let answer = as_clerk(cx, http::Request::put(catalogue(cx)?).header("x-token", token).body("register"))?;
        Ok(answer.header("x-shelf").unwrap_or_default().into())
    };
    cx.outside("number", create).idempotent_for(Duration::minutes(60))
}

fn deregister(_: &Exhibit, cx: &Context<Settings>) -> Result<Finalized> {
    let delete = |id: &str| as_clerk(cx, http::Request::delete(catalogue(cx)?).header("x-number", id)).map(|_| true);
    registration(cx).delete(delete).map(|()| Finalized::Done)
}

/// With a token, and with the certificate in the Secret `badge` if there is one.
fn as_clerk(cx: &Context<Settings>, mut request: http::Request) -> Result<http::Response> {
    if let Some(badge) = cx.query_kind(&SECRET).decode_as::<Badge>().get("badge")? {
        request = request.client_certificate(&badge.data["tls.crt"].0, &badge.data["tls.key"].0);
    }
    let log_in = || Ok((cx.token("clerk", "catalogue")?, Duration::minutes(5)));
    cx.with_login("catalogue", log_in, |session| cx.send(request.clone().header("x-session", session))?.success())
}

#[derive(Deserialize)]
struct Badge {
    data: std::collections::BTreeMap<String, k8s_openapi::ByteString>,
}

/// Has no parent, and so does not run while the plugin is confined to a namespace. The Python plugin's does.
#[derive(Default)]
struct Signpost;

impl Controller for Signpost {
    type Parent = NoParent;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name("signpost");
    }
}
