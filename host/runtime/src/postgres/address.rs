//! A store's URL, and how the way to it is secured.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use taskstore_rules::{Error, Result};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

pub struct Address {
    pub config: Config,
    /// Which of the database's stores.
    pub store: String,
    /// The URL without its password.
    pub name: String,
    root_certificates: Option<String>,
}

/// Never with the URL, which may hold a password.
fn invalid(cause: impl std::fmt::Display) -> Error {
    let hint =
        "It looks like postgres://USER:PASSWORD@HOST:PORT/DATABASE?store=NAME, with other signs percent-encoded.";
    Error::invalid("db", format!("The database's URL is not valid: {cause}."), hint)
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let scheme = ["postgres://", "postgresql://"].into_iter().find(|scheme| url.starts_with(scheme));
        let scheme = scheme.ok_or_else(|| invalid("it does not start with postgres://"))?;
        let (login, rest) = url[scheme.len()..].split_once('@').unwrap_or(("", &url[scheme.len()..]));
        if rest.contains('@') || login.contains('=') && login.contains('?') {
            return Err(invalid("an @ is out of place"));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let parameters: Vec<&str> = query.split('&').filter(|parameter| !parameter.is_empty()).collect();
        let value_of = |name: &str| {
            let value = parameters.iter().rev().find_map(|parameter| parameter.strip_prefix(name)?.strip_prefix('='));
            value.map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned())
        };
        let without = |login: &str, names: &[&str]| {
            let is_kept = |parameter: &&str| {
                !names.contains(&&*percent_decode_str(parameter.split('=').next().unwrap_or("")).decode_utf8_lossy())
            };
            let query = parameters.iter().copied().filter(is_kept).collect::<Vec<_>>().join("&");
            let [at, mark] = [(login, "@"), (&query, "?")].map(|(part, sign)| if part.is_empty() { "" } else { sign });
            format!("{scheme}{login}{at}{place}{mark}{query}")
        };
        let parsed = without(login, &["store", "sslmode", "sslrootcert"]).parse::<Config>();
        let mut config = parsed.map_err(|cause| invalid(super::explain(&cause)))?;

        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback()),
            #[cfg(unix)]
            Host::Unix(_) => true,
        };
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let root_certificates = value_of("sslrootcert").filter(|file| file != "system");
        config.ssl_mode(match value_of("sslmode").as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local && root_certificates.is_none() => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err(invalid("its sslmode is not known")),
        });
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        // So that a server that has gone silent is noticed.
        let patience = config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(5));
        config
            .connect_timeout(patience)
            .tcp_user_timeout(2 * patience)
            .keepalives_idle(patience)
            .keepalives_interval(patience / 5);
        let store = value_of("store").filter(|store| !store.is_empty()).unwrap_or_else(|| "default".to_owned());
        let name = without(login.split(':').next().unwrap_or_default(), &["password"]);
        Ok(Self { config, store, name, root_certificates })
    }

    /// It verifies the certificate and the host's name, whichever `sslmode` asked for it.
    pub fn tls(&self) -> Result<MakeRustlsConnect> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match &self.root_certificates {
            _ if self.config.get_ssl_mode() == SslMode::Disable => Vec::new(),
            None => rustls_native_certs::load_native_certs().certs,
            Some(file) => CertificateDer::pem_file_iter(file)
                .and_then(Iterator::collect)
                .map_err(|cause| invalid(format_args!("its sslrootcert, {file}, cannot be read: {cause}")))?,
        });
        #[allow(deprecated, reason = "its successor would add a long build of C to every install")]
        let client = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let client = client.with_safe_default_protocol_versions().expect("ring has the usual versions");
        Ok(MakeRustlsConnect::new(client.with_root_certificates(roots).with_no_client_auth()))
    }
}
