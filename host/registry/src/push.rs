//! Publishing a plugin, by the distribution specification's "POST, then PUT".

use std::convert::Infallible;

use bytes::Bytes;
use futures::stream;
use reqwest::{Body, Method, Response, StatusCode, header};
use windlass_core::{plugin::limits::KIB, text::cut};

use crate::{
    artifact::{Artifact, MANIFEST_TYPE, digest_of},
    error::Error,
    session::{Progress, Session},
};

const CHUNK_BYTES: usize = 64 * KIB;

/// Uploads the blobs, then the manifest under the session's tag.
pub(crate) async fn push(
    session: &mut Session<'_>,
    artifact: Artifact,
    component: Vec<u8>,
    progress: &Progress,
) -> Result<(), Error> {
    session.actions = "pull,push";
    push_blob(session, component.into(), Some(progress)).await?;
    push_blob(session, artifact.config.into(), None).await?;
    let url = session.url("manifests", session.image.tag().unwrap_or("latest"));
    let response = session
        .send(Method::PUT, url, |put| put.header(header::CONTENT_TYPE, MANIFEST_TYPE).body(artifact.manifest.clone()))
        .await?;
    accepted(session, response).await.map(drop)
}

async fn push_blob(session: &mut Session<'_>, blob: Bytes, progress: Option<&Progress>) -> Result<(), Error> {
    let digest = digest_of(&blob);
    if session.send(Method::HEAD, session.url("blobs", &digest), |head| head).await?.status() == StatusCode::OK {
        return Ok(());
    }
    let uploads = session.url("blobs", "uploads/");
    let started = session.send(Method::POST, uploads, |post| post.header(header::CONTENT_LENGTH, 0)).await?;
    let started = accepted(session, started).await?;
    let location = started.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
    let location = location.and_then(|location| started.url().join(location).ok());
    let mut url = location.ok_or_else(|| session.protocol("it named no address for the upload"))?;
    if url.scheme() != "https" && !session.plain_http {
        return Err(
            session.protocol("its address for the upload has no TLS; a proxy in front must set X-Forwarded-Proto")
        );
    }
    url.query_pairs_mut().append_pair("digest", &digest);
    let deadline = session.config.transfer_timeout;
    let response = session
        .send(Method::PUT, url, |put| {
            let put = put.header(header::CONTENT_TYPE, "application/octet-stream").timeout(deadline);
            put.header(header::CONTENT_LENGTH, blob.len()).body(reporting(blob.clone(), progress.cloned()))
        })
        .await?;
    accepted(session, response).await.map(drop)
}

fn reporting(blob: Bytes, progress: Option<Progress>) -> Body {
    let Some(progress) = progress else { return blob.into() };
    let size = blob.len();
    Body::wrap_stream(stream::iter((0..size).step_by(CHUNK_BYTES).map(move |start| {
        let end = size.min(start + CHUNK_BYTES);
        progress(end as u64, size as u64);
        Ok::<_, Infallible>(blob.slice(start..end))
    })))
}

async fn accepted(session: &Session<'_>, response: Response) -> Result<Response, Error> {
    match response.status().as_u16() {
        200..300 => Ok(response),
        // Only a person sees this, and it says why: an immutable tag, a quota, a repository that must be made first.
        code @ (400 | 402 | 404..=407 | 409..=428) => {
            let body = session.document(response, "the registry's answer").await?;
            Err(session.protocol(&format!("HTTP {code} {:?}", cut(String::from_utf8_lossy(&body).trim(), 500))))
        }
        code => Err(session.status_error(code)),
    }
}
