//! Sends requests, each with a deadline.

use std::{io, path::Path, sync::Arc, time::Duration};

use futures_util::stream;
use http_body_util::BodyExt;
use tokio::{
    io::{AsyncBufRead, AsyncReadExt},
    time::timeout,
};
use tokio_util::io::StreamReader;

use super::{
    address::Address,
    error::Error,
    field_owner::FieldOwner,
    kubeconfig,
    request::{Headers, Reply, Request},
    throttle::Throttle,
    tls::with_advice,
    transport::Transport,
};
use crate::{
    text::{causes, duration},
    wire::Encoding,
};

/// A reply that is read whole may be this large.
const LARGEST_REPLY: u64 = 64 << 20;

/// A connection to one server. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    throttle: Option<Throttle>,
    owner: Option<FieldOwner>,
}

/// A reply whose body is still coming.
pub(crate) struct Streaming {
    pub status: u16,
    pub encoding: Encoding,
    headers: Headers,
    pub body: std::pin::Pin<Box<dyn AsyncBufRead + Send>>,
}

impl Streaming {
    pub async fn whole(self) -> io::Result<Reply> {
        let mut body = Vec::new();
        self.body.take(LARGEST_REPLY).read_to_end(&mut body).await?;
        Ok(Reply {
            status: self.status,
            headers: self.headers,
            body,
        })
    }
}

impl Client {
    /// Finds the cluster as kubectl does: the given file, else `KUBECONFIG`, else `~/.kube/config`,
    /// else the pod's service account. It starts with no rate limit and no field owner.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let config = kubeconfig::load(kubeconfig, context).await?;
        Transport::new(config).await.map(Self::over)
    }

    /// A client of some other HTTP server. Its requests must give their whole path.
    pub(crate) async fn other(
        address: &Address,
        token: Option<String>,
        proxy: Option<http::Uri>,
    ) -> Result<Self, Error> {
        let mut config = address.config(token);
        config.proxy_url = proxy;
        Transport::new(config).await.map(Self::over)
    }

    /// A client whose requests go wherever kube's does.
    #[cfg(test)]
    pub(crate) fn simulated(client: kube::Client) -> Self {
        Self::over(Transport::simulated(client))
    }

    fn over(transport: Transport) -> Self {
        Self {
            transport: Arc::new(transport),
            throttle: None,
            owner: None,
        }
    }

    /// A client whose calls each wait for a token of this throttle, and of no other.
    #[must_use]
    pub fn with_throttle(&self, throttle: Throttle) -> Self {
        Self {
            throttle: Some(throttle),
            ..self.clone()
        }
    }

    /// A client that names this field manager on every create, update, patch and apply,
    /// subresources included, unless the request names its own.
    #[must_use]
    pub fn with_field_owner(&self, owner: FieldOwner) -> Self {
        Self {
            owner: Some(owner),
            ..self.clone()
        }
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.transport.server
    }

    /// Sends a request once, and reads the whole reply within the request's deadline.
    pub async fn send(&self, request: Request) -> Result<Reply, Error> {
        self.take_turn().await;
        self.send_now(request).await
    }

    /// Waits for the throttle, for a caller that has something to check between that and sending.
    pub(crate) async fn take_turn(&self) {
        if let Some(throttle) = &self.throttle {
            throttle.acquire().await;
        }
    }

    pub(crate) async fn send_now(&self, request: Request) -> Result<Reply, Error> {
        let deadline = request.deadline;
        let call = async {
            self.open(request, deadline)
                .await?
                .whole()
                .await
                .map_err(|error| self.no_reply(causes(&error)))
        };
        timeout(deadline, call)
            .await
            .map_err(|_| self.no_reply(silence(deadline)))?
    }

    /// Sends at once. The deadline covers the headers; the body may then pause for `idle` at a time.
    pub(crate) async fn open(&self, request: Request, idle: Duration) -> Result<Streaming, Error> {
        let deadline = request.deadline;
        let request = request.into_http(self.owner.as_ref())?;
        let call = async {
            let session = self.transport.session().await?;
            let response = session.send(request).await;
            response.map_err(|error| self.no_reply(with_advice(causes(&error))))
        };
        let response = timeout(deadline, call)
            .await
            .map_err(|_| self.no_reply(silence(deadline)))??;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let encoding = match header(http::header::CONTENT_TYPE) {
            Some(name) if name.contains("protobuf") => Encoding::Protobuf,
            _ => Encoding::Json,
        };
        let retry_after = header(http::header::RETRY_AFTER).and_then(|text| text.parse().ok());
        let headers = Headers {
            location: header(http::header::LOCATION).map(String::from),
            retry_after: retry_after.map(Duration::from_secs),
        };
        let status = response.status().as_u16();
        let chunks = stream::try_unfold(response.into_body(), move |mut body| async move {
            let frame = timeout(idle, body.frame())
                .await
                .map_err(|_| io::Error::new(io::ErrorKind::TimedOut, silence(idle)))?;
            let frame = frame
                .transpose()
                .map_err(|error| io::Error::other(causes(&error)))?;
            io::Result::Ok(frame.map(|frame| (frame.into_data().unwrap_or_default(), body)))
        });
        Ok(Streaming {
            status,
            encoding,
            headers,
            body: Box::pin(StreamReader::new(futures_util::StreamExt::fuse(chunks))),
        })
    }

    fn no_reply(&self, cause: String) -> Error {
        Error::NoReply {
            server: self.server().into(),
            cause,
        }
    }
}

fn silence(length: Duration) -> String {
    format!("nothing came for {}", duration::show(length))
}

pub(crate) fn hostname() -> String {
    gethostname::gethostname().to_string_lossy().into()
}
