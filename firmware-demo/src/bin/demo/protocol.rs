//! Answers a host's requests: SLIP frames that hold nested type-length-value fields and a CRC.

use core::hint::black_box;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use heapless::Vec;

use crate::jobs::{self, Job};
use crate::signal;

const END: u8 = 0xc0;
const ESCAPE: u8 = 0xdb;
const ESCAPED_END: u8 = 0xdc;
const ESCAPED_ESCAPE: u8 = 0xdd;

const GROUP: u8 = 1;
const SETTING: u8 = 2;

const REQUESTS_PER_TURN: usize = 20;

type Bytes = Vec<u8, 200>;

static ANSWERED: AtomicU32 = AtomicU32::new(0);

/// How many requests were valid.
pub fn answered() -> u32 {
    ANSWERED.load(Relaxed)
}

pub extern "C" fn task() -> ! {
    jobs::run_each_turn(&mut Server { inbox: made_up_request(), ..Server::default() })
}

/// What a host would send: groups of settings, three deep.
#[inline(never)]
fn made_up_request() -> Bytes {
    fn add_group(fields: &mut Bytes, depth: u8) {
        let start = fields.len();
        fields.extend([GROUP, 0]);
        for child in 0..2 {
            match depth {
                0 => fields.extend([SETTING, 5, start as u8 + child, 0x81, END, ESCAPE, 7]),
                _ => add_group(fields, depth - 1),
            }
        }
        fields[start + 1] = (fields.len() - start - 2) as u8;
    }
    let (mut fields, mut frame) = (Bytes::new(), Bytes::new());
    add_group(&mut fields, 3);
    seal(&mut fields, &mut frame);
    frame
}

#[derive(Default)]
struct Server {
    inbox: Bytes,
    link: Link,
    session: Session,
}

impl Job for Server {
    #[inline(never)]
    fn run(&mut self) {
        for _ in 0..REQUESTS_PER_TURN {
            self.serve();
        }
    }
}

impl Server {
    #[inline(never)]
    fn serve(&mut self) {
        self.link.receive(black_box(&self.inbox), &mut self.session);
        black_box(&self.session.reply);
    }
}

#[derive(Default)]
struct Link {
    frame: Bytes,
    is_escaped: bool,
}

impl Link {
    #[inline(never)]
    fn receive(&mut self, received: &[u8], session: &mut Session) {
        for &byte in received {
            if self.unescape(byte) {
                session.handle_frame(&self.frame);
                self.frame.clear();
            }
        }
    }

    /// Returns whether `byte` ended a frame.
    #[inline(never)]
    fn unescape(&mut self, byte: u8) -> bool {
        let byte = match (core::mem::replace(&mut self.is_escaped, byte == ESCAPE), byte) {
            (_, END) => return true,
            (_, ESCAPE) => return false,
            (true, ESCAPED_END) => END,
            (true, ESCAPED_ESCAPE) => ESCAPE,
            _ => byte,
        };
        // The checksum rejects a frame that overflows.
        let _ = self.frame.push(byte);
        false
    }
}

#[derive(Default)]
struct Session {
    settings: [u32; 16],
    reply: Bytes,
}

impl Session {
    #[inline(never)]
    fn handle_frame(&mut self, frame: &[u8]) {
        if verify(frame).and_then(|fields| self.parse_fields(fields)).is_some() {
            self.answer();
            ANSWERED.store(answered() + 1, Relaxed);
        }
    }

    #[inline(never)]
    fn parse_fields(&mut self, mut fields: &[u8]) -> Option<()> {
        while let [kind, len, rest @ ..] = fields {
            let (value, rest) = rest.split_at_checked(usize::from(*len))?;
            match (*kind, value) {
                (GROUP, _) => self.parse_fields(value)?,
                (SETTING, [key, number @ ..]) => {
                    self.settings[usize::from(*key) % 16] = parse_number(number)?;
                }
                _ => return None,
            }
            fields = rest;
        }
        fields.is_empty().then_some(())
    }

    #[inline(never)]
    fn answer(&mut self) {
        let mut fields = Bytes::new();
        for (axis, level) in (0..).zip(signal::levels()) {
            fields.extend([SETTING, 5, axis].into_iter().chain(level.to_le_bytes()));
        }
        self.reply.clear();
        seal(&mut fields, &mut self.reply);
    }
}

#[inline(never)]
fn parse_number(bytes: &[u8]) -> Option<u32> {
    bytes.iter().try_fold(0u32, |value, byte| Some(value.checked_mul(128)? | u32::from(byte & 127)))
}

#[inline(never)]
fn verify(frame: &[u8]) -> Option<&[u8]> {
    let (fields, crc) = frame.split_last_chunk()?;
    (checksum(fields) == u16::from_be_bytes(*crc)).then_some(fields)
}

#[inline(never)]
fn seal(fields: &mut Bytes, frame: &mut Bytes) {
    let crc = checksum(fields);
    fields.extend(crc.to_be_bytes());
    for &byte in &*fields {
        match byte {
            END => frame.extend([ESCAPE, ESCAPED_END]),
            ESCAPE => frame.extend([ESCAPE, ESCAPED_ESCAPE]),
            _ => frame.extend([byte]),
        }
    }
    frame.extend([END]);
}

/// CRC-16/CCITT.
#[inline(never)]
fn checksum(bytes: &[u8]) -> u16 {
    bytes.iter().fold(0xffff, |crc, &byte| checksum_byte(crc, byte))
}

#[inline(never)]
fn checksum_byte(crc: u16, byte: u8) -> u16 {
    (0..8).fold(crc ^ u16::from(byte) << 8, |crc, _| (crc << 1) ^ ((crc >> 15) * 0x1021))
}
