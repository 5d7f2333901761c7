//! AdmissionReview and ConversionReview, as the API server sends and expects them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use windlass_core::{
    abi::admission::{Operation, Refusal},
    object::kind::group_of,
    text::cut,
    webhook::request::Request,
};
use windlass_engine::hooks::Decision;

const ADMISSION: (&str, &str) = ("admission.k8s.io/v1", "AdmissionReview");
const CONVERSION: (&str, &str) = ("apiextensions.k8s.io/v1", "ConversionReview");

fn request_of<T: DeserializeOwned>(body: &[u8], (api_version, kind): (&str, &str)) -> Result<T, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Review<T> {
        api_version: String,
        kind: String,
        request: T,
    }
    let bad = |why: &str| format!("the body is no {kind} of {api_version}: {}", cut(why, 300));
    let review: Review<T> = serde_json::from_slice(body).map_err(|error| bad(&error.to_string()))?;
    if (review.api_version.as_str(), review.kind.as_str()) != (api_version, kind) {
        return Err(bad("its apiVersion or kind is another"));
    }
    Ok(review.request)
}

fn with_response(response: Value, (api_version, kind): (&str, &str)) -> Value {
    let mut review = json!({"apiVersion": api_version, "kind": kind});
    review["response"] = response;
    review
}

fn is_object(value: &Value) -> bool {
    value["apiVersion"].is_string() && value["kind"].is_string() && value["metadata"].is_object()
}

pub(crate) struct Admission {
    uid: String,
    pub request: Request,
}

impl Admission {
    pub fn parse(body: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            uid: String,
            operation: Operation,
            #[serde(default)]
            object: Value,
            #[serde(default)]
            old_object: Value,
            #[serde(default)]
            user_info: User,
            dry_run: Option<bool>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct User {
            username: String,
            groups: Vec<String>,
        }
        let Fields { uid, operation, object, old_object, user_info, dry_run } = request_of(body, ADMISSION)?;
        let (object, old_object) = match operation {
            Operation::Create => (object, Value::Null),
            Operation::Update => (object, old_object),
            Operation::Delete => (old_object, Value::Null),
        };
        if !is_object(&object) || (operation == Operation::Update && !is_object(&old_object)) {
            return Err("the review lacks an object that its operation needs".into());
        }
        let User { username: user, groups } = user_info;
        let dry_run = dry_run.unwrap_or_default();
        Ok(Self { uid, request: Request { user, groups, dry_run, ..Request::new(operation, object, old_object) } })
    }

    pub fn answer(&self, decision: Decision) -> Value {
        let mut response = json!({"uid": self.uid, "allowed": decision.refusals.is_empty()});
        if !decision.warnings.is_empty() {
            // A warning travels in a header, and the API server drops one that has a control character.
            response["warnings"] = decision.warnings.iter().map(|text| text.replace(char::is_control, " ")).collect();
        }
        if let Some(message) = decision.refusal() {
            response["status"] = self.status(message, &decision.refusals);
        } else if let Some(mutated) = &decision.mutated {
            let patch = json!(json_patch::diff(&self.request.object, mutated));
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
        }
        with_response(response, ADMISSION)
    }

    /// kubectl shows refusals with fields as it shows a schema's.
    fn status(&self, message: String, refusals: &[Refusal]) -> Value {
        if refusals.iter().any(|refusal| refusal.field.is_empty()) {
            return json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        let object = &self.request.object;
        let cause = |it: &Refusal| json!({"reason": "FieldValueInvalid", "field": it.field, "message": it.message});
        let details = json!({
            "group": group_of(object["apiVersion"].as_str().unwrap_or_default()),
            "kind": object["kind"],
            "name": self.request.key().name(),
            "causes": Vec::from_iter(refusals.iter().map(cause)),
        });
        json!({"code": 422, "reason": "Invalid", "message": message, "details": details})
    }
}

pub(crate) struct Conversion {
    uid: String,
    pub api_version: String,
}

impl Conversion {
    pub fn parse(body: &[u8]) -> Result<(Self, Vec<Value>), String> {
        #[derive(Deserialize)]
        struct Fields {
            uid: String,
            #[serde(rename = "desiredAPIVersion")]
            api_version: String,
            objects: Vec<Value>,
        }
        let Fields { uid, api_version, objects } = request_of(body, CONVERSION)?;
        if !objects.iter().all(is_object) {
            return Err("one of the review's objects has no apiVersion, kind or metadata".into());
        }
        Ok((Self { uid, api_version }, objects))
    }

    pub fn answer(&self, converted: Result<Vec<Value>, String>) -> Value {
        let mut response = json!({"uid": self.uid, "result": {"status": "Success"}});
        match converted {
            Ok(objects) => response["convertedObjects"] = objects.into(),
            Err(message) => response["result"] = json!({"status": "Failure", "message": message}),
        }
        with_response(response, CONVERSION)
    }
}
