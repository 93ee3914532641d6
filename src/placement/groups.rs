//! Which pods does a rule select, and which rules select a pod? Answered by cohort, from indexes.

use std::{
    cell::{OnceCell, RefCell},
    ops::Range,
    rc::Rc,
};

use foldhash::{HashMap, HashSet};

use super::memo::{Memo, unique};
use crate::cluster::{
    Buckets, HostPort, Kind, Owner, Pod, PodRef, PodTerm, Requirement, Selector, SelectorIndex,
    Snapshot, Template, label_hash,
};

/// A group of up to this many pods costs less to count again than to keep a tally of.
pub(super) const SMALL_GROUP: usize = 16;

/// Some cohorts, sorted. Equal groups have one address, unless they are small.
pub(crate) type Group = Rc<[u32]>;

/// What an affinity term does to the pods that it selects.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Force {
    /// Required anti-affinity.
    Repels,
    /// Required affinity.
    Requires,
    /// A preference, with a negative weight for anti-affinity.
    Prefers(i32),
}

/// An affinity term, and the pods that carry it.
#[derive(Clone)]
pub(super) struct Carried<'a> {
    pub term: &'a PodTerm,
    pub force: Force,
    pub carriers: Group,
}

/// The cohorts of each controller.
struct ByOwner {
    /// By cohort.
    owner_numbers: Vec<u32>,
    cohorts: Buckets,
}

pub(crate) struct Groups<'a> {
    snapshot: &'a Snapshot,
    known: RefCell<HashSet<Group>>,
    /// The hash of a label and a cohort that has it, sorted.
    by_label: OnceCell<Vec<(u64, u32)>>,
    /// Cohorts are numbered namespace by namespace.
    by_namespace: OnceCell<HashMap<&'a str, Range<u32>>>,
    by_owner: OnceCell<ByOwner>,
    /// By the owner's number, for large groups.
    siblings: Memo<u32, Group>,
    with_ports: OnceCell<Vec<PodRef<'a>>>,
    terms: OnceCell<SelectorIndex<Carried<'a>>>,
    selected: Memo<(&'a str, Selector), Group>,
    matching: Memo<&'a [PodTerm], Group>,
    rivals: Memo<&'a [HostPort], Group>,
    duplicates_of: Memo<*const Template, Group>,
}

impl<'a> Groups<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            known: RefCell::default(),
            by_label: OnceCell::new(),
            by_namespace: OnceCell::new(),
            by_owner: OnceCell::new(),
            siblings: Memo::default(),
            with_ports: OnceCell::new(),
            terms: OnceCell::new(),
            selected: Memo::default(),
            matching: Memo::default(),
            rivals: Memo::default(),
            duplicates_of: Memo::default(),
        }
    }

    fn group(&self, cohorts: impl IntoIterator<Item = u32>) -> Group {
        let mut cohorts: Vec<_> = cohorts.into_iter().collect();
        cohorts.sort_unstable();
        cohorts.dedup();
        if self.is_small(&cohorts) {
            return cohorts.into();
        }
        unique(&self.known, cohorts.into())
    }

    pub(super) fn is_small(&self, cohorts: &[u32]) -> bool {
        let sizes = cohorts
            .iter()
            .map(|cohort| self.snapshot.members(*cohort).len());
        cohorts.len() <= SMALL_GROUP && sizes.sum::<usize>() <= SMALL_GROUP
    }

    /// The part of a group whose pods pass a test of their template and labels.
    pub fn narrowed(&self, group: &Group, keep: impl Fn(&Pod) -> bool) -> Group {
        self.group(
            group
                .iter()
                .copied()
                .filter(|cohort| keep(&self.snapshot.example(*cohort))),
        )
    }

    fn cohorts_in(&self, namespace: &str) -> Range<u32> {
        let ranges = self.by_namespace.get_or_init(|| {
            let mut ranges = HashMap::<_, Range<u32>>::default();
            for pod in self.snapshot.examples() {
                let range = ranges
                    .entry(pod.get().namespace())
                    .or_insert(pod.cohort..pod.cohort);
                range.end = pod.cohort + 1;
            }
            ranges
        });
        ranges.get(namespace).cloned().unwrap_or(0..0)
    }

    /// The entries of `by_label` for one label, among some cohorts.
    fn labelled(&self, key: &str, value: &str, within: &Range<u32>) -> &[(u64, u32)] {
        let all = self.by_label.get_or_init(|| {
            let labels = |pod: PodRef<'a>| {
                pod.get()
                    .labels
                    .iter()
                    .map(move |(k, v)| (label_hash(k, v), pod.cohort))
            };
            let mut all: Vec<_> = self.snapshot.examples().flat_map(labels).collect();
            all.sort_unstable();
            all
        });
        let bound = |cohort| all.partition_point(|entry| *entry < (label_hash(key, value), cohort));
        &all[bound(within.start)..bound(within.end)]
    }

    /// The requirement that the fewest cohorts meet, so that the search can start from those.
    fn rarest<'s>(&self, selector: &'s Selector, within: &Range<u32>) -> Option<&'s Requirement> {
        let carriers = |anchor: &Requirement| -> usize {
            anchor
                .values
                .iter()
                .map(|value| self.labelled(&anchor.key, value, within).len())
                .sum()
        };
        selector.anchors().min_by_key(|anchor| carriers(anchor))
    }

    fn search(&self, selector: &Selector, within: Range<u32>) -> Vec<u32> {
        let matches = |cohort: &u32| selector.matches(&self.snapshot.example(*cohort).labels);
        let Some(anchor) = self.rarest(selector, &within) else {
            return within.filter(matches).collect();
        };
        let entries = anchor
            .values
            .iter()
            .flat_map(|value| self.labelled(&anchor.key, value, &within));
        entries.map(|(_, cohort)| *cohort).filter(matches).collect()
    }

    /// The pods of a namespace that a selector matches.
    pub fn selected(&self, namespace: &'a str, selector: Option<&Selector>) -> Group {
        let Some(selector) = selector else {
            return self.group([]);
        };
        self.selected.get((namespace, selector.clone()), || {
            self.group(self.search(selector, self.cohorts_in(namespace)))
        })
    }

    fn selects(&self, term: &PodTerm, pod: &Pod) -> bool {
        term.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&pod.labels))
            && term.covers(
                pod.namespace(),
                self.snapshot.namespace_labels(pod.namespace()),
            )
    }

    /// The cohorts in the namespaces that a term may cover.
    fn candidates(&self, term: &PodTerm) -> Range<u32> {
        match (&term.namespaces[..], &term.namespace_selector) {
            ([only], None) => self.cohorts_in(only),
            _ => 0..self.snapshot.examples().len() as u32,
        }
    }

    /// The pods that every one of the terms selects.
    pub fn matching(&self, terms: &'a [PodTerm]) -> Group {
        self.matching.get(terms, || {
            let found = terms
                .first()
                .and_then(|term| Some(self.search(term.selector.as_ref()?, self.candidates(term))));
            let by_all = |cohort: &u32| {
                terms
                    .iter()
                    .all(|term| self.selects(term, &self.snapshot.example(*cohort)))
            };
            self.group(found.into_iter().flatten().filter(by_all))
        })
    }

    /// The pods that hold a host port which this one needs.
    pub(super) fn port_rivals(&self, pod: &'a Pod) -> Group {
        let ports = &*pod.template.details.ports;
        self.rivals.get(ports, || {
            let listens = |other: &PodRef<'_>| !other.template.details.ports.is_empty();
            let others = self
                .with_ports
                .get_or_init(|| self.snapshot.examples().filter(listens).collect());
            let clashes = |other: &&PodRef<'_>| {
                other
                    .template
                    .details
                    .ports
                    .iter()
                    .any(|a| ports.iter().any(|b| a.clashes(b)))
            };
            self.group(others.iter().filter(clashes).map(|other| other.cohort))
        })
    }

    /// The pods with the same controller.
    pub fn siblings(&self, pod: PodRef<'a>) -> Group {
        if pod.controller().is_none() {
            return self.group([]);
        }
        let by_owner = self.by_owner.get_or_init(|| self.index_owners());
        let owner = by_owner.owner_numbers[pod.cohort as usize];
        let cohorts = by_owner.cohorts.get(owner);
        if self.is_small(cohorts) {
            return cohorts.into();
        }
        self.siblings
            .get(owner, || self.group(cohorts.iter().copied()))
    }

    /// The siblings that can stand in for the pod. A Ray cluster's workers cannot for its head.
    pub(super) fn replicas(&self, pod: PodRef<'a>) -> Group {
        let siblings = self.siblings(pod);
        if pod.is_owned_by("RayCluster") {
            return self.narrowed(&siblings, |other| other.workload() == pod.workload());
        }
        siblings
    }

    fn index_owners(&self) -> ByOwner {
        let owner_of = |cohort: &u32| {
            let pod = self.snapshot.example(*cohort).get();
            (pod.namespace(), pod.controller().map(Owner::identity))
        };
        let mut cohorts = Vec::from_iter(0..self.snapshot.examples().len() as u32);
        cohorts.sort_by_key(owner_of);
        let mut owner_numbers = vec![0; cohorts.len()];
        let by_owner = cohorts.chunk_by(|a, b| owner_of(a) == owner_of(b));
        for (same_owner, number) in by_owner.zip(0..) {
            for cohort in same_owner {
                owner_numbers[*cohort as usize] = number;
            }
        }
        ByOwner {
            cohorts: Buckets::new(&owner_numbers),
            owner_numbers,
        }
    }

    /// The pods with the same owners and images.
    pub fn duplicates_of(&self, pod: PodRef<'a>) -> Group {
        let find = || {
            self.narrowed(&self.siblings(pod), |other| {
                other.owners() == pod.owners() && other.template.images == pod.template.images
            })
        };
        if self.is_alone(pod) && self.is_small(&self.siblings(pod)) {
            return find();
        }
        self.duplicates_of.get(&*pod.template, find)
    }

    /// Whether the pod is a cohort of its own. To remember what holds for each of 150,000 such
    /// pods would only cost memory.
    pub(super) fn is_alone(&self, pod: PodRef<'_>) -> bool {
        self.snapshot.members(pod.cohort).len() == 1
    }

    /// The pods that the default spread constraints count for this one: those that its Services
    /// and its controller all select. `None` if it has neither.
    pub(super) fn peers(&self, member: PodRef<'a>) -> Option<Group> {
        let pod = member.get();
        let services = self.snapshot.services_of(pod);
        let mut selector = Selector(
            services
                .flat_map(|selector| selector.0.iter().cloned())
                .collect(),
        );
        let spread_by_owner = Kind::CONTROLLERS
            .iter()
            .any(|kind| pod.has_builtin_controller(kind.name()));
        if spread_by_owner {
            let Some(controller) = self.snapshot.controller_of(pod) else {
                // Without permission to read it, assume that it selects just the pods that it owns.
                return Some(self.siblings(member));
            };
            selector.0.extend(controller.selector.0.iter().cloned());
        }
        (!selector.is_empty()).then(|| self.selected(pod.namespace(), Some(&selector)))
    }

    /// The affinity terms of any pod that select this one.
    pub(super) fn terms_selecting(&self, pod: &Pod) -> Vec<&Carried<'a>> {
        let terms = self.terms.get_or_init(|| self.index_terms());
        let namespace = pod.namespace();
        let labels = self.snapshot.namespace_labels(namespace);
        terms
            .matching(&pod.labels)
            .filter(|carried| carried.term.covers(namespace, labels))
            .collect()
    }

    fn index_terms(&self) -> SelectorIndex<Carried<'a>> {
        let mut carriers = HashMap::<_, Vec<u32>>::default();
        for pod in self.snapshot.examples() {
            let rules = &pod.get().template.pod_rules;
            let mut carry =
                |term, force| carriers.entry((term, force)).or_default().push(pod.cohort);
            for term in &rules.anti_affinity {
                carry(term, Force::Repels);
            }
            for term in &rules.affinity {
                carry(term, Force::Requires);
            }
            for (weight, term) in &rules.preferred {
                carry(term, Force::Prefers(*weight));
            }
        }
        let carried = |((term, force), cohorts)| Carried {
            term,
            force,
            carriers: self.group(cohorts),
        };
        SelectorIndex::new(carriers.into_iter().map(carried).collect(), |carried| {
            carried.term.selector.as_ref()
        })
    }
}
