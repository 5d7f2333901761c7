//! The flags that stand for a ControllerPlugin's `spec.http`.

use std::path::PathBuf;

use anyhow::Context;
use windlass_core::{crd::controller_plugin::Http, plugin::origin::AllowList};

use crate::input::read_pem;

#[derive(clap::Args)]
pub struct HttpOptions {
    /// An origin that the plugin may send HTTP requests to, such as https://*.example.com
    #[arg(long, value_name = "ORIGIN")]
    allow_http: Vec<String>,
    /// Certificates in PEM to trust for those requests, beside the system's
    #[arg(long, value_name = "FILE")]
    http_ca: Option<PathBuf>,
}

impl HttpOptions {
    /// None if nothing is allowed or trusted even then.
    pub fn added_to(&self, base: Option<Http>) -> anyhow::Result<Option<Http>> {
        AllowList::parse(&self.allow_http).context("--allow-http")?;
        let mut http = base.unwrap_or_default();
        for origin in &self.allow_http {
            if !http.allow.contains(origin) {
                http.allow.push(origin.clone());
            }
        }
        if let Some(file) = &self.http_ca {
            let pem = read_pem(file)?;
            http.ca_bundle = Some(match http.ca_bundle {
                Some(earlier) if earlier.contains(&pem) => earlier,
                Some(earlier) => format!("{earlier}\n{pem}"),
                None => pem,
            });
        }
        Ok(Some(http).filter(|http| *http != Http::default()))
    }
}
