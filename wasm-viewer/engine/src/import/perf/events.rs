//! The events of a recording, and which of them a record belongs to.

use foldhash::HashMap;
use profcodec::perf::{
    Attr, AttrFlags, BranchSampleType, Layout, RawRecord, SampleType, StoredAttr, Words,
};
use profcodec::{Error, ErrorKind};

use crate::profile::{self, Unit};

#[derive(Clone)]
pub(super) struct Event {
    pub(super) attr: Attr,
    /// Whether the attr had settings that the codec does not know.
    pub(super) has_unknown_settings: bool,
    pub(super) layout: Layout,
    pub(super) ids: Vec<u64>,
    pub(super) name: Option<String>,
}

impl Event {
    pub(super) fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.attr.name().to_string())
    }

    pub(super) fn has(&self, field: SampleType) -> bool {
        self.attr.sample_type.contains(field)
    }

    /// Whether the CPU's branch recorder supplies the user frames, as with `--call-graph lbr`.
    pub(super) fn has_branch_call_stack(&self) -> bool {
        self.has(SampleType::BRANCH_STACK)
            && self.attr.branch_sample_type.contains(BranchSampleType::CALL_STACK)
    }

    /// The weight of a sample without a period of its own. A frequency is not one, except that
    /// the kernel turns the frequency of a clock into a fixed period.
    pub(super) fn fixed_period(&self) -> Option<u64> {
        let period = match self.attr.flags.contains(AttrFlags::FREQ) {
            false => self.attr.sample_period,
            true if self.attr.counts_time() => {
                1_000_000_000_u64.checked_div(self.attr.sample_period)?
            }
            true => return None,
        };
        (period > 0).then_some(period)
    }

    pub(super) fn counted_unit(&self) -> Unit {
        if self.attr.counts_time() { Unit::Nanoseconds } else { Unit::Events }
    }

    pub(super) fn describe(&self) -> profile::Event {
        let has_weight = self.has(SampleType::PERIOD)
            || self.has(SampleType::READ)
            || self.fixed_period().is_some();
        profile::Event {
            name: self.name(),
            unit: if has_weight { self.counted_unit() } else { Unit::Samples },
            has_time: self.has(SampleType::TIME),
            has_cpu: self.has(SampleType::CPU),
            has_stacks: self.has(SampleType::CALLCHAIN)
                || self.has(SampleType::STACK_USER)
                || self.has_branch_call_stack(),
            ..profile::Event::default()
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Events {
    pub(super) all: Vec<Event>,
    owners: HashMap<u64, usize>,
    before_any_attr: Layout,
}

impl Events {
    pub(super) fn add(&mut self, stored: &StoredAttr<'_>, ids: Words<'_>) {
        let has_unknown_settings = stored.tail.iter().any(|&byte| byte != 0);
        self.all.push(Event {
            attr: stored.attr,
            has_unknown_settings,
            layout: Layout::new(&stored.attr),
            ids: Vec::new(),
            name: None,
        });
        ids.iter().for_each(|id| self.add_id(self.all.len() - 1, id));
    }

    pub(super) fn add_id(&mut self, index: usize, id: u64) {
        if let Some(event) = self.all.get_mut(index)
            && self.owners.insert(id, index) != Some(index)
        {
            event.ids.push(id);
        }
    }

    /// The position of the event with this id.
    #[inline]
    pub(super) fn with_id(&self, id: u64) -> Option<usize> {
        if self.all.len() == 1 || (id == 0 && !self.all.is_empty()) {
            Some(0)
        } else {
            self.owners.get(&id).copied()
        }
    }

    /// The position of `record`'s event.
    #[inline]
    pub(super) fn owner(&self, record: &RawRecord<'_>) -> Result<usize, Error> {
        let [first, _, ..] = &self.all[..] else { return Ok(0) };
        let id = first.layout.event_id(record).unwrap_or_default();
        self.with_id(id).ok_or(Error {
            kind: ErrorKind::Invalid,
            offset: record.offset,
            what: "a record's event id",
            value: id,
        })
    }

    pub(super) fn layout_for(&self, record: &RawRecord<'_>) -> Result<&Layout, Error> {
        Ok(self.all.get(self.owner(record)?).map_or(&self.before_any_attr, |event| &event.layout))
    }

    /// Whether samples and mappings all have times. If not, their place in the file orders them.
    pub(super) fn has_ordered_times(&self) -> bool {
        self.all.iter().all(|event| {
            event.has(SampleType::TIME) && event.attr.flags.contains(AttrFlags::SAMPLE_ID_ALL)
        })
    }
}
