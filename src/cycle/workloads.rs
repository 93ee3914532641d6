//! The pods of each workload, counted once a cycle, when first asked for.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use crate::cluster::{Owner, Pod, PodRef, Snapshot};

/// Namespace, kind and name.
pub(super) type WorkloadName<'a> = (&'a str, &'a str, &'a str);

/// The key of a workload in the ledger.
pub(crate) fn key(pod: &Pod) -> String {
    let (namespace, kind, name) = pod.workload();
    format!("{namespace}/{kind}/{name}")
}

pub(super) struct Workload<'a> {
    /// Gives the name.
    example: &'a Pod,
    /// Those that are live and not terminating.
    pub pods: Box<[PodRef<'a>]>,
    /// The replicas that its controllers ask for; 0 if they are not known.
    pub specified: u64,
    /// The replicas that it should have: its controllers' count, or its pods' if that is more.
    pub wanted: u64,
    pub ready: u64,
    /// The scheduler has found no node for one of its pods.
    pub unschedulable: bool,
}

impl<'a> Workload<'a> {
    fn new(snapshot: &'a Snapshot, cohorts: &[u32]) -> Self {
        let mut controllers = HashSet::default();
        let mut specified = 0;
        let mut pods = Vec::new();
        let mut due_back = 0;
        for cohort in cohorts {
            if let Some(controller) = snapshot.controller_of(&snapshot.example(*cohort))
                && controllers.insert(std::ptr::from_ref(controller))
            {
                specified += u64::try_from(controller.replicas).unwrap_or(0);
            }
            for pod in snapshot.members(*cohort).filter(|pod| pod.is_live()) {
                if !pod.is_terminating() {
                    pods.push(pod);
                } else if pod.is_owned_by("StatefulSet") {
                    // Its replacement is made only once it has gone.
                    due_back += 1;
                }
            }
        }
        Self {
            example: snapshot.example(cohorts[0]).get(),
            specified,
            wanted: specified.max(pods.len() as u64 + due_back),
            ready: pods.iter().filter(|pod| pod.serves()).count() as u64,
            unschedulable: pods.iter().any(|pod| pod.is_unschedulable()),
            pods: pods.into(),
        }
    }

    pub fn lacks_a_bound_pod(&self) -> bool {
        let bound = self.pods.iter().filter(|pod| pod.node_name.is_some());
        (bound.count() as u64) < self.wanted
    }
}

/// Every workload that has a controller.
struct Table<'a> {
    by_name: Vec<Workload<'a>>,
    /// By cohort, its workload's position in `by_name`.
    positions: Vec<Option<u32>>,
}

impl<'a> Table<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let name = |cohort: &u32| snapshot.example(*cohort).get().workload();
        let owned = snapshot.examples().filter(|pod| pod.controller().is_some());
        let mut cohorts = Vec::from_iter(owned.map(|pod| pod.cohort));
        cohorts.sort_by_key(name);

        let mut by_name = Vec::with_capacity(cohorts.len());
        let mut positions = vec![None; snapshot.examples().len()];
        for same_name in cohorts.chunk_by(|a, b| name(a) == name(b)) {
            for cohort in same_name {
                positions[*cohort as usize] = Some(by_name.len() as u32);
            }
            by_name.push(Workload::new(snapshot, same_name));
        }
        Self { by_name, positions }
    }
}

pub(super) struct Workloads<'a> {
    snapshot: &'a Snapshot,
    table: OnceCell<Table<'a>>,
    replicas_by_owner: OnceCell<HashMap<&'a str, u64>>,
    /// By namespace and name of the claim.
    claim_users: OnceCell<HashMap<(&'a str, &'a str), Vec<PodRef<'a>>>>,
}

impl<'a> Workloads<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            table: OnceCell::new(),
            replicas_by_owner: OnceCell::new(),
            claim_users: OnceCell::new(),
        }
    }

    /// How many pods an owner has that are neither finished nor terminating.
    pub fn live_replicas(&self, owner: &Owner) -> u64 {
        let counts = self.replicas_by_owner.get_or_init(|| {
            let mut counts = HashMap::default();
            for pod in self
                .snapshot
                .pods()
                .filter(|pod| pod.is_live() && !pod.is_terminating())
            {
                for owner in pod.get().owners() {
                    *counts.entry(&*owner.uid).or_default() += 1;
                }
            }
            counts
        });
        counts.get(&*owner.uid).copied().unwrap_or(0)
    }

    /// The pods that hold a volume claim on some node, and are not on their way out.
    pub fn users_of(&self, namespace: &'a str, claim: &'a str) -> &[PodRef<'a>] {
        let users = self.claim_users.get_or_init(|| {
            let mut users = HashMap::<_, Vec<_>>::default();
            let holds_claims =
                |pod: &PodRef<'a>| pod.is_live() && !pod.is_terminating() && pod.node().is_some();
            for pod in self.snapshot.pods().filter(holds_claims) {
                for claim in &pod.get().claims {
                    users
                        .entry((pod.get().namespace(), &**claim))
                        .or_default()
                        .push(pod);
                }
            }
            users
        });
        users.get(&(namespace, claim)).map_or(&[], Vec::as_slice)
    }

    /// `None` for a pod with no controller.
    pub fn of(&self, pod: PodRef<'a>) -> Option<&Workload<'a>> {
        let table = self.table();
        let position = table.positions[pod.cohort as usize]?;
        Some(&table.by_name[position as usize])
    }

    /// The workload that has this [`key`].
    pub fn with_key(&self, key: &str) -> Option<&Workload<'a>> {
        let (namespace, rest) = key.split_once('/')?;
        let (kind, name) = rest.split_once('/')?;
        let all = &self.table().by_name;
        let found =
            all.binary_search_by(|other| other.example.workload().cmp(&(namespace, kind, name)));
        Some(&all[found.ok()?])
    }

    fn table(&self) -> &Table<'a> {
        self.table.get_or_init(|| Table::new(self.snapshot))
    }
}
