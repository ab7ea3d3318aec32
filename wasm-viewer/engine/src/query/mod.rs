//! Every figure that the page or the command shows.
//!
//! A [`Filter`] picks samples. Tables by thread or CPU are summed from them directly; views of
//! the call stacks start from a [`Selection`], which holds each distinct stack once.

mod arcs;
mod calls;
mod counters;
mod cpus;
mod diff;
mod filter;
mod flame;
mod groups;
mod lines;
mod places;
mod report;
mod search;
mod selection;
mod summary;
mod sums;
#[cfg(test)]
pub(crate) mod testing;
mod timeline;
pub(crate) mod transform;
mod tree;

pub use arcs::{CallSite, call_sites};
pub use calls::{Call, Calls};
pub use counters::{Interval, intervals};
pub use diff::{Basis, Change, Comparison, Diff, DiffBox, first_time_ns, stable_name};
pub use filter::Filter;
pub use flame::Flame;
pub use lines::{AnnotatedFile, Annotation, LineCost, Subject, annotate};
pub use places::blocks;
pub use report::{Key, Report, Row, ThreadReports, by_thread, first_rows, report};
pub use search::{matches, matching_functions};
pub use selection::{Cost, Selection};
pub use summary::{EventSummary, MissingSymbols, Summary, summary};
pub(crate) use sums::Sums;
pub use timeline::{Lane, LaneId, Lanes, Timeline, timeline};
pub use transform::Transform;
pub use tree::{Direction, FunctionCost, Node, Order, SortBy};
