//! `profcodec capture`

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use profcodec_engine::CaptureTally;
use serialport::SerialPort;
use signal_hook::consts::TERM_SIGNALS;

use crate::open::Usage;
use crate::terminal;

/// How long a read waits before Ctrl-C and the time limit are looked at again.
const POLL: Duration = Duration::from_millis(100);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Record firmware from a serial port or a TCP address, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  profcodec capture /dev/ttyACM0 -o capture.bin
  profcodec capture COM3 --baud 921600 --seconds 30 -o capture.bin
  profcodec capture localhost:19021 -o capture.bin")]
pub(crate) struct Capture {
    /// A serial port, or HOST:PORT
    port: String,
    /// The file to write. It grows as bytes arrive, so nothing is lost however the capture ends
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
    /// The serial port's speed
    #[arg(long, short, default_value_t = 115_200)]
    baud: u32,
    /// Stop after this long
    #[arg(long, short, value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Replace OUT if it exists
    #[arg(long, short)]
    force: bool,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Capture {
    pub(crate) fn run(self) -> Result<()> {
        let out = self.output.display();
        // Unlike the output of `convert`, an earlier capture cannot be made again.
        let holds_data = self.output.metadata().is_ok_and(|old| old.is_file() && old.len() > 0);
        if holds_data && !self.force {
            return Err(Usage(format!("{out} exists; choose another name, or add --force")).into());
        }
        let mut link = self.open().with_context(|| format!("cannot open {}", self.port))?;
        let mut file = File::create(&self.output).with_context(|| format!("cannot write {out}"))?;
        let stop = Arc::new(AtomicBool::new(false));
        for &signal in TERM_SIGNALS {
            signal_hook::flag::register(signal, Arc::clone(&stop))?;
        }

        terminal::say("capturing", format_args!("{} to {out}; stop with Ctrl-C", self.port));
        let (status, start) = (ProgressBar::new_spinner(), Instant::now());
        let (mut tally, mut buffer) = (CaptureTally::default(), [0; 1 << 16]);
        while !stop.load(Relaxed) && self.seconds.is_none_or(|limit| start.elapsed() < limit) {
            match link.read(&mut buffer) {
                Ok(0) => break,
                Ok(len) => {
                    file.write_all(&buffer[..len])
                        .with_context(|| format!("cannot write {out}"))?;
                    tally.add(&buffer[..len]);
                }
                Err(error) if is_idle(&error) => {}
                Err(error) => {
                    status
                        .suspend(|| terminal::warn(format_args!("{} ended: {error}.", self.port)));
                    break;
                }
            }
            status.set_message(tally.to_string());
        }
        status.finish_and_clear();

        if let Some(cause) = tally.explain_missing_samples() {
            bail!("{cause}");
        }
        match (tally.bytes(), tally.samples()) {
            (0, _) => bail!(
                "nothing arrived from {}. The likely causes, in order: (1) the firmware never \
                 calls `drain` or `poll`; (2) the sampling interrupt's vector name is wrong, so \
                 the firmware is stuck in the default handler; (3) this is the wrong port",
                self.port
            ),
            (_, 0) => {
                bail!("{out} holds {tally}; check the baud rate, and that the firmware drains")
            }
            _ => terminal::say("captured", format_args!("{tally}")),
        }
        terminal::say("next", format_args!("profcodec report {out} --symbols FIRMWARE.elf"));
        Ok(())
    }

    fn open(&self) -> Result<Box<dyn Read>> {
        let address = self.port.trim_prefix("tcp://");
        let has_port =
            address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if has_port && !address.contains(['/', '\\']) {
            let mut failure = io::Error::from(ErrorKind::AddrNotAvailable);
            for address in address.to_socket_addrs()? {
                match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                    Ok(stream) => {
                        stream.set_read_timeout(Some(POLL))?;
                        return Ok(Box::new(stream));
                    }
                    Err(error) => failure = error,
                }
            }
            return Err(failure.into());
        }
        let mut port = serialport::new(&self.port, self.baud).timeout(POLL).open_native()?;
        // A USB CDC device may send nothing until DTR is asserted, which Windows does not do on
        // open. DTR without RTS would hold an ESP32 board's boot pin low, so assert both, as Linux
        // does. Errors are ignored because a pseudo-terminal has no modem control lines.
        _ = port.write_data_terminal_ready(true);
        _ = port.write_request_to_send(true);
        Ok(Box::new(port))
    }
}

fn is_idle(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
