//! The nodes by zone and pool. A card draws a node's pods, and a tile stands for a whole node.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use super::{
    element::{Element, element},
    parts::{badge, fold, note},
};
use crate::{
    analysis::{Journey, NodeFate, NodeLayout, pool_of, whole_percent, zone_of},
    cluster::{NodeRef, PodRef},
    text::count,
};

/// A larger cluster gets a tile for each node, and cards for this many of those that have marks.
const MOST_CARDS: usize = 200;
/// The kubelet's default limit. Marked pods are drawn first.
const PODS_PER_CARD: usize = 110;
/// A pod with a smaller share of its node, in percent, has no room for a label.
const LABELLED_SHARE: f64 = 7.0;

/// The row of the table of evictions for each namespace and pod name, counted from 1.
pub(crate) type RowsByPod<'a> = HashMap<(&'a str, &'a str), usize>;

pub(crate) struct NodeMap<'a> {
    nodes: Vec<Node<'a>>,
    rows: RowsByPod<'a>,
    /// The pods of other namespaces are drawn without their names.
    namespace: Option<&'a str>,
}

#[derive(Clone, Copy)]
struct Node<'a> {
    layout: &'a NodeLayout<'a>,
    /// Its position, for links. A simulation's nodes are of two snapshots, whose IDs overlap.
    number: usize,
    has_card: bool,
}

/// What happens to a node, in the order of the tiles.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Fate(NodeFate),
    Freed,
    Loses,
    LosesAndGains,
    Gains,
    Warned,
    Nothing,
}

/// How a node that is lost, drained or added is marked.
struct FateMark {
    sign: &'static str,
    /// Also the class of its card and its tile.
    word: &'static str,
    badge_class: &'static str,
}

impl FateMark {
    fn of(fate: NodeFate) -> Self {
        let (sign, word, badge_class) = match fate {
            NodeFate::Lost => ("×", "lost", "bad"),
            NodeFate::Drained => ("−", "drained", "changed"),
            NodeFate::Added => ("+", "added", "good"),
        };
        Self {
            sign,
            word,
            badge_class,
        }
    }
}

impl Node<'_> {
    fn change(&self) -> Change {
        if let Some(fate) = self.layout.fate {
            return Change::Fate(fate);
        }
        if self.layout.is_freed() {
            return Change::Freed;
        }
        if !self.layout.warned.is_empty() {
            return Change::Warned;
        }
        match (self.layout.leaving.len(), self.layout.arriving.len()) {
            (0, 0) => Change::Nothing,
            (_, 0) => Change::Loses,
            (0, _) => Change::Gains,
            _ => Change::LosesAndGains,
        }
    }

    fn is_marked(&self) -> bool {
        self.layout.fate.is_some() || self.layout.marks() > 0
    }

    /// How full it is afterwards, in percent.
    fn fill(&self) -> f64 {
        self.layout.after.cpu.max(self.layout.after.memory)
    }
}

impl<'a> NodeMap<'a> {
    pub fn new(
        layouts: &'a [NodeLayout<'a>],
        rows: RowsByPod<'a>,
        namespace: Option<&'a str>,
    ) -> Self {
        let mut nodes = Vec::new();
        for (number, layout) in layouts.iter().enumerate() {
            nodes.push(Node {
                layout,
                number,
                has_card: false,
            });
        }
        let mut drawn = Vec::from_iter(&mut nodes);
        if drawn.len() > MOST_CARDS {
            drawn.retain(|node| node.is_marked());
            drawn.sort_by_key(|node| Reverse(node.layout.marks()));
            drawn.truncate(MOST_CARDS);
        }
        for node in drawn {
            node.has_card = true;
        }
        Self {
            nodes,
            rows,
            namespace,
        }
    }

    pub fn section(&self) -> Vec<Element> {
        let mut content = self.key();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for node in &self.nodes {
            let key = (zone_of(node.layout.node), pool_of(node.layout.node));
            groups.entry(key).or_default().push(*node);
        }
        let is_only_group = groups.len() == 1;
        for (key, nodes) in groups {
            let title = match key {
                (Some(zone), Some(pool)) => format!("{zone} · pool {pool}"),
                (Some(zone), None) => zone.into(),
                (None, Some(pool)) => format!("Pool {pool}"),
                (None, None) if is_only_group => "All nodes".into(),
                (None, None) => "No zone or pool".into(),
            };
            content.push(self.group(&title, &nodes));
        }
        content
    }

    /// How to read the drawing. It leaves out the marks that no node has.
    fn key(&self) -> Vec<Element> {
        let layouts = || self.nodes.iter().map(|node| node.layout);
        let mut samples = Vec::new();
        let mut signs = Vec::new();
        let mut widths = String::from(
            "A pod is as wide as its share of the node's CPU or memory, whichever is larger, \
             or as its name if it is marked.",
        );
        if layouts().any(|layout| layout.changes() > 0) {
            samples.extend([
                ("pod leaving", "↑ leaves"),
                ("pod arriving", "↓ arrives"),
                ("pod", "stays"),
            ]);
            signs.push("↑ pods leave, ↓ pods arrive, ↕ both, ✓ freed".into());
            widths += " Bars show requests afterwards, with a tick where they are now.";
        } else {
            widths += " Bars show requests.";
        }
        if layouts().any(|layout| !layout.warned.is_empty()) {
            samples.push(("pod warned", "! its workload has a warning"));
            signs.push("! a workload on it has a warning".into());
        }
        for fate in count_fates(&self.nodes).into_keys() {
            let FateMark { sign, word, .. } = FateMark::of(fate);
            signs.push(format!("{sign} {word}"));
        }
        samples.push(("pod fixed", "DaemonSet or static"));

        let samples = samples.into_iter();
        let samples = samples.map(|(class, text)| element("span").class(class).text(text));
        let legend = element("div").class("legend").children(samples);
        let mut key = vec![legend, note(widths)];
        if self.has_tiles() {
            key.push(self.note_on_tiles(&signs));
        }
        key
    }

    fn note_on_tiles(&self, signs: &[String]) -> Element {
        let mut squares = String::from("Each square is a node, filled by its requests");
        if !signs.is_empty() {
            squares += &format!(": {}", signs.join(", "));
        }
        note(format_args!(
            "{squares}. In a cluster of over {MOST_CARDS} nodes, pods are drawn only for the \
             nodes with the most marked pods, {MOST_CARDS} at most: here {} of {}.",
            self.nodes.iter().filter(|node| node.has_card).count(),
            self.nodes.iter().filter(|node| node.is_marked()).count(),
        ))
    }

    fn has_tiles(&self) -> bool {
        self.nodes.len() > MOST_CARDS
    }

    fn group(&self, title: &str, nodes: &[Node<'_>]) -> Element {
        let leaving: usize = nodes.iter().map(|node| node.layout.leaving.len()).sum();
        let arriving: usize = nodes.iter().map(|node| node.layout.arriving.len()).sum();
        let mut totals = count(nodes.len(), "node");
        for (fate, number) in count_fates(nodes) {
            totals += &format!(", {number} {}", FateMark::of(fate).word);
        }
        if leaving + arriving > 0 {
            totals += &format!(", {} leaving, {arriving} arriving", count(leaving, "pod"));
        }
        let group = fold(title, totals).class("group").attribute("open", "");

        let mut drawn = Vec::from_iter(nodes.iter().filter(|node| node.has_card));
        drawn.sort_by_key(|node| !node.is_marked());
        let cards = drawn.iter().map(|node| self.card(node));
        let cards = element("div").class("cards").children(cards);
        if !self.has_tiles() {
            return group.child(cards);
        }
        // Sorted by name, a thousand tiles look like noise. In runs they read as a bar chart.
        let mut sorted = nodes.to_vec();
        sorted.sort_by(|a, b| b.fill().total_cmp(&a.fill()));
        sorted.sort_by_key(Node::change);
        let tiles = sorted.iter().map(|node| tile(node));
        let group = group.child(element("div").class("tiles").children(tiles));
        if drawn.is_empty() {
            return group;
        }
        let lead = count(drawn.len(), "node");
        group.child(fold(lead, "drawn pod by pod").child(cards))
    }

    fn card(&self, node: &Node<'_>) -> Element {
        let layout = node.layout;
        let class = match node.change() {
            Change::Fate(fate) => format!("node changed {}", FateMark::of(fate).word),
            Change::Freed => "node changed freed".into(),
            Change::Warned | Change::Nothing => "node".into(),
            _ => "node changed".into(),
        };
        element("div")
            .class(class)
            .attribute("id", format_args!("node-{}", node.number))
            .child(card_heading(layout))
            .child(self.pods(layout))
            .child(usage("CPU", layout.before.cpu, layout.after.cpu))
            .child(usage("Memory", layout.before.memory, layout.after.memory))
            .child(usage("Pods", layout.before.pods, layout.after.pods))
    }

    fn pods(&self, layout: &NodeLayout<'_>) -> Element {
        let node = layout.node;
        let mut staying = layout.staying.clone();
        staying.sort_by(|a, b| share(*b, node).total_cmp(&share(*a, node)));

        let leaving = layout.leaving.iter().map(|pod| self.leaving(pod, node));
        let arriving = layout.arriving.iter().map(|pod| self.arriving(pod, node));
        let staying = staying.iter().map(|pod| self.staying(*pod, node));
        let warned = layout.warned.iter();
        let warned = warned.map(|(pod, rule)| self.warned(*pod, node, rule));
        let marked = leaving.chain(arriving).chain(warned);
        let boxes = marked.chain(staying).take(PODS_PER_CARD);
        let mut pods = element("div").class("pods").children(boxes);

        let all = layout.marks() + layout.staying.len();
        if all > PODS_PER_CARD {
            let more = format!("and {} more", all - PODS_PER_CARD);
            pods = pods.child(element("small").text(more));
        }
        pods
    }

    fn staying(&self, pod: PodRef<'_>, node: NodeRef<'_>) -> Element {
        let class = if pod.occupies_its_node() {
            "pod"
        } else {
            "pod fixed"
        };
        let mut drawn = pod_box(pod, node, class).attribute("title", self.full_name(pod));
        if self.is_named(pod) && share(pod, node) >= LABELLED_SHARE {
            drawn = drawn.text(label(pod));
        }
        drawn
    }

    fn warned(&self, pod: PodRef<'_>, node: NodeRef<'_>, rule: &str) -> Element {
        pod_box(pod, node, "pod warned")
            .attribute("title", format_args!("{}: {rule}", self.full_name(pod)))
            .text(format_args!("! {}: {rule}", label(pod)))
    }

    fn leaving(&self, journey: &Journey<'_>, node: NodeRef<'_>) -> Element {
        let to = journey.to.map_or("no node", |to| to.get().name());
        let title = format!("{} leaves for {to}", self.full_name(journey.pod));
        if journey.downtime {
            self.moving(journey.pod, node, "pod leaving down", "↑ downtime:")
                .attribute("title", format_args!("{title}, with downtime"))
        } else {
            self.moving(journey.pod, node, "pod leaving", "↑")
                .attribute("title", title)
        }
    }

    fn arriving(&self, journey: &Journey<'_>, node: NodeRef<'_>) -> Element {
        let from = journey.from.map_or("no node", |from| from.get().name());
        let title = format!("{} arrives from {from}", self.full_name(journey.pod));
        self.moving(journey.pod, node, "pod arriving", "↓")
            .attribute("title", title)
    }

    /// It links to the pod's row, which says why it moves.
    fn moving(&self, pod: PodRef<'_>, node: NodeRef<'_>, class: &str, sign: &str) -> Element {
        let mut drawn = pod_box(pod, node, class).text(sign);
        if let Some(row) = self.rows.get(&(pod.namespace(), pod.name())) {
            drawn = drawn.attribute("href", format_args!("#eviction-{row}"));
        }
        if self.is_named(pod) {
            drawn = drawn.text(" ").text(label(pod));
        }
        drawn
    }

    fn is_named(&self, pod: PodRef<'_>) -> bool {
        self.namespace.is_none_or(|only| only == pod.namespace())
    }

    fn full_name(&self, pod: PodRef<'_>) -> String {
        if self.is_named(pod) {
            format!("{}/{}", pod.namespace(), pod.name())
        } else {
            "A pod of another namespace".into()
        }
    }
}

fn count_fates(nodes: &[Node<'_>]) -> BTreeMap<NodeFate, usize> {
    let mut counts = BTreeMap::new();
    for fate in nodes.iter().filter_map(|node| node.layout.fate) {
        *counts.entry(fate).or_default() += 1;
    }
    counts
}

fn tile(node: &Node<'_>) -> Element {
    let layout = node.layout;
    let mut title = format!(
        "{}: CPU {}, memory {}",
        layout.node.name(),
        percent(layout.before.cpu, layout.after.cpu),
        percent(layout.before.memory, layout.after.memory),
    );
    if layout.changes() > 0 {
        let leaving = layout.leaving.len();
        title += &format!("; {leaving} leaving, {} arriving", layout.arriving.len());
    }
    let mut tile = element("a").attribute("title", title);
    if node.has_card {
        tile = tile.attribute("href", format_args!("#node-{}", node.number));
    }
    match node.change() {
        Change::Fate(fate) => {
            let FateMark { sign, word, .. } = FateMark::of(fate);
            tile.class(format_args!("tile {word}")).text(sign)
        }
        Change::Freed => tile.class("tile freed").text("✓"),
        Change::Loses => tile.class("tile leaving").text("↑"),
        Change::LosesAndGains => tile.class("tile leaving").text("↕"),
        Change::Gains => tile.class("tile arriving").text("↓"),
        Change::Warned => tile.class("tile warned").text("!"),
        Change::Nothing => {
            let fill = format!("--after:{}%", whole_percent(node.fill()));
            tile.class("tile").attribute("style", fill)
        }
    }
}

fn card_heading(layout: &NodeLayout<'_>) -> Element {
    let node = layout.node;
    let mut heading = element("h3").child(element("b").text(node.name()));
    if let Some(fate) = layout.fate {
        let mark = FateMark::of(fate);
        let text = format!("{} {}", mark.sign, mark.word);
        heading = heading.child(badge(mark.badge_class, text));
        let keeps_a_pod = layout.staying.iter().any(|pod| pod.occupies_its_node());
        if fate == NodeFate::Drained && keeps_a_pod {
            heading = heading.child(badge("bad", "blocked"));
        }
    } else if layout.is_freed() {
        heading = heading.child(badge("good", "✓ freed"));
    }
    if !node.ready {
        heading = heading.child(badge("bad", "NotReady"));
    }
    if node.is_cordoned() {
        heading = heading.child(badge("plain", "cordoned"));
    } else if let Some(taint) = node.taints.iter().find(|taint| taint.is_hard()) {
        heading = heading.child(badge("plain", "tainted").attribute("title", taint));
    }
    heading
}

/// A Deployment's pods go by its name, since theirs only add two hashes.
fn label(pod: PodRef<'_>) -> &str {
    let (_, kind, workload) = pod.get().workload();
    if kind == "Deployment" {
        workload
    } else {
        pod.get().name()
    }
}

fn pod_box(pod: PodRef<'_>, node: NodeRef<'_>, class: &str) -> Element {
    let width = format!("--share:{:.1}", share(pod, node));
    element("a").class(class).attribute("style", width)
}

/// The larger of the pod's shares of the node's CPU and memory, in percent.
fn share(pod: PodRef<'_>, node: NodeRef<'_>) -> f64 {
    let of = |resource: &str| {
        100.0 * pod.request(resource) as f64 / node.allocatable(resource).max(1) as f64
    };
    of("cpu").max(of("memory")).min(100.0)
}

fn usage(resource: &str, before: f64, after: f64) -> Element {
    let marks = format!("--before:{}%;--after:{after}%", before.min(100.0));
    element("div")
        .class("usage")
        .child(element("span").text(resource))
        .child(element("span").class("bar").attribute("style", marks))
        .child(element("span").text(percent(before, after)))
}

fn percent(before: f64, after: f64) -> String {
    if before == after {
        format!("{}%", whole_percent(after))
    } else {
        format!("{}% → {}%", whole_percent(before), whole_percent(after))
    }
}
