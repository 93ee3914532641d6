//! kube's client, used for sign-in and HTTP only, and built anew when its credentials are outdated.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderValue, StatusCode, header};
use kube::{Config, client::Body};
use secrecy::ExposeSecret;
use tokio::{sync::Mutex, time::Instant};

use super::{error::Error, kubeconfig::server_of, tls::crypto};

/// How often a token file is read again, as in client-go. The kubelet rotates a pod's token.
const TOKEN_FILE_PERIOD: Duration = Duration::from_secs(60);
/// Credentials that are simply wrong must not run an exec plugin for every request.
const RENEWAL_GAP: Duration = Duration::from_secs(5);

pub(super) struct Transport {
    pub server: String,
    state: Mutex<State>,
}

struct State {
    /// Its token is the last one that was read.
    config: Config,
    /// Kept from kube, which would not trim the token, and prefers an inline one.
    token_file: Option<String>,
    token_read_at: Instant,
    session: Session,
    no_renewal_before: Instant,
}

/// A client with one set of credentials.
#[derive(Clone)]
pub(super) struct Session {
    client: kube::Client,
    /// The server has answered 401, or a newer token is known.
    rejected: Arc<AtomicBool>,
}

impl Transport {
    pub async fn new(mut config: Config) -> Result<Self, Error> {
        // kube would send an eviction again after a 504, below any limiter, and sit out a spent budget.
        config.default_retry = false;
        let user_agent = HeaderValue::from_static(concat!("reseat/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, user_agent));
        config.headers.push((
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        ));
        // Another crate may bring a second provider, and rustls would then panic rather than choose.
        let _ = crypto().install_default();

        if let Some(token) = config.auth_info.token.take() {
            set_token(&mut config, token.expose_secret())?;
        }
        let token_file = config.auth_info.token_file.take();
        if let Some(path) = &token_file
            && let Err(error) = read_token(&mut config, path)
            && config.auth_info.token.is_none()
        {
            return Err(error);
        }
        Ok(Self {
            server: server_of(&config),
            state: Mutex::new(State {
                session: Session::sign_in(config.clone()).await?,
                config,
                token_file,
                token_read_at: Instant::now(),
                no_renewal_before: Instant::now(),
            }),
        })
    }

    #[cfg(test)]
    pub fn simulated(client: kube::Client) -> Self {
        let state = State {
            config: Config::new(http::Uri::from_static("http://simulated")),
            token_file: None,
            token_read_at: Instant::now(),
            session: Session {
                client,
                rejected: Arc::default(),
            },
            no_renewal_before: Instant::now(),
        };
        Self {
            server: server_of(&state.config),
            state: Mutex::new(state),
        }
    }

    /// Signs in again first if the token file has changed, the server has answered 401, or a
    /// certificate from an exec plugin is about to expire. No request is ever sent twice.
    pub async fn session(&self) -> Result<Session, Error> {
        let mut state = self.state.lock().await;
        let must_renew = state.session.is_outdated() && Instant::now() >= state.no_renewal_before;
        let mut token_changed = false;
        if must_renew || state.token_read_at.elapsed() >= TOKEN_FILE_PERIOD {
            token_changed = state.reread_token();
        }
        if must_renew || token_changed {
            // If this call is cancelled or fails, a later one must try again.
            state.session.rejected.store(true, Ordering::Relaxed);
            let renewed = Session::sign_in(state.config.clone()).await;
            state.no_renewal_before = Instant::now() + RENEWAL_GAP;
            state.session = renewed?;
        }
        Ok(state.session.clone())
    }
}

impl State {
    /// Returns whether the token has changed.
    fn reread_token(&mut self) -> bool {
        self.token_read_at = Instant::now();
        let Some(path) = &self.token_file else {
            return false;
        };
        let before = self.config.auth_info.token.clone();
        // As in client-go, the last token stays in use while the file is missing or empty.
        let _ = read_token(&mut self.config, path);
        let after = &self.config.auth_info.token;
        before.as_ref().map(ExposeSecret::expose_secret)
            != after.as_ref().map(ExposeSecret::expose_secret)
    }
}

impl Session {
    async fn sign_in(config: Config) -> Result<Self, Error> {
        let step = format!("signing in to {}", config.cluster_url);
        // An exec plugin blocks.
        let built = tokio::task::spawn_blocking(|| kube::Client::try_from(config)).await;
        let client = built
            .map_err(|error| Error::setup(&step, &error))?
            .map_err(|error| Error::setup(&step, &error))?;
        Ok(Self {
            client,
            rejected: Arc::default(),
        })
    }

    pub async fn send(&self, request: http::Request<Body>) -> kube::Result<http::Response<Body>> {
        let response = self.client.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.rejected.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }

    fn is_outdated(&self) -> bool {
        let soon = chrono::Utc::now().timestamp() + 10;
        let expires_soon = self
            .client
            .valid_until()
            .is_some_and(|end| end.as_second() <= soon);
        expires_soon || self.rejected.load(Ordering::Relaxed)
    }
}

fn read_token(config: &mut Config, path: &str) -> Result<(), Error> {
    let step = format!("reading the token file {path}");
    let text = std::fs::read_to_string(path).map_err(|error| Error::setup(&step, &error))?;
    if text.trim().is_empty() {
        return Err(Error::Setup(format!("{step}: it is empty")));
    }
    set_token(config, &text).map_err(|error| Error::setup(&step, &error))
}

/// An empty token is no token, as for kubectl.
fn set_token(config: &mut Config, token: &str) -> Result<(), Error> {
    let token = token.trim();
    // kube panics on a token that cannot be a header.
    if HeaderValue::from_str(token).is_err() {
        return Err(Error::Setup(
            "the bearer token holds a line break or a control character".into(),
        ));
    }
    if !token.is_empty() {
        config.auth_info.token = Some(token.into());
    }
    Ok(())
}
