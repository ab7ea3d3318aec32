//! A browser's file as the engine's [`Source`].

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::pin::Pin;

use js_sys::{Object, Reflect, Uint8Array};
use profcodec_engine::Source;
use send_wrapper::SendWrapper;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, FileReaderSync, ReadableStreamByobReader, ReadableStreamReadResult};

use super::preload::{Preloaded, preload};

/// A blocking read costs about the same for any size up to this.
const BLOCK: usize = 64 << 10;
const KEPT_BLOCKS: usize = 256;
const STREAM_BUFFER: u32 = 4 << 20;

thread_local! {
    /// The latest small reads, newest last. One list for all, as a folder may hold thousands of files.
    static BLOCKS: RefCell<VecDeque<Block>> = RefCell::default();
    static FILES_OPENED: Cell<u64> = const { Cell::new(0) };
}

struct Block {
    /// The number of the file, and of the block in it.
    place: (u64, u64),
    bytes: Vec<u8>,
}

/// Reads a `File` or `Blob` inside a worker.
pub struct FileSource {
    blob: SendWrapper<Blob>,
    number: u64,
    size: u64,
    preloaded: SendWrapper<Preloaded>,
    stream: SendWrapper<Cell<Option<Stream>>>,
}

/// A stream that fills the same buffer again and again, and so makes no garbage.
struct Stream {
    /// `None` in browsers whose file streams cannot fill a given buffer.
    reader: Option<ReadableStreamByobReader>,
    /// Of `unread` in the file.
    offset: u64,
    unread: Uint8Array,
}

impl FileSource {
    /// Wraps `blob`, without reading any of it.
    pub fn new(blob: Blob) -> Self {
        let size = blob.size() as u64;
        let number = FILES_OPENED.replace(FILES_OPENED.get() + 1);
        Self {
            blob: SendWrapper::new(blob),
            number,
            size,
            preloaded: SendWrapper::new(Vec::new()),
            stream: SendWrapper::new(Cell::new(None)),
        }
    }

    /// Wraps each of `blobs`, and reads what will be needed first.
    pub async fn of_all(blobs: Vec<Blob>) -> Vec<Self> {
        let all = preload(&blobs).await.into_iter().map(SendWrapper::new).zip(blobs);
        all.map(|(preloaded, blob)| Self { preloaded, ..Self::new(blob) }).collect()
    }

    fn read_preloaded(&self, offset: u64, buffer: &mut [u8]) -> Option<usize> {
        let len = self.size.saturating_sub(offset).min(buffer.len() as u64);
        self.preloaded.iter().find_map(|(start, bytes)| {
            let from =
                offset.checked_sub(*start).filter(|from| from + len <= bytes.length().into())?;
            bytes.subarray(from as u32, (from + len) as u32).copy_to(&mut buffer[..len as usize]);
            Some(len as usize)
        })
    }

    fn slice(&self, offset: u64, length: u64) -> Result<Blob, JsValue> {
        self.blob.slice_with_f64_and_f64(offset as f64, offset.saturating_add(length) as f64)
    }

    fn read_blocking(&self, offset: u64, length: usize) -> io::Result<Uint8Array> {
        let read =
            || FileReaderSync::new()?.read_as_array_buffer(&self.slice(offset, length as u64)?);
        Ok(Uint8Array::new(&read().map_err(describe)?.into()))
    }

    fn open_stream(&self, offset: u64) -> io::Result<Stream> {
        let stream = self.slice(offset, self.size).map_err(describe)?.stream();
        Ok(Stream {
            reader: ReadableStreamByobReader::new(&stream).ok(),
            offset,
            unread: Uint8Array::new_with_length(STREAM_BUFFER).subarray(0, 0),
        })
    }

    async fn read_streaming(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stream = match Cell::take(&self.stream) {
            Some(stream) if stream.offset == offset => stream,
            // A stream is slow to start, which only a long read repays.
            _ if self.size.saturating_sub(offset) > 4 * BLOCK as u64 => self.open_stream(offset)?,
            _ => return self.read_at(offset, buffer),
        };
        if stream.unread.length() == 0 {
            stream.unread = match &stream.reader {
                Some(reader) => {
                    let whole: Object = Uint8Array::new(&stream.unread.buffer()).into();
                    let read = JsFuture::from(reader.read_with_array_buffer_view(&whole));
                    let result = read.await.map_err(describe)?;
                    result.unchecked_into::<ReadableStreamReadResult>().get_value().unchecked_into()
                }
                None => self.read_blocking(offset, STREAM_BUFFER as usize)?,
            };
        }
        let length = buffer.len().min(stream.unread.length() as usize);
        stream.unread.subarray(0, length as u32).copy_to(&mut buffer[..length]);
        stream.unread = stream.unread.subarray(length as u32, STREAM_BUFFER);
        stream.offset += length as u64;
        self.stream.set((stream.offset < self.size).then_some(stream));
        Ok(length)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Otherwise the browser keeps the file open. A stream that failed has already said so.
        let Some(reader) = &self.reader else { return };
        let cancelled = JsFuture::from(reader.cancel());
        wasm_bindgen_futures::spawn_local(async { drop(cancelled.await) });
    }
}

impl Source for FileSource {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(len) = self.read_preloaded(offset, buffer) {
            return Ok(len);
        }
        if buffer.len() >= BLOCK {
            let bytes = self.read_blocking(offset, buffer.len())?;
            let length = bytes.length() as usize;
            bytes.copy_to(&mut buffer[..length]);
            return Ok(length);
        }
        let (place, within) = ((self.number, offset / BLOCK as u64), offset % BLOCK as u64);
        BLOCKS.with_borrow_mut(|blocks| {
            if let Some(block) = blocks.iter().rfind(|block| block.place == place) {
                return block.bytes.read_at(within, buffer);
            }
            let bytes = self.read_blocking(offset - within, BLOCK)?.to_vec();
            let read = bytes.read_at(within, buffer);
            if blocks.len() == KEPT_BLOCKS {
                blocks.pop_front();
            }
            blocks.push_back(Block { place, bytes });
            read
        })
    }

    fn read_ahead<'a>(
        &'a self,
        offset: u64,
        buffer: &'a mut [u8],
    ) -> Pin<Box<dyn Future<Output = io::Result<usize>> + 'a>> {
        Box::pin(self.read_streaming(offset, buffer))
    }
}

fn describe(exception: JsValue) -> io::Error {
    let name = Reflect::get(&exception, &"name".into()).ok().and_then(|name| name.as_string());
    io::Error::other(format!(
        "the browser could not read it ({}). It may have changed since it was opened, or belong \
         to another user, as a recording made with sudo does",
        name.unwrap_or_default()
    ))
}
