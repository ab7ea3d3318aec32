//! Questions about functions and call stacks.

use std::ops::Range;

use foldhash::HashMap;
use profcodec_engine::profile::{FunctionId, Id};
use profcodec_engine::query::{
    CallSite, Calls, Cost, Direction, Filter, Flame, FunctionCost, Node, Order, Selection,
    call_sites, matching_functions,
};
use profcodec_engine::{Profile, Result};
use serde::{Deserialize, Serialize};

use super::{FunctionKey, Label, Labels, Loaded, Memo, Rows, Session};
use crate::protocol::Query;

/// A node starts open if it holds one part in this many of the tree.
const OPEN_FROM: u64 = 10;
const MOST_CALLS: u64 = 50;

/// The tables that the user may be scrolling through.
#[derive(Default)]
pub(super) struct Tables {
    found: Memo<String, Vec<bool>>,
    functions: Memo<(Filter, String, Order), Vec<FunctionCost>>,
    flame: Memo<(Filter, Direction, Vec<FunctionId>, u32), Flame>,
    tree: Memo<(Filter, Tree), Vec<Node>>,
}

/// A profile under a filter and a search.
struct Scope<'a> {
    profile: &'a Profile,
    labels: &'a Labels,
    selection: &'a Selection,
    /// Whether the search finds each function. Without a search it finds none.
    found: &'a [bool],
}

impl Scope<'_> {
    fn label(&self, function: FunctionId) -> Label {
        self.labels.label(self.profile, function)
    }
}

/// Borrows field by field, so that a table's memo can be filled from the scope.
macro_rules! scope {
    ($loaded:expr, $filter:expr, $search:expr) => {{
        let Loaded { profile, labels, selection, tables: Tables { found, .. }, .. } = $loaded;
        Scope {
            selection: selection.of(profile, $filter),
            found: found.get($search, || found_by(profile, $search)),
            profile,
            labels,
        }
    }};
}

fn found_by(profile: &Profile, search: &str) -> Vec<bool> {
    if search.is_empty() {
        return vec![false; profile.functions.rows().len()];
    }
    matching_functions(profile, search)
}

/// The cost under the filter, and that of the stacks which the search finds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) filter: Filter,
    pub(crate) search: String,
}

impl Query for Totals {
    type Answer = (Cost, Option<Cost>);

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let Scope { selection, found, .. } = scope!(session.current()?, &self.filter, &self.search);
        Ok((selection.total(), (!self.search.is_empty()).then(|| selection.cost_through(found))))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FlameGraph {
    pub(crate) filter: Filter,
    pub(crate) search: String,
    pub(crate) direction: Direction,
    pub(crate) zoom: Vec<FunctionKey>,
    pub(crate) resolution: u32,
}

/// A flame graph to draw.
#[derive(Serialize, Deserialize)]
pub(crate) struct Graph {
    /// The path that it is zoomed to.
    pub(crate) zoom: Vec<Label>,
    /// The cost of that path, which is the full width.
    pub(crate) total: Cost,
    /// Each function once, with whether the search finds it.
    pub(crate) labels: Vec<(Label, bool)>,
    /// The boxes, each before its children. Their `function` is an index in `labels`.
    pub(crate) boxes: Vec<Node>,
    pub(crate) crowds: Vec<(u32, Range<u64>)>,
}

impl Graph {
    pub(super) fn new(
        zoom: &[FunctionId],
        Flame { total, mut boxes, crowds }: Flame,
        describe: &dyn Fn(FunctionId) -> (Label, bool),
    ) -> Self {
        let (mut labels, mut places) = (Vec::new(), HashMap::default());
        for node in &mut boxes {
            node.function = *places.entry(node.function).or_insert_with(|| {
                labels.push(describe(node.function));
                FunctionId::from_index(labels.len() - 1)
            });
        }
        Self { zoom: zoom.iter().map(|&id| describe(id).0).collect(), total, labels, boxes, crowds }
    }
}

impl Query for FlameGraph {
    type Answer = Graph;

    async fn answer(self, session: &mut Session) -> Result<Graph> {
        let loaded = session.current()?;
        let scope = scope!(loaded, &self.filter, &self.search);
        let zoom = scope.labels.path(&self.zoom);
        let key = (self.filter, self.direction, zoom.clone(), self.resolution);
        let work_out = || scope.selection.flame(self.direction, &zoom, self.resolution);
        let flame = loaded.tables.flame.get(&key, work_out).clone();
        let describe = |id: FunctionId| (scope.label(id), scope.found[id.index()]);
        Ok(Graph::new(&zoom, flame, &describe))
    }
}

/// The functions that the search finds, or all.
#[derive(Serialize, Deserialize)]
pub(crate) struct FunctionRows {
    pub(crate) filter: Filter,
    pub(crate) search: String,
    pub(crate) order: Order,
    pub(crate) range: Range<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FunctionRow {
    pub(crate) label: Label,
    pub(crate) own: Cost,
    pub(crate) total_weight: u64,
}

impl Query for FunctionRows {
    type Answer = Rows<FunctionRow>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let loaded = session.current()?;
        let scope = scope!(loaded, &self.filter, &self.search);
        let key = (self.filter, self.search, self.order);
        let rows = loaded.tables.functions.get(&key, || {
            let mut rows = scope.selection.sorted_functions(scope.profile, self.order);
            rows.retain(|(function, ..)| key.1.is_empty() || scope.found[function.index()]);
            rows
        });
        Ok(Rows::of(rows, self.range, |&(function, own, total_weight)| FunctionRow {
            label: scope.label(function),
            own,
            total_weight,
        }))
    }
}

/// The shape of a call tree.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) direction: Direction,
    pub(crate) order: Order,
    /// The paths that the user opened or closed.
    pub(crate) toggled: Vec<u64>,
}

impl Tree {
    fn is_open(&self, node: &Node, whole: Cost) -> bool {
        let starts_open =
            self.direction == Direction::TopDown && node.total.weight >= whole.weight / OPEN_FROM;
        node.has_children && starts_open != self.toggled.contains(&node.path_id)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TreeRows {
    pub(crate) filter: Filter,
    pub(crate) search: String,
    pub(crate) tree: Tree,
    pub(crate) range: Range<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TreeRow {
    pub(crate) label: Label,
    pub(crate) node: Node,
    pub(crate) is_open: bool,
    pub(crate) is_found: bool,
    /// The row of its parent, or its own.
    pub(crate) parent: u64,
}

impl Query for TreeRows {
    type Answer = Rows<TreeRow>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let loaded = session.current()?;
        let scope = scope!(loaded, &self.filter, &self.search);
        let key = (self.filter, self.tree);
        let (tree, whole) = (&key.1, scope.selection.total());
        let nodes = loaded.tables.tree.get(&key, || {
            let is_open = |node: &Node| tree.is_open(node, whole);
            scope.selection.tree(scope.profile, tree.direction, tree.order, is_open)
        });
        let mut places = self.range.start as usize..;
        Ok(Rows::of(nodes, self.range, |node| {
            let place = places.next().unwrap_or_default();
            let parent = nodes[..place].iter().rposition(|above| above.depth < node.depth);
            TreeRow {
                label: scope.label(node.function),
                node: *node,
                is_open: tree.is_open(node, whole),
                is_found: scope.found[node.function.index()],
                parent: parent.unwrap_or(place) as u64,
            }
        }))
    }
}

/// One function's cost, callers and callees, if the profile has it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Details {
    pub(crate) filter: Filter,
    pub(crate) search: String,
    pub(crate) function: FunctionKey,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Neighbourhood {
    pub(crate) label: Label,
    pub(crate) own: Cost,
    pub(crate) total: Cost,
    pub(crate) callers: Rows<Neighbour>,
    pub(crate) callees: Rows<Neighbour>,
}

/// A caller or a callee.
#[derive(Serialize, Deserialize)]
pub(crate) struct Neighbour {
    pub(crate) label: Label,
    /// The file and line of the call, in a format that counts calls.
    pub(crate) site: Option<String>,
    pub(crate) cost: Cost,
}

impl Query for Details {
    type Answer = Option<Neighbourhood>;

    async fn answer(self, session: &mut Session) -> Result<Self::Answer> {
        let scope = scope!(session.current()?, &self.filter, &self.search);
        let Some(&function) = scope.labels.ids.get(&self.function) else { return Ok(None) };
        let Calls { own, total, callers, callees } = scope.selection.calls(function);
        let list = |calls: Vec<(FunctionId, Option<String>, Cost)>| {
            Rows::of(&calls, 0..MOST_CALLS, |(function, site, cost)| Neighbour {
                label: scope.label(*function),
                site: site.clone(),
                cost: *cost,
            })
        };
        let has_arcs =
            scope.profile.events.get(self.filter.event).is_some_and(|e| !e.arcs.is_empty());
        let [callers, callees] = if has_arcs {
            let sites = call_sites(scope.profile, &self.filter);
            let ends: [fn(&CallSite) -> _; 2] =
                [|s| (s.callee, s.caller), |s| (s.caller, s.callee)];
            ends.map(|ends| {
                let ours = sites.iter().filter(|site| ends(site).0 == function);
                list(
                    ours.map(|site| (ends(site).1, site.place(scope.profile), site.cost)).collect(),
                )
            })
        } else {
            [callers, callees]
                .map(|calls| list(calls.iter().map(|c| (c.function, None, c.cost)).collect()))
        };
        Ok(Some(Neighbourhood { label: scope.label(function), own, total, callers, callees }))
    }
}
