//! Reads a sample file, by its descriptor or by inference.

use core::ops::Range;

use super::header::MAGIC;
use super::layout::Slot;
use super::{Header, Histogram, Layout, Platform, Revision};
use crate::{ByteOrder, Error, ErrorKind, Inspector, Result, Value};

/// One key with its count. A key may occur more than once; its counts then add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Node {
    /// An [`Arc`], or the place of the samples: an offset in the sampled file, in the kernel's
    /// text or in an anonymous region. For `no-vmlinux` it is the address.
    pub key: u64,
    /// How many samples there were.
    pub count: u32,
}

/// The key of a call-graph file: two neighbouring frames of a stack, each cut to 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Arc {
    /// The return address in the caller.
    pub caller: u32,
    /// The sampled address in the callee, or the next return address.
    pub callee: u32,
}

impl From<u64> for Arc {
    fn from(key: u64) -> Self {
        Self { caller: (key >> 32) as u32, callee: key as u32 }
    }
}

impl From<Arc> for u64 {
    fn from(arc: Arc) -> Self {
        Self::from(arc.caller) << 32 | Self::from(arc.callee)
    }
}

/// A sample file in memory.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct File<'a> {
    bytes: &'a [u8],
    layout: Layout,
    header: Header,
    capacity: u32,
    current_size: u32,
}

impl<'a> File<'a> {
    /// Reads a file without a descriptor, by the known layout that accounts for its length.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        check_magic(bytes, 0)?;
        let cut_short = Error::new(ErrorKind::Truncated, 0, "the header", 8);
        let (version, order) =
            match *bytes.get(4..).and_then(<[u8]>::first_chunk::<4>).ok_or(cut_short)? {
                word @ [0, ..] => (u32::from_be_bytes(word), ByteOrder::Big),
                word => (u32::from_le_bytes(word), ByteOrder::Little),
            };
        let mut error = check_version(version, 4).map(|()| None)?;

        // opimport keeps the version and changes the layout, so other versions' are tried too.
        let revisions = [true, false].into_iter().flat_map(|own| {
            Revision::ALL.into_iter().filter(move |revision| own == (revision.version() == version))
        });
        let mut fitting = None;
        for revision in revisions {
            for platform in [Platform::X86_64, Platform::ARM, Platform::I386] {
                let layout = Layout::new(&Platform { order, ..platform }.abi(revision))?;
                match Self::fit(bytes, layout) {
                    Ok(file) if file.header.is_plausible() => return Ok(file),
                    Ok(file) => fitting = fitting.or(Some(file)),
                    // The layout that got furthest is most likely the file's own.
                    Err((stage, found)) if error.is_none_or(|(best, _)| stage > best) => {
                        error = Some((stage, found));
                    }
                    Err(_) => {}
                }
            }
        }
        fitting.ok_or(error.map_or(cut_short, |(_, error)| error))
    }

    /// Reads a file by its descriptor. It is an error if the file contradicts it: in byte order,
    /// in length, in generation, or in the place of a field.
    pub fn parse_with(bytes: &'a [u8], layout: &Layout) -> Result<Self> {
        check_magic(bytes, layout.magic.offset.into())?;
        let file = Self::fit(bytes, *layout).map_err(|(_, error)| error)?;
        let [version, ..] = layout.header;
        let contradiction = |slot: Slot, what, value| {
            Err(Error::new(ErrorKind::Invalid, slot.offset.into(), what, value))
        };
        // A descriptor of OProfile 0.9.7 cannot be about a file of a later release.
        if layout.revision() < Revision::V12 && file.header.version >= 0x12 {
            return contradiction(version, "version", file.header.version.into());
        }
        if (!file.header.is_plausible() || layout.revision().version() != file.header.version)
            && let Ok(inferred) = Self::parse(bytes)
            && inferred.header.is_plausible()
        {
            let words = file.header.words().into_iter().zip(inferred.header.words());
            let mut fields = Header::NAMES.into_iter().zip(layout.header).zip(words);
            if let Some(((name, slot), (word, _))) = fields.find(|(_, (ours, true_))| ours != true_)
            {
                return contradiction(slot, name, word);
            }
        }
        Ok(file)
    }

    /// The error comes with the number of checks that were passed.
    fn fit(bytes: &'a [u8], layout: Layout) -> Result<Self, (u8, Error)> {
        let (base, len) = (layout.header_len, bytes.len() as u64);
        if bytes.len() < layout.node_offset(0) {
            let error = Error::new(ErrorKind::Truncated, 0, "the header", layout.file_len(0));
            return Err((0, error));
        }
        let (header, [version, ..]) = (Header::parse(bytes, &layout), layout.header);
        check_version(header.version, version.offset.into()).map_err(|error| (0, error))?;
        let invalid = |slot: Slot, what, value: u32| {
            Error::new(ErrorKind::Invalid, slot.range(base).start as u64, what, value.into())
        };
        let [capacity, current_size] = [layout.size, layout.current_size]
            .map(|slot| slot.get(bytes, base, layout.order) as u32);
        if !capacity.is_power_of_two() {
            return Err((0, invalid(layout.size, "the table's size", capacity)));
        }
        if !(1..=capacity).contains(&current_size) {
            return Err((
                1,
                invalid(layout.current_size, "the table's current_size", current_size),
            ));
        }
        match len.checked_sub(layout.file_len(capacity)) {
            // OProfile lets a tail pass that is too short for another node.
            Some(tail) if tail < layout.bytes_per_node() => {
                Ok(Self { bytes, layout, header, capacity, current_size })
            }
            Some(_) => Err((2, Error::new(ErrorKind::Invalid, 0, "the file's length", len))),
            None => {
                Err((2, Error::new(ErrorKind::Truncated, 0, "the file", layout.file_len(capacity))))
            }
        }
    }

    /// The header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The layout that it was read by.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// How many nodes the table has room for, the unused first one included.
    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    /// The nodes in use, in the order that they were added.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node> + Clone + use<'a> {
        let Layout { order, key, value, node_len, .. } = self.layout;
        let used = self.layout.node_offset(1)..self.layout.node_offset(self.current_size);
        self.bytes.get(used).unwrap_or_default().chunks_exact(node_len).map(move |node| Node {
            key: key.get(node, 0, order),
            count: value.get(node, 0, order) as u32,
        })
    }

    /// The node at `index` among those in use.
    pub fn node(&self, index: u32) -> Option<Node> {
        let Layout { order, key, value, .. } = self.layout;
        let base = (index < self.current_size - 1).then(|| self.layout.node_offset(index + 1))?;
        let count = value.get(self.bytes, base, order) as u32;
        Some(Node { key: key.get(self.bytes, base, order), count })
    }

    /// Whether the keys look like [`Arc`]s. Only the path says so for certain: this is for a file
    /// that was taken out of its folder.
    pub fn seems_to_hold_arcs(&self) -> bool {
        // No offset in a file needs the high half of a key, but an address in the kernel fills it.
        // The header cannot tell: operf leaves a callee's fields in flat files too.
        let is_arc = |node: &Node| match Arc::from(node.key).caller {
            0 => false,
            _ if self.header.is_kernel == 0 => true,
            caller => self.header.cg_to_is_kernel != 0 && caller < 0xffff_0000,
        };
        self.nodes().filter(is_arc).count() > self.nodes().len() / 2
    }

    /// Writes the same nodes under `header` for `layout`, as OProfile would have there. The buffer
    /// needs [`Layout::file_len`] bytes for this file's capacity.
    pub fn encode<B: AsRef<[u8]> + AsMut<[u8]>>(
        &self,
        buffer: B,
        layout: Layout,
        header: &Header,
    ) -> Result<Histogram<B>> {
        let mut table = Histogram::new(buffer, layout, header, self.capacity.min(128))?;
        self.nodes().try_for_each(|node| table.append(node))?;
        while table.capacity() < self.capacity {
            table.grow()?;
        }
        Ok(table)
    }

    /// Shows the fields of record `index`, and returns where it lies. Record 0 is the header with
    /// the table's descriptor, and the nodes in use follow.
    pub fn inspect(&self, index: u32, inspector: &mut dyn Inspector) -> Option<Range<usize>> {
        let layout = &self.layout;
        if index >= self.current_size {
            return None;
        }
        let start = if index == 0 { 0 } else { layout.node_offset(index) };
        let mut show = |name, slot: Slot, base| {
            let word = slot.get(self.bytes, start + base, layout.order);
            let value = match name {
                "magic" => Value::Text(MAGIC),
                "cpu_speed" => Value::Float(f64::from_bits(word)),
                "version" | "key" | "anon_start" | "cg_to_anon_start" => Value::Hex(word),
                _ => Value::Unsigned(word),
            };
            if slot.size > 0 {
                inspector.enter(name);
                inspector.value(slot.range(base), value);
                inspector.leave();
            }
        };
        if index > 0 {
            show("key", layout.key, 0);
            show("value", layout.value, 0);
            show("next", layout.next, 0);
            return Some(start..start + layout.node_len);
        }
        show("magic", layout.magic, 0);
        Header::NAMES.into_iter().zip(layout.header).for_each(|(name, slot)| show(name, slot, 0));
        show("size", layout.size, layout.header_len);
        show("current_size", layout.current_size, layout.header_len);
        Some(0..layout.node_offset(0))
    }
}

fn check_magic(bytes: &[u8], offset: usize) -> Result<()> {
    let error = |kind, value| Err(Error::new(kind, offset as u64, "the magic", value));
    match bytes.get(offset..).and_then(<[u8]>::first_chunk) {
        Some(MAGIC) => Ok(()),
        Some(&other) => error(ErrorKind::Invalid, u32::from_be_bytes(other).into()),
        None => error(ErrorKind::Truncated, 4),
    }
}

fn check_version(version: u32, offset: u64) -> Result<()> {
    match version {
        0x10..=0x13 => Ok(()),
        _ => Err(Error::new(ErrorKind::Unsupported, offset, "the version", version.into())),
    }
}
