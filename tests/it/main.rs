//! Tests across the codec, the engine and the command, in one program so that they link once.

mod cli;
mod damage;
mod fb;
mod firmware;
mod limits;
mod oprofile;
mod outputs;
mod perf;
mod shell;
mod support;
mod symbols;
