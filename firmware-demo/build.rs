//! Picks the board that goes with the target.

use std::path::Path;
use std::{env, fs};

fn main() {
    let board = match env::var("TARGET").unwrap().as_str() {
        "thumbv7em-none-eabihf" => "an386",
        "thumbv8m.main-none-eabihf" => "an505",
        "thumbv6m-none-eabi" => "microbit",
        "riscv32imac-unknown-none-elf" => "virt",
        other => panic!("no board runs {other}"),
    };
    println!(r#"cargo::rustc-check-cfg=cfg(board, values("an386", "an505", "microbit", "virt"))"#);
    println!("cargo::rustc-cfg=board=\"{board}\"");

    let out = env::var("OUT_DIR").unwrap();
    fs::copy(format!("link/{board}.x"), Path::new(&out).join("memory.x")).unwrap();
    fs::copy("link/device.x", Path::new(&out).join("device.x")).unwrap();
    println!("cargo::rerun-if-changed=link");
    println!("cargo::rustc-link-search={out}");
    if board == "virt" {
        println!("cargo::rustc-link-arg=-Tmemory.x");
    }
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg=-Tdefmt.x");
}
