//! From the text that a plugin gives for a child to the object that the host writes.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{kinds, steps};
use crate::{
    abi::{
        error::{Cause, Error},
        plan::{Child, Mode},
    },
    object::{
        Key, Kind,
        mark::{self, Mark},
        owner::Owner,
        pointer,
    },
    plugin::limits::{NESTING, OBJECT_BYTES},
};

/// Metadata that the API server sets, which is there when a plugin hands back an object that it has read.
const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

pub(super) fn refuse_if(wrong: bool, message: &str) -> Result<(), Error> {
    if wrong { Err(Error::invalid(message)) } else { Ok(()) }
}

/// Parses a child or a status body.
pub fn parse_body(text: &str) -> Result<Value, Error> {
    if text.len() > OBJECT_BYTES {
        let message = format!("it is too large: it has {} bytes and the limit is {OBJECT_BYTES}", text.len());
        return Err(Error::new(Cause::TooLarge, message));
    }
    let mut body: Value =
        serde_json::from_str(text).map_err(|error| Error::invalid(format!("it is not valid JSON: {error}")))?;
    refuse_if(!body.is_object(), "it must be a JSON object")?;
    if pointer::depth(&body) > NESTING {
        return Err(Error::new(Cause::TooLarge, format!("its nesting is past the limit of {NESTING} levels")));
    }
    pointer::drop_nulls(&mut body);
    Ok(body)
}

/// About the most that the text takes once it is parsed. Each map is a tree node of its own.
pub fn parsed_size(text: impl AsRef<[u8]>) -> usize {
    let mut size = text.as_ref().len();
    let mut bytes = text.as_ref().iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b',' => size += 96,
            b'[' => size += 128,
            b'{' => size += 650,
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    size
}

/// The body without the mark.
pub(super) fn shape(mut body: Value, options: &Child, kind: &Kind, key: &Key, owner: &Owner) -> Result<Value, Error> {
    if let Some(content) = steps::content(options, &body)? {
        body = content;
        body["apiVersion"] = kind.api_version.as_str().into();
        body["kind"] = kind.kind.as_str().into();
        body["metadata"]["name"] = key.name().into();
    } else if options.mode == Mode::Patch {
        check_patch(&body, owner)?;
        normalise(&mut body, key, owner)?;
    } else {
        normalise(&mut body, key, owner)?;
        kinds::drop_placeholders(kind, &mut body);
    }
    if kind.is("", "Secret") {
        fold_string_data(&mut body)?;
    }
    Ok(body)
}

/// The API server would do this too, but the fields that we own would then name keys that the object does not have.
fn fold_string_data(body: &mut Value) -> Result<(), Error> {
    refuse_if(body.get("data").is_some_and(|data| !data.is_object()), "a Secret's data must be a map")?;
    if let Some(strings) = body.as_object_mut().and_then(|fields| fields.remove("stringData")) {
        let strings = strings.as_object().ok_or_else(|| Error::invalid("a Secret's stringData must be a map"))?;
        for (name, text) in strings {
            let text = text.as_str().ok_or_else(|| Error::invalid(format!("stringData.{name} must be a string")))?;
            body["data"][name] = BASE64_STANDARD.encode(text).into();
        }
    }
    Ok(())
}

/// Leaves in `body` only what a client may state.
fn normalise(body: &mut Value, key: &Key, owner: &Owner) -> Result<(), Error> {
    pointer::remove(body, "/status");
    pointer::remove(body, "/metadata/namespace");
    pointer::remove(body, &pointer::join("/metadata/labels", mark::LABEL));
    pointer::remove(body, &pointer::join("/metadata/annotations", mark::ANNOTATION));
    let metadata = body["metadata"].as_object_mut().expect("it has a name");
    metadata.retain(|name, _| !SERVER_METADATA.contains(&name.as_str()));
    metadata.extend(key.namespace().map(|namespace| ("namespace".into(), namespace.into())));
    for name in ["labels", "annotations"] {
        refuse_if(metadata.get(name).is_some_and(|map| !map.is_object()), &format!("metadata.{name} must be a map"))?;
    }
    if let Some(references) = metadata.get_mut("ownerReferences") {
        let references = references.as_array_mut().ok_or_else(|| Error::invalid("ownerReferences must be a list"))?;
        references.retain(|reference| reference["uid"] != owner.reference.uid);
        let controlled = references.iter().any(|reference| reference["controller"] == true);
        refuse_if(controlled, "it names another controller in ownerReferences; remove that, the host sets the parent")?;
    }
    metadata.retain(|_, field| *field != json!({}) && *field != json!([]));
    Ok(())
}

/// Adds the label, the mark and the owner reference.
pub(super) fn stamp(body: &mut Value, mark: &Mark, owner: &Owner) {
    let metadata = &mut body["metadata"];
    metadata["labels"][mark::LABEL] = owner.plugin.as_str().into();
    metadata["annotations"][mark::ANNOTATION] = mark.text().into();
    if mark.owner_reference {
        let mut references = metadata["ownerReferences"].as_array().cloned().unwrap_or_default();
        references.push(json!(owner.reference));
        metadata["ownerReferences"] = references.into();
    }
}

/// A patch that states one of these would be called `updated` and have no effect.
fn check_patch(body: &Value, owner: &Owner) -> Result<(), Error> {
    refuse_if(
        body.get("status").is_some_and(|status| *status != json!({})),
        "a patch cannot write status; use a patch of that subresource, or report the parent's own from the status hook",
    )?;
    let metadata = &body["metadata"];
    refuse_if(
        metadata["labels"].get(mark::LABEL).is_some() || metadata["annotations"].get(mark::ANNOTATION).is_some(),
        "a patch cannot set the host's own label or mark; state only the fields that it is to change",
    )?;
    refuse_if(
        metadata["ownerReferences"].as_array().into_iter().flatten().any(|it| it["uid"] == owner.reference.uid),
        "a patch cannot make the parent an owner; use the mode apply with adopt",
    )?;
    refuse_if(metadata.get("deletionTimestamp").is_some(), "a patch cannot delete an object; remove deletionTimestamp")
}
