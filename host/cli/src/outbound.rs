//! The flags that stand for a ControllerPlugin's `spec.http`.

use std::path::PathBuf;

use anyhow::Context;
use windlass_core::{
    crd::controller_plugin::Http,
    plugin::{origin::AllowList, proxy::HttpProxy},
};

use crate::input::read_pem;

#[derive(clap::Args)]
pub struct HttpOptions {
    /// An origin that the plugin may send HTTP requests to, such as https://*.example.com
    #[arg(long, value_name = "ORIGIN")]
    allow_http: Vec<String>,
    /// Certificates in PEM to trust for those requests, beside the system's
    #[arg(long, value_name = "FILE")]
    http_ca: Option<PathBuf>,
    /// The proxy for those requests, such as http://proxy.example.com:3128
    #[arg(long, value_name = "URL")]
    http_proxy: Option<String>,
    /// An origin that is reached without the proxy
    #[arg(long, value_name = "ORIGIN")]
    http_no_proxy: Vec<String>,
}

impl HttpOptions {
    /// None if nothing is allowed or trusted even then.
    pub fn added_to(&self, base: Option<Http>) -> anyhow::Result<Option<Http>> {
        AllowList::parse(&self.allow_http).context("--allow-http")?;
        let mut http = base.unwrap_or_default();
        HttpProxy::parse(self.http_proxy.as_deref(), &self.http_no_proxy).map_err(anyhow::Error::msg)?;
        http.proxy = self.http_proxy.clone().or(http.proxy);
        for (list, given) in [(&mut http.allow, &self.allow_http), (&mut http.no_proxy, &self.http_no_proxy)] {
            for origin in given {
                if !list.contains(origin) {
                    list.push(origin.clone());
                }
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
