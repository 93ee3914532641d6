use std::time::Duration;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Error, FieldOwner};
use crate::wire::{frames, types::Status};

const JSON: &str = "application/json";

/// Makes text safe as one step of a path, or as a value in a query.
pub(crate) fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

/// One call. A path starts with `/`, and a body is JSON.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    method: Method,
    path: String,
    query: Vec<(String, String)>,
    content_type: &'static str,
    accept: &'static str,
    body: String,
    pub(super) deadline: Duration,
}

impl Request {
    fn new(method: Method, path: &str, content_type: &'static str, body: String) -> Self {
        Self {
            method,
            path: path.into(),
            query: Vec::new(),
            content_type,
            accept: JSON,
            body,
            deadline: Duration::from_secs(30),
        }
    }

    /// Gets an object, or lists some.
    pub fn get(path: &str) -> Self {
        Self::new(Method::GET, path, JSON, String::new())
    }

    /// Creates an object or a subresource.
    pub fn create(path: &str, body: impl ToString) -> Self {
        Self::new(Method::POST, path, JSON, body.to_string())
    }

    /// Replaces an object.
    pub fn update(path: &str, body: impl ToString) -> Self {
        Self::new(Method::PUT, path, JSON, body.to_string())
    }

    /// Changes an object by a JSON merge patch.
    pub fn merge_patch(path: &str, body: impl ToString) -> Self {
        Self::new(
            Method::PATCH,
            path,
            "application/merge-patch+json",
            body.to_string(),
        )
    }

    /// Server-side apply, which needs a field manager.
    pub fn apply(path: &str, body: impl ToString) -> Self {
        Self::new(
            Method::PATCH,
            path,
            "application/apply-patch+yaml",
            body.to_string(),
        )
    }

    /// Deletes an object.
    pub fn delete(path: &str) -> Self {
        Self::new(Method::DELETE, path, JSON, String::new())
    }

    /// Adds a parameter to the query, and escapes it.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Names the field manager of this call, instead of the client's.
    pub fn field_manager(self, name: &str) -> Self {
        self.query("fieldManager", name)
    }

    /// How long the call may take once it has its token. The default is 30 seconds.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub(crate) fn accept_protobuf(self) -> Self {
        Self {
            accept: "application/vnd.kubernetes.protobuf, application/json",
            ..self
        }
    }

    /// Asks for the object's metadata alone.
    pub(crate) fn accept_metadata(self) -> Self {
        Self {
            accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json",
            ..self
        }
    }

    pub(crate) fn content_type(self, content_type: &'static str) -> Self {
        Self {
            content_type,
            ..self
        }
    }

    pub(super) fn into_http(
        mut self,
        owner: Option<&FieldOwner>,
    ) -> Result<http::Request<kube::client::Body>, Error> {
        let writes = [Method::POST, Method::PUT, Method::PATCH].contains(&self.method);
        let has_manager = self.query.iter().any(|(name, _)| name == "fieldManager")
            || self.path.contains("fieldManager=");
        if let Some(owner) = owner.filter(|_| writes && !has_manager) {
            self = self.field_manager(owner.name());
        }
        let mut uri = self.path;
        for (name, value) in &self.query {
            uri += &format!(
                "{}{}={}",
                if uri.contains('?') { '&' } else { '?' },
                escape(name),
                escape(value)
            );
        }
        let request = http::Request::builder()
            .method(self.method)
            .uri(&uri)
            .header(http::header::ACCEPT, self.accept);
        let request = request
            .header(http::header::CONTENT_TYPE, self.content_type)
            .body(self.body.into_bytes().into());
        request.map_err(|error| Error::Setup(format!("{uri:?}: {error}")))
    }
}

/// The server's answer, whatever its status.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body.
    pub body: Vec<u8>,
    pub(crate) headers: Headers,
}

/// The headers of a reply that reseat reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Headers {
    pub location: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Reply {
    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The status and the server's words, for a call that failed.
    pub fn message(&self) -> String {
        format!("{} (status {})", self.details().message, self.status)
    }

    pub(crate) fn details(&self) -> Status {
        frames::status(&self.body)
    }

    /// The body of a success, or else the server's complaint.
    pub(crate) fn json<T: serde::de::DeserializeOwned>(&self) -> anyhow::Result<T> {
        anyhow::ensure!(self.is_success(), "{}", self.message());
        Ok(serde_json::from_slice(&self.body)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_write_names_a_manager_and_the_calls_own_wins() {
        let owner = FieldOwner::new("night shift").unwrap();
        let uri = |request: Request| request.into_http(Some(&owner)).unwrap().uri().to_string();
        for write in [
            Request::create,
            Request::update,
            Request::merge_patch,
            Request::apply,
        ] {
            assert_eq!(
                uri(write("/pods/a/status", "{}")),
                "/pods/a/status?fieldManager=night%20shift"
            );
            assert_eq!(
                uri(write("/pods/a?force=true", "{}").field_manager("mine")),
                "/pods/a?force=true&fieldManager=mine"
            );
        }
        assert_eq!(
            [uri(Request::get("/pods")), uri(Request::delete("/pods/a"))],
            ["/pods", "/pods/a"]
        );
    }
}
