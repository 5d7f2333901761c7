//! A service that keeps records under ids of its own choice.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use windlass_cluster_tests::*;

/// All that the service offers for a create whose answer was lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recovery {
    IdempotencyKey,
    Search,
    None,
}

/// Stands around each request, and is given the function that serves it.
type Interceptor = Arc<dyn Fn(&Request, &dyn Fn() -> Answer) -> Answer + Send + Sync>;

#[derive(Default)]
struct Records {
    by_id: BTreeMap<String, Value>,
    by_key: BTreeMap<String, String>,
    /// The name in each record that was ever created.
    created: Vec<String>,
}

pub struct Service {
    pub stub: Stub,
    recovery: Recovery,
    records: Arc<Mutex<Records>>,
    interceptor: Arc<Mutex<Interceptor>>,
}

impl Records {
    fn create(&mut self, record: Value) -> String {
        self.created.push(record.text("/name").into());
        let id = format!("r{}", self.created.len());
        self.by_id.insert(id.clone(), record.with(json!({"id": id})));
        id
    }

    fn serve(&mut self, request: &Request, recovery: Recovery) -> Answer {
        let rest = request.path.strip_prefix("/records").unwrap();
        if let Some(token) = rest.strip_prefix("?token=").filter(|_| recovery == Recovery::Search) {
            return Answer::json(200, self.by_id.values().filter(|it| it["token"] == token).cloned().collect());
        }
        let id = rest.trim_start_matches('/');
        match (request.method.as_str(), self.by_id.get(id).cloned()) {
            ("POST", _) => {
                let key = request.header("idempotency-key").unwrap().to_owned();
                let known = self.by_key.get(&key).filter(|_| recovery == Recovery::IdempotencyKey).cloned();
                let id = known.unwrap_or_else(|| self.create(request.json()));
                self.by_key.insert(key, id.clone());
                Answer::json(201, json!({"id": id}))
            }
            (_, None) => Answer::new(404, ""),
            ("GET", Some(record)) => Answer::json(200, record),
            ("PUT", Some(record)) => {
                self.by_id.insert(id.into(), record.with(request.json()));
                Answer::new(204, "")
            }
            _ => {
                self.by_id.remove(id);
                Answer::new(204, "")
            }
        }
    }
}

impl Service {
    pub fn start(recovery: Recovery) -> Self {
        let records = Arc::<Mutex<Records>>::default();
        let plain: Interceptor = Arc::new(|_, serve| serve());
        let interceptor = Arc::new(Mutex::new(plain));
        let (shared, around) = (records.clone(), interceptor.clone());
        let stub = Stub::start(move |request| {
            let around = around.lock().unwrap().clone();
            around(request, &|| shared.lock().unwrap().serve(request, recovery))
        });
        Self { stub, recovery, records, interceptor }
    }

    pub fn url(&self) -> String {
        self.stub.url()
    }

    pub fn parent(&self, name: &str) -> Value {
        let spec = json!({"url": self.url(), "value": "a", "recovery": format!("{:?}", self.recovery)});
        json!({"apiVersion": "example.windlass.dev/v1", "kind": "Record", "metadata": {"name": name}, "spec": spec})
    }

    pub fn intercept(&self, around: impl Fn(&Request, &dyn Fn() -> Answer) -> Answer + Send + Sync + 'static) {
        *self.interceptor.lock().unwrap() = Arc::new(around);
    }

    /// Does this once, after the next POST has made its record and before it is answered.
    pub fn during_create(&self, action: impl FnOnce() + Send + 'static) {
        let action = Mutex::new(Some(action));
        self.intercept(move |request, serve| {
            let answer = serve();
            let due = action.lock().unwrap().take_if(|_| request.method == "POST");
            due.into_iter().for_each(|action| action());
            answer
        });
    }

    /// A record that no parent has made.
    pub fn add(&self, name: &str) -> String {
        self.records.lock().unwrap().create(json!({"name": name, "value": "a"}))
    }

    pub fn ids(&self, name: &str) -> Vec<String> {
        let records = self.records.lock().unwrap();
        records.by_id.iter().filter(|(_, record)| record["name"] == name).map(|(id, _)| id.clone()).collect()
    }

    pub fn value(&self, id: &str) -> Value {
        self.records.lock().unwrap().by_id[id]["value"].clone()
    }

    pub fn created(&self, name: &str) -> usize {
        self.records.lock().unwrap().created.iter().filter(|other| *other == name).count()
    }

    pub fn count(&self, method: &str) -> usize {
        self.stub.requests().iter().filter(|request| request.method == method).count()
    }
}
