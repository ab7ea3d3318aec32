//! `profcodec capture`, from a local server and from a pseudo-terminal.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use super::stored::{SAMPLES, capture};
use crate::support::{profcodec, stdout};

fn wait_until(condition: impl Fn() -> bool) {
    assert!((0..3000).any(|_| condition() || (sleep(Duration::from_millis(10)), false).1));
}

#[test]
fn ctrl_c_keeps_everything_from_a_tcp_server() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().join("capture.bin");
    let command = || {
        let mut command = profcodec("capture", &address);
        command.arg("-o").arg(&out).stderr(Stdio::piped());
        command
    };
    let child = command().spawn().unwrap();
    let (mut link, _) = server.accept().unwrap();
    link.write_all(&capture()).unwrap();
    wait_until(|| fs::read(&out).is_ok_and(|bytes| bytes == capture()));
    stdout(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap().replace(',', "");
    assert!(output.status.success() && said.contains(&format!("{SAMPLES} samples")), "{said}");

    assert_eq!(command().output().unwrap().status.code(), Some(2));
    assert_eq!(fs::read(&out).unwrap(), capture());

    let silent = command().args(["--force", "--seconds", "0.1"]).output().unwrap();
    assert_eq!(silent.status.code(), Some(1));
    let message = String::from_utf8(silent.stderr).unwrap();
    let causes = ["nothing arrived", "`drain`", "default handler", "wrong port"];
    assert!(causes.map(|cause| message.find(cause).expect(&message)).is_sorted(), "{message}");
}

#[test]
fn a_serial_port_passes_every_byte_unchanged() {
    use serialport::SerialPort;
    let (device, port) = serialport::TTYPort::pair().unwrap();
    // Unlike the original, a clone is not inherited by the command.
    let mut device = { device }.try_clone_native().unwrap();
    device.set_timeout(Duration::from_secs(30)).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().join("capture.bin");
    let mut command = profcodec("capture", port.name().unwrap());
    let mut child = command.arg("-o").arg(&out).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(said.next().unwrap().unwrap().starts_with("capturing"));
    device.write_all(&capture()).unwrap();
    wait_until(|| fs::read(&out).is_ok_and(|bytes| bytes == capture()));
    // As if the cable were pulled.
    drop((device, port));
    assert!(child.wait().unwrap().success());
}
