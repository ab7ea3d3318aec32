//! The board's UART as an `embedded-io` writer.

use core::convert::Infallible;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use embedded_io::{ErrorType, Write, WriteReady};

use crate::board;

const BAUD: u32 = 115_200;

/// Sends at once, as QEMU's UARTs do at any baud rate.
pub struct Uart;

impl Uart {
    /// Turns the transmitter on.
    pub fn start() -> Self {
        board::start_uart(BAUD);
        Self
    }
}

impl ErrorType for Uart {
    type Error = Infallible;
}

impl Write for Uart {
    #[inline(never)]
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        bytes.iter().copied().for_each(board::write_uart);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

/// The same UART, held to what a real one with a 16-byte FIFO could send at 115200 baud.
pub struct PacedUart;

/// The room in the FIFO, in hundredths of a byte.
static ROOM: AtomicU32 = AtomicU32::new(0);

impl PacedUart {
    /// The UART, one tick later. Call this once a tick.
    pub fn after_tick() -> Self {
        const BITS_PER_BYTE: u32 = 10;
        let sent = 100 * BAUD / BITS_PER_BYTE / board::TICK_HZ;
        ROOM.store((ROOM.load(Relaxed) + sent).min(100 * 16), Relaxed);
        Self
    }
}

impl ErrorType for PacedUart {
    type Error = Infallible;
}

impl WriteReady for PacedUart {
    fn write_ready(&mut self) -> Result<bool, Infallible> {
        Ok(ROOM.load(Relaxed) >= 100)
    }
}

impl Write for PacedUart {
    #[inline(never)]
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        let room = ROOM.load(Relaxed);
        let count = bytes.len().min(room as usize / 100);
        ROOM.store(room - 100 * count as u32, Relaxed);
        Uart.write(&bytes[..count])
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
