//! The options that say which samples to look at.

use std::ops::Range;

use anyhow::Result;
use profcodec_engine::Profile;
use profcodec_engine::profile::{CpuGroup, EventId, Thread};
use profcodec_engine::query::{Filter, Transform, first_time_ns};

use crate::open::Usage;

/// More than Linux can be built for.
const MOST_CPUS: u32 = 1 << 16;

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filter")]
pub(crate) struct Filtering {
    /// Only this time, in seconds since the first sample, such as 1.5..4 or 10..
    #[arg(long, value_name = "FROM..TO", value_parser = parse_time)]
    time: Option<Range<u64>>,
    /// Only this process, by name or id (repeatable)
    #[arg(long, value_name = "NAME|PID")]
    process: Vec<String>,
    /// Only this thread, by name or id (repeatable)
    #[arg(long, value_name = "NAME|TID")]
    thread: Vec<String>,
    /// Only these CPUs, such as 0-3,8, or groups as `report --by` names them, such as S1
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    cpu: Vec<String>,
    /// Only stacks with a function that holds this text or regular expression
    #[arg(long, value_name = "PATTERN")]
    search: Option<String>,
    /// Leave out the stacks with this function (repeatable)
    #[arg(long, value_name = "FUNCTION")]
    drop: Vec<String>,
    /// Only stacks with this function, starting from it (repeatable)
    #[arg(long, value_name = "FUNCTION")]
    focus: Vec<String>,
    /// Charge this function's cost to its callers (repeatable)
    #[arg(long, value_name = "FUNCTION")]
    merge: Vec<String>,
    /// Join the calls that a function makes to itself
    #[arg(long)]
    collapse_recursion: bool,
}

impl Filtering {
    /// The filter for one event. An option that names nothing in `profile` is wrong usage.
    pub(crate) fn filter(&self, profile: &Profile, event: EventId) -> Result<Filter> {
        let mut filter = Filter::event(event);
        let Some(event) = profile.events.get(event) else { return Ok(filter) };
        let lacks = |what| Usage(format!("{} was recorded without {what}", event.name));
        if let Some(time_ns) = &self.time {
            let first =
                event.has_time.then(|| first_time_ns(event)).ok_or_else(|| lacks("times"))?;
            filter.time_ns =
                Some(first.saturating_add(time_ns.start)..first.saturating_add(time_ns.end));
        }
        if !self.cpu.is_empty() && !event.has_cpu {
            return Err(lacks("the CPU").into());
        }
        for wanted in &self.cpu {
            filter.cpus.extend(cpus(profile, wanted)?);
        }
        for wanted in &self.process {
            filter.pids.extend(ids(profile, "process", wanted, |t| (t.pid, &t.process_name))?);
        }
        for wanted in &self.thread {
            filter.tids.extend(ids(profile, "thread", wanted, |t| (t.tid, &t.final_name))?);
        }
        filter.search = self.search.clone().unwrap_or_default();
        filter.transforms.extend(self.drop.iter().cloned().map(Transform::Drop));
        filter.transforms.extend(self.focus.iter().cloned().map(Transform::Focus));
        filter.transforms.extend(self.merge.iter().cloned().map(Transform::Merge));
        filter.transforms.extend(self.collapse_recursion.then_some(Transform::CollapseRecursion));
        let is_known = |name| profile.functions.rows().iter().any(|function| function.name == name);
        match filter.transforms.iter().filter_map(Transform::function).find(|name| !is_known(*name))
        {
            Some(name) => Err(Usage(format!(
                "no function is called {name}; give its whole name, as `profcodec report` prints it"
            ))
            .into()),
            None => Ok(filter),
        }
    }
}

fn ids(
    profile: &Profile,
    noun: &str,
    wanted: &str,
    identity: fn(&Thread) -> (i32, &String),
) -> Result<Vec<i32>, Usage> {
    let all = profile.threads.rows().iter().map(identity);
    let found: Vec<_> =
        all.filter(|&(id, name)| name == wanted || wanted.parse() == Ok(id)).collect();
    if found.is_empty() {
        return Err(Usage(format!(
            "no {noun} is {wanted}; `profcodec report --by {noun}` lists them"
        )));
    }
    Ok(found.into_iter().map(|(id, _)| id).collect())
}

fn cpus(profile: &Profile, wanted: &str) -> Result<Vec<u32>, Usage> {
    let (first, last) = wanted.split_once('-').unwrap_or((wanted, wanted));
    if let (Ok(first), Ok(last)) = (first.trim().parse(), last.trim().parse())
        && first <= last
        && last < MOST_CPUS
    {
        return Ok((first..=last).collect());
    }
    [CpuGroup::Node, CpuGroup::Socket, CpuGroup::Die, CpuGroup::Core]
        .into_iter()
        .flat_map(|by| profile.topology.members(by))
        .find_map(|(group, cpus)| {
            group.to_string().eq_ignore_ascii_case(wanted.trim()).then_some(cpus)
        })
        .ok_or_else(|| Usage(format!("{wanted} is no CPU, range of CPUs or group in this profile")))
}

fn parse_time(text: &str) -> Result<Range<u64>, &'static str> {
    let nanoseconds = |seconds: &str, absent| match seconds.trim() {
        "" => Some(absent),
        seconds => {
            seconds.parse().ok().filter(|s| *s >= 0.0).map(|s: f64| (s * 1e9).round() as u64)
        }
    };
    let range = |(from, to)| Some(nanoseconds(from, 0)?..nanoseconds(to, u64::MAX)?);
    let range = text.split_once("..").and_then(range).filter(|range| !range.is_empty());
    range.ok_or("expected two rising numbers of seconds, such as 1.5..4")
}
