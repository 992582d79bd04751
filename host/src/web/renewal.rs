//! Keeps the certificate current, since a host may run for longer than a certificate lasts.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustls::ServerConfig;

use super::WebCertificate;

/// However many connections come, the files are read at most this often.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct CurrentCertificate {
    certificate: WebCertificate,
    next_check: Instant,
    /// Why the last check failed, so that each cause is reported once.
    failure: Option<String>,
}

impl CurrentCertificate {
    pub fn new(certificate: WebCertificate) -> Self {
        Self { certificate, next_check: Instant::now(), failure: None }
    }

    /// The settings for a new connection.
    pub fn tls(&mut self) -> Arc<ServerConfig> {
        if Instant::now() >= self.next_check {
            self.check();
            self.next_check = Instant::now() + CHECK_INTERVAL;
        }
        self.certificate.tls.clone()
    }

    /// A certificate and its key are not replaced at one moment, so a failure may soon pass.
    fn check(&mut self) {
        let reported = self.failure.take();
        match self.certificate.renewed(SystemTime::now()) {
            Ok(None) => {}
            Ok(Some(new)) => {
                tracing::info!(
                    "The new certificate's SHA-256 fingerprint is {}",
                    new.fingerprint()
                );
                self.certificate = new;
            }
            Err(error) => {
                self.failure = Some(error.to_string());
                if self.failure != reported {
                    tracing::warn!("the old certificate stays in use, as {error}");
                }
            }
        }
    }
}
