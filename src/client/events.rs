use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinHandle,
    time::timeout,
};

use super::{Client, Request, escape, hostname};

/// How many events are written at once. Each takes a connection.
const LARGEST_BATCH: usize = 8;
/// The longest pause after a batch, for the next to fill. Waking for each event by itself costs more CPU.
const GATHERING_TIME: Duration = Duration::from_millis(100);

/// An `events.k8s.io/v1` Event about a pod. Text that is too long for the API server is cut.
#[derive(Clone, Debug)]
pub struct Event {
    namespace: String,
    pod: String,
    uid: String,
    kind: &'static str,
    action: String,
    reason: String,
    note: String,
    time: Timestamp,
    /// The workload that gets the Event in the pod's place.
    owner: Option<Box<ObjectReference>>,
}

impl Event {
    /// A Normal event that happens now.
    pub fn new(namespace: &str, pod: &str, uid: &str, action: &str, reason: &str) -> Self {
        Self {
            namespace: namespace.into(),
            pod: pod.into(),
            uid: uid.into(),
            kind: "Normal",
            action: cut(action, 128).into(),
            reason: cut(reason, 128).into(),
            note: String::new(),
            time: Timestamp::now(),
            owner: None,
        }
    }

    /// Adds the text for people.
    #[must_use]
    pub fn note(self, note: &str) -> Self {
        Self {
            note: cut(note, 1024).into(),
            ..self
        }
    }

    /// Makes it a Warning.
    #[must_use]
    pub fn warning(self) -> Self {
        Self {
            kind: "Warning",
            ..self
        }
    }

    /// A copy for the pod's workload, whose note names the pod.
    pub(crate) fn on_owner(&self, owner: ObjectReference) -> Self {
        let copy = Self {
            owner: Some(Box::new(owner)),
            ..self.clone()
        };
        copy.note(&format!("{}: {}", self.pod, self.note))
    }

    fn request(&self, controller: &str, instance: &str) -> serde_json::Result<Request> {
        // A name holds 253 bytes, of which the suffix takes 17.
        let name = format!(
            "{}.{:016x}",
            cut(&self.pod, 236).trim_end_matches(['-', '.']),
            rand::random::<u64>()
        );
        let pod = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(self.namespace.clone()),
            name: Some(self.pod.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        };
        let (regarding, related) = match self.owner.as_deref() {
            Some(owner) => (owner.clone(), Some(pod)),
            None => (pod, None),
        };
        let event = events::v1::Event {
            metadata: ObjectMeta {
                name: Some(name),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(self.time)),
            type_: Some(self.kind.into()),
            action: Some(self.action.clone()),
            reason: Some(self.reason.clone()),
            note: Some(self.note.clone()),
            reporting_controller: Some(controller.into()),
            reporting_instance: Some(cut(instance, 128).into()),
            regarding: Some(regarding),
            related,
            ..events::v1::Event::default()
        };
        let path = format!(
            "/apis/events.k8s.io/v1/namespaces/{}/events",
            escape(&self.namespace)
        );
        let body = serde_json::to_string(&event)?;
        Ok(Request::create(&path, body).deadline(Duration::from_secs(10)))
    }
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Writes events in the background, a few at a time. Publishing never waits.
pub struct EventQueue {
    sender: mpsc::Sender<Queued>,
    /// Ends the writer's pause.
    hurry: Arc<Notify>,
    dropped: Arc<dyn Fn() + Send + Sync>,
    writer: JoinHandle<()>,
}

enum Queued {
    Event(Box<Pending>),
    Flush(tokio::sync::oneshot::Sender<()>),
}

/// Calls `dropped` if it goes out of scope unwritten: in a full queue, after a failed write, or at exit.
struct Pending {
    event: Event,
    dropped: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(dropped) = self.dropped.take() {
            dropped();
        }
    }
}

impl EventQueue {
    /// Starts the writer on the current tokio runtime. `controller` is shaped like a label key.
    /// `dropped` is called for each event that is lost: to a full queue, or to a failed write.
    pub fn start(
        client: Client,
        controller: &str,
        capacity: usize,
        dropped: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(capacity.clamp(1, 1 << 24));
        let hurry = Arc::new(Notify::new());
        let writer = Writer {
            client,
            controller: controller.into(),
            instance: hostname(),
            hurry: Arc::clone(&hurry),
        };
        Self {
            sender,
            hurry,
            dropped: Arc::new(dropped),
            writer: tokio::spawn(writer.run(receiver)),
        }
    }

    /// Queues an event, or drops it if the queue is full.
    pub fn publish(&self, event: Event) {
        let _ = self.sender.try_send(Queued::Event(Box::new(Pending {
            event,
            dropped: Some(Arc::clone(&self.dropped)),
        })));
        let room = self.sender.capacity();
        let waiting = self.sender.max_capacity() - room;
        if waiting >= LARGEST_BATCH || room == 0 {
            self.hurry.notify_one();
        }
    }

    /// Waits until all that was published has been tried. False if that takes longer than `patience`.
    pub async fn flush(&self, patience: Duration) -> bool {
        let (done, flushed) = tokio::sync::oneshot::channel();
        let flush = async {
            let is_queued = self.sender.send(Queued::Flush(done)).await.is_ok();
            self.hurry.notify_one();
            is_queued && flushed.await.is_ok()
        };
        timeout(patience, flush).await.unwrap_or(false)
    }
}

impl Drop for EventQueue {
    fn drop(&mut self) {
        self.writer.abort();
    }
}

struct Writer {
    client: Client,
    controller: String,
    instance: String,
    hurry: Arc<Notify>,
}

impl Writer {
    async fn run(self, mut queue: mpsc::Receiver<Queued>) {
        let mut failing = false;
        let mut batch = Vec::new();
        while queue.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
            let mut writes = Vec::new();
            let mut flushes = Vec::new();
            for queued in batch.drain(..) {
                match queued {
                    Queued::Event(pending) => writes.push(self.create(pending)),
                    Queued::Flush(done) => flushes.push(done),
                }
            }
            for result in join_all(writes).await {
                if let Err(error) = &result
                    && !failing
                {
                    tracing::warn!(
                        error,
                        "Cannot create events; they are dropped until it works again"
                    );
                }
                failing = result.is_err();
            }
            for done in flushes {
                let _ = done.send(());
            }
            if queue.len() < LARGEST_BATCH {
                let _ = timeout(GATHERING_TIME, self.hurry.notified()).await;
            }
        }
    }

    async fn create(&self, mut pending: Box<Pending>) -> Result<(), String> {
        let request = pending.event.request(&self.controller, &self.instance);
        let request = request.map_err(|error| error.to_string())?;
        let reply = self.client.send(request).await;
        let reply = reply.map_err(|error| error.to_string())?;
        if !reply.is_success() {
            return Err(reply.message());
        }
        pending.dropped = None;
        Ok(())
    }
}
