//! Writes a new FB file from start to end, so that it can go straight to a UART.

use embedded_io::Write;

use super::{Block, Call, Header, Layout, Procedure, SectionHeader, SectionType};
use crate::field::{Field, padding};
use crate::sink::{Sink, Stream};
use crate::{Error, ErrorKind, Result, WriteError};

/// A procedure to [`write()`].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ProcedureCounts<'a, C, B> {
    /// Its name.
    pub name: &'a str,
    /// Its source file.
    pub file: &'a str,
    /// The line that it starts on.
    pub start_line: u32,
    /// How often it was called.
    pub invocations: u64,
    /// The cycles spent in it.
    pub cycles: u64,
    /// The [`CallCount`]s of the calls that are made to it.
    pub callers: C,
    /// The [`BlockCount`]s of its blocks.
    pub blocks: B,
}

/// A call site to [`write()`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CallCount {
    /// The caller's position among the procedures.
    pub caller: u32,
    /// The line of the call, less the caller's start line.
    pub relative_line: u32,
    /// How often the call was made.
    pub count: u64,
}

/// A block to [`write()`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BlockCount {
    /// Its line, less the start line of its procedure.
    pub relative_line: u32,
    /// Its column.
    pub column: u16,
    /// How often it ran.
    pub count: u64,
}

/// Writes a file of `procedures`, which are gone through several times.
///
/// If a count passes 32 bits, all counts and cycles are divided by one number, and none that was
/// above 0 becomes 0. That divisor is returned: 1 if nothing was scaled.
pub fn write<'a, W, C, B>(
    out: &mut W,
    layout: Layout,
    procedures: impl Iterator<Item = ProcedureCounts<'a, C, B>> + Clone,
) -> Result<u64, WriteError<W::Error>>
where
    W: Write,
    C: Iterator<Item = CallCount>,
    B: Iterator<Item = BlockCount>,
{
    let Totals { sections, divisor } = Totals::of(procedures.clone())?;
    let scale = |count: u64| match divisor {
        1 => count,
        _ => (count.saturating_add(divisor / 2) / divisor).max(count.min(1)),
    };
    let narrow = |count| u32::try_from(scale(count)).unwrap_or(u32::MAX);
    let out_padded = |out: &mut Stream<'_, W>, len: u32| out.put_zeros(padding(len as usize, 8));

    let mut out = Stream::new(out, layout.order);
    let header = Header { str_index: 1, align: 8, ..Header::default() }.placed(layout, 5);
    header.emit(&mut out);
    out_padded(&mut out, layout.header_len() as u32);
    let mut end = header.shoff + u64::from(header.size);
    sections.iter().for_each(|section| section.placed(layout, &mut end).emit(&mut out));
    out_padded(&mut out, header.size);

    let [_, strings, _, calls, _] = sections;
    let mut names = Names::new();
    out.put(&[0]);
    for procedure in procedures.clone() {
        names.add(&procedure, |text| [text.as_bytes(), &[0]].into_iter().for_each(|b| out.put(b)));
    }
    out_padded(&mut out, strings.size);

    let (mut names, mut last) = (Names::new(), Procedure::default());
    for procedure in procedures.clone() {
        let (filename_off, procname_off) = names.add(&procedure, |_| {});
        last = Procedure {
            start_line: procedure.start_line,
            invocations: narrow(procedure.invocations),
            cycles: scale(procedure.cycles),
            filename_off,
            procname_off,
            call_index: last.call_index + last.call_num,
            call_num: procedure.callers.count() as u32,
            bb_index: last.bb_index + last.bb_num,
            bb_num: procedure.blocks.count() as u32,
            reserved: [0; 2],
        };
        last.emit(&mut out);
    }
    for CallCount { caller, relative_line, count } in procedures.clone().flat_map(|p| p.callers) {
        Call { relative_line, invocations: narrow(count), caller_index: caller }.emit(&mut out);
    }
    out_padded(&mut out, calls.size);
    for BlockCount { relative_line, column, count } in procedures.flat_map(|p| p.blocks) {
        Block { relative_line, freq: narrow(count), column, unused: 0 }.emit(&mut out);
    }
    out.finish().map(|()| divisor)
}

/// Lays out the string section. Neighbours in one source file share its name.
struct Names<'a> {
    len: u64,
    file: (&'a str, u64),
}

impl<'a> Names<'a> {
    fn new() -> Self {
        Self { len: 1, file: ("", 0) }
    }

    /// Passes on each new string, and returns the offsets of the file's and the procedure's name.
    fn add<C, B>(
        &mut self,
        procedure: &ProcedureCounts<'a, C, B>,
        mut visit: impl FnMut(&str),
    ) -> (u64, u64) {
        let mut place = |text: &str| {
            visit(text);
            let offset = self.len;
            self.len += text.len() as u64 + 1;
            offset
        };
        if self.file.0 != procedure.file {
            self.file = (procedure.file, place(procedure.file));
        }
        (self.file.1, place(procedure.name))
    }
}

/// What must be known before the first byte is written.
struct Totals {
    sections: [SectionHeader; 5],
    divisor: u64,
}

impl Totals {
    fn of<'a, C: Iterator<Item = CallCount>, B: Iterator<Item = BlockCount>>(
        procedures: impl Iterator<Item = ProcedureCounts<'a, C, B>>,
    ) -> Result<Self> {
        let invalid = |what, value| Err(Error::new(ErrorKind::Invalid, 0, what, value));
        let (mut names, mut last_caller) = (Names::new(), 0);
        let [mut count, mut calls, mut blocks, mut most] = [0u64; 4];
        for procedure in procedures {
            if procedure.name.bytes().chain(procedure.file.bytes()).any(|byte| byte == 0) {
                return invalid("a byte of a name", 0);
            }
            names.add(&procedure, |_| {});
            (count, most) = (count + 1, most.max(procedure.invocations));
            for call in procedure.callers {
                (calls, most) = (calls + 1, most.max(call.count));
                last_caller = last_caller.max(u64::from(call.caller));
            }
            for block in procedure.blocks {
                (blocks, most) = (blocks + 1, most.max(block.count));
            }
        }
        if calls > 0 && last_caller >= count {
            return invalid("a caller's index", last_caller);
        }
        let section = |kind, entsize: Option<usize>, count: u64| {
            let entsize = entsize.unwrap_or(1) as u16;
            let size = count.saturating_mul(entsize.into());
            let too_long = |_| Error::new(ErrorKind::NoRoom, 0, "sh_size", size);
            let size = size.try_into().map_err(too_long)?;
            Ok::<_, Error>(SectionHeader { size, kind, entsize, align: 8, ..Default::default() })
        };
        let sections = [
            SectionHeader::default(),
            section(SectionType::STR, u8::SIZE, names.len)?,
            section(SectionType::PROC, Procedure::SIZE, count)?,
            section(SectionType::CALL, Call::SIZE, calls)?,
            section(SectionType::BB, Block::SIZE, blocks)?,
        ];
        Ok(Self { sections, divisor: most.div_ceil(u32::MAX.into()).max(1) })
    }
}
