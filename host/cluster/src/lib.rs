//! Requests, watches and shared caches of the Kubernetes API.

mod api;
mod bodies;
mod cache;
mod caches;
mod credentials;
mod discovery;
mod feed;
mod informer;
mod kubeconfig;
mod metrics;
mod objects;
mod pacer;
mod proxy;
mod rejection;
mod relay;
mod request;
mod review;
mod schemas;
mod selection;
mod store;
mod tokens;
mod transport;
mod warnings;
mod watch;

pub use api::{Api, Options, WriteDeadline};
pub use cache::{Cache, CacheKey, Filter, Listener};
pub use caches::Caches;
pub use feed::{Change, Feed, Interruption};
pub use informer::Informer;
pub use kubeconfig::load_config;
pub use metrics::Metrics;
pub use objects::Live;
pub use schemas::{Schemas, crd_kind};
pub use selection::Selection;
pub use transport::{AnswerBody, kube_client};
pub use warnings::collect_warnings;
