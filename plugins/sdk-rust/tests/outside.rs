//! Resources outside the cluster and logins, on the cluster in memory.

use std::{cell::RefCell, rc::Rc};

use k8s_openapi::{api::core::v1::ConfigMap, jiff::Timestamp};
use windlass_sdk::{
    Outside,
    http::{Request, Response, encode},
    prelude::*,
    testing::Cluster,
};

#[derive(Default)]
struct Seats;

fn seat<'a>(cx: &'a Context) -> Outside<'a> {
    let log_in = || Ok((cx.token("app", "service")?, Duration::seconds(100)));
    let create = move |token: &str| {
        let post = |session: &str| cx.send(Request::post(token).header("x-session", session))?.success();
        Ok(cx.with_login("service", log_in, post)?.text().into_owned())
    };
    cx.outside("seat", create).idempotent_for(Duration::minutes(1))
}

impl Controller for Seats {
    type Parent = ConfigMap;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.token_audience("service").finalize(|_, cx| {
            seat(cx).delete(|id| Ok(cx.send(Request::delete(id))?.found()?.is_some()))?;
            Ok(Finalized::Done)
        });
    }

    fn desire(&mut self, _: &ConfigMap, cx: &Context) -> Result<Plan> {
        seat(cx).id().map(|_| Plan::new())
    }
}

/// A service that answers with these statuses in turn, and the requests that it gets.
fn cluster(statuses: &[u16]) -> (Cluster, Rc<RefCell<Vec<String>>>) {
    let (mut cluster, requests) = (Cluster::new(), Rc::<RefCell<Vec<String>>>::default());
    let (seen, statuses) = (requests.clone(), statuses.to_vec());
    cluster.serve(move |request| {
        seen.borrow_mut().push(format!("{} {}", request.method, request.url));
        Ok(Response::new(statuses[seen.borrow().len() - 1], "s1"))
    });
    (cluster, requests)
}

#[test]
fn a_refused_create_starts_afresh_and_a_lost_one_keeps_its_token_even_for_the_deletion() {
    let (mut cluster, requests) = cluster(&[422, 503, 422, 201, 204]);
    for _ in 0..3 {
        assert!(cluster.pass::<Seats>(json!({})).plan.is_err());
    }
    for _ in 0..2 {
        cluster.finalize::<Seats>(json!({})).unwrap();
    }
    assert_eq!(*requests.borrow(), ["POST token-0", "POST token-1", "POST token-1", "POST token-1", "DELETE s1"]);
}

#[test]
fn a_create_is_in_doubt_once_the_service_has_forgotten_its_key() {
    let (mut cluster, requests) = cluster(&[503]);
    assert!(cluster.pass::<Seats>(json!({})).plan.is_err());
    cluster.time(Timestamp::from_second(60).unwrap());
    assert_eq!(cluster.pass::<Seats>(json!({})).plan.unwrap_err().refusal(), Some("CreateUnconfirmed"));
    assert_eq!(requests.borrow().len(), 1);
}

#[test]
fn only_a_remembered_session_is_replaced_within_the_pass() {
    let (mut cluster, requests) = cluster(&[403, 403, 201]);
    assert!(cluster.pass::<Seats>(json!({})).plan.is_err());
    assert_eq!(requests.borrow().len(), 1);
    assert!(cluster.pass::<Seats>(json!({})).plan.is_ok());
    assert_eq!(requests.borrow().len(), 3);
}

#[test]
fn text_stays_one_part_of_a_url() {
    assert_eq!(encode("a/b?c=é #").unwrap(), "a%2Fb%3Fc%3D%C3%A9%20%23");
    assert!(["", ".", ".."].into_iter().all(|text| encode(text).is_err()));
}
