//! One pass over the records of a recording, through a buffer of fixed size.

use std::ops::ControlFlow;

use profcodec::perf::{Body, Frame, Framer, Layout, RawRecord, Record, RecordType};
use profcodec::{ByteOrder, ErrorKind};
use structured_zstd::decoding::FrameDecoder;

use super::container::{Container, Run};
use super::window::{Piece, Window};
use crate::Result;
use crate::input::{MAX_EXPANSION, room_to_expand};

/// Small enough to stay in the CPU's cache.
const CHUNK_LEN: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) frame: Frame<'a>,
    /// The position of its [`Run`].
    pub(super) run: usize,
    /// The offset of the record that it was compressed in. Its own offset is then in the zstd stream.
    pub(super) compressed_at: Option<u64>,
}

/// Why a run ends before it should.
#[derive(Clone, Debug)]
pub(super) struct Damage {
    pub(super) run: usize,
    pub(super) offset: u64,
    pub(super) cause: String,
    pub(super) is_truncation: bool,
}

/// Takes the frames of a pass.
pub(super) trait Visitor {
    fn visit(&mut self, item: Item<'_>) -> ControlFlow<()>;

    /// May keep frames that it has visited. Returns a buffer of any length for the next ones.
    fn exchange(&mut self, piece: Piece) -> Vec<u8> {
        piece.into_buffer()
    }
}

struct EachFrame<F>(F);

impl<F: FnMut(Item<'_>) -> ControlFlow<()>> Visitor for EachFrame<F> {
    #[inline(always)]
    fn visit(&mut self, item: Item<'_>) -> ControlFlow<()> {
        self.0(item)
    }
}

/// Visits every frame of every run.
pub(super) async fn all(
    container: &Container,
    progress: &mut dyn FnMut(u64),
    mut visit: impl FnMut(Item<'_>),
) -> Result<Vec<Damage>> {
    from(container, container.start(), progress, |item| {
        visit(item);
        ControlFlow::Continue(())
    })
    .await
}

/// Visits the frames from a run and an offset in it, before which it has no compressed record.
pub(super) async fn from(
    container: &Container,
    start: (usize, u64),
    progress: &mut dyn FnMut(u64),
    visit: impl FnMut(Item<'_>) -> ControlFlow<()>,
) -> Result<Vec<Damage>> {
    with(container, start, progress, &mut EachFrame(visit)).await
}

/// Like [`from`], and `visitor` is also given every frame in a [`Piece`].
pub(super) async fn with(
    container: &Container,
    (first_run, first_offset): (usize, u64),
    progress: &mut dyn FnMut(u64),
    visitor: &mut impl Visitor,
) -> Result<Vec<Damage>> {
    let (mut damage, mut done) = (Vec::new(), 0);
    for (index, run) in container.runs.iter().enumerate().skip(first_run) {
        let start = if index == first_run { first_offset } else { run.range.start };
        let mut progress = |len| {
            done += len;
            progress(done);
        };
        let len = run.present().end.saturating_sub(start).min(CHUNK_LEN as u64) as usize;
        let mut outer = Window::new(Framer::new(container.order, start), len);
        let mut zstd = None;
        let outcome = walk_run(run, index, &mut outer, &mut zstd, &mut progress, visitor).await?;
        for mut window in zstd.map(|zstd| zstd.inner).into_iter().chain([outer]) {
            visitor.exchange(window.take_piece());
        }
        match outcome {
            Ok(()) => {}
            Err(Stop::Asked) => break,
            Err(Stop::Damage { offset, cause, is_truncation }) => {
                damage.push(Damage { run: index, offset, cause, is_truncation })
            }
        }
    }
    Ok(damage)
}

pub(super) enum Stop {
    Asked,
    Damage { offset: u64, cause: String, is_truncation: bool },
}

impl From<profcodec::Error> for Stop {
    #[cold]
    fn from(error: profcodec::Error) -> Self {
        Self::Damage {
            offset: error.offset,
            cause: error.to_string(),
            is_truncation: error.kind == ErrorKind::Truncated,
        }
    }
}

#[inline(always)]
fn offer(visitor: &mut impl Visitor, item: Item<'_>) -> Result<(), Stop> {
    visitor.visit(item).continue_value().ok_or(Stop::Asked)
}

async fn walk_run(
    run: &Run,
    index: usize,
    outer: &mut Window,
    zstd: &mut Option<Zstd>,
    progress: &mut impl FnMut(u64),
    visitor: &mut impl Visitor,
) -> Result<Result<(), Stop>> {
    let (mut position, end) = (outer.offset(), run.present().end);
    while position < end {
        let room = outer.room(|piece| visitor.exchange(piece));
        let len = (end - position).min(room.len() as u64) as usize;
        let len = run
            .file
            .source
            .read_ahead(position, &mut room[..len])
            .await
            .map_err(|error| run.file.error(error))?;
        if len == 0 {
            break;
        }
        position += len as u64;
        let drained = outer.drain(len, |frame| {
            offer(visitor, Item { frame, run: index, compressed_at: None })?;
            match frame {
                Frame::Record(record)
                    if matches!(record.kind, RecordType::COMPRESSED | RecordType::COMPRESSED2) =>
                {
                    zstd.get_or_insert_with(|| Zstd::new(record.order))
                        .expand(record, index, visitor)
                }
                _ => Ok(()),
            }
        });
        if drained.is_err() {
            return Ok(drained);
        }
        progress(len as u64);
    }
    Ok(outer.finish().map_err(Stop::from).and_then(|()| {
        if position < run.range.end {
            let cause = format!(
                "it ends at byte {position}, but its records should reach {}",
                run.range.end
            );
            return Err(Stop::Damage { offset: position, cause, is_truncation: true });
        }
        zstd.as_ref().map_or(Ok(()), |zstd| zstd.finish(position))
    }))
}

/// One zstd stream, cut across many records. Neither its blocks nor the records inside end where
/// the outer records do.
struct Zstd {
    decoder: Box<FrameDecoder>,
    pending: Vec<u8>,
    inner: Window,
    compressed_len: u64,
}

impl Zstd {
    fn new(order: ByteOrder) -> Self {
        Self {
            decoder: Box::new(FrameDecoder::new()),
            pending: Vec::new(),
            inner: Window::new(Framer::new(order, 0), CHUNK_LEN),
            compressed_len: 0,
        }
    }

    #[inline(never)]
    fn expand(
        &mut self,
        outer: RawRecord<'_>,
        run: usize,
        visitor: &mut impl Visitor,
    ) -> Result<(), Stop> {
        let offset = outer.offset;
        let damage = |cause| Stop::Damage { offset, cause, is_truncation: false };
        match Record::parse(&outer, &Layout::default())?.body {
            Body::Compressed(piece) => self.pending.extend_from_slice(piece.data),
            Body::Compressed2(piece) => self.pending.extend_from_slice(piece.data),
            _ => {}
        }
        let mut used = 0;
        loop {
            let (read, written) = (self.decoder.decode_from_to(
                &self.pending[used..],
                self.inner.room(|piece| visitor.exchange(piece)),
            ))
            .map_err(|error| {
                damage(format!("at byte {offset}, the zstd stream cannot be decoded: {error}"))
            })?;
            used += read;
            self.compressed_len += read as u64;
            if self.inner.offset() > room_to_expand(self.compressed_len) {
                let limit = format!("the limit of {MAX_EXPANSION} times its size");
                return Err(damage(format!(
                    "at byte {offset}, the zstd stream expands past {limit}"
                )));
            }
            self.inner
                .drain(written, |frame| {
                    offer(visitor, Item { frame, run, compressed_at: Some(offset) })
                })
                .map_err(|stop| match stop {
                    Stop::Damage { cause, .. } => damage(format!(
                        "in the zstd stream of the record at byte {offset}: {cause}"
                    )),
                    Stop::Asked => stop,
                })?;
            // perf never ends its frame, but simpleperf does, and starts another.
            let has_ended = self.decoder.is_finished() && self.decoder.can_collect() == 0;
            if has_ended && used < self.pending.len() {
                *self.decoder = FrameDecoder::new();
            } else if read + written == 0 {
                self.pending.drain(..used);
                return Ok(());
            }
        }
    }

    fn finish(&self, offset: u64) -> Result<(), Stop> {
        if self.pending.is_empty() && self.inner.finish().is_ok() {
            return Ok(());
        }
        Err(Stop::Damage {
            offset,
            cause: format!("at byte {offset}, the zstd stream stops inside a record"),
            is_truncation: true,
        })
    }
}
