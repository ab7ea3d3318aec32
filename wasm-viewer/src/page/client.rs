//! The page's end of the conversation with the worker.

use std::cell::RefCell;
use std::collections::VecDeque;

use js_sys::{Array, Function, Promise, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{ErrorEvent, File, MessageEvent, Worker};

use super::dom::{by_id, listen};
use super::opening;
use crate::protocol::{Query, Question, Reply, Request, decode, encode};
use crate::session::{Open, Opened};

/// Why there is no answer.
pub(super) enum Failure {
    /// The engine's message.
    Refused(String),
    /// The worker was stopped, and the user already knows.
    Abandoned,
}

pub(super) type Result<T> = std::result::Result<T, Failure>;

struct Client {
    worker: Worker,
    /// Wakes each caller, in the order that they asked.
    waiting: VecDeque<Function>,
}

thread_local! {
    static CLIENT: RefCell<Option<Client>> = const { RefCell::new(None) };
}

/// Starts the worker, unless it is running.
pub(super) fn start() {
    if CLIENT.with_borrow(Option::is_some) {
        return;
    }
    let [script, program] = ["worker-script", "worker-program"]
        .map(|id| Reflect::get(&by_id(id), &"href".into()).unwrap_throw());
    let worker = Worker::new(&script.as_string().unwrap_throw()).unwrap_throw();
    worker.post_message(&program).unwrap_throw();
    listen(&worker, "message", receive);
    listen(&worker, "error", |event: ErrorEvent| {
        event.prevent_default();
        let message = Reflect::get(&event, &"message".into()).ok();
        opening::worker_died(message.and_then(|message| message.as_string()));
    });
    CLIENT.set(Some(Client { worker, waiting: VecDeque::new() }));
}

/// Ends the worker, which stops its work at once and gives back all of its memory.
pub(super) fn stop() {
    let Some(old) = CLIENT.take() else { return };
    old.worker.terminate();
    old.waiting.iter().for_each(|wake| drop(wake.call0(&JsValue::NULL)));
}

fn receive(event: MessageEvent) {
    let bytes = event.data().unchecked_into::<Uint8Array>().to_vec();
    let outcome: JsValue = match decode(&bytes) {
        Reply::Progress(fraction) => return opening::show_progress(fraction),
        Reply::Answer(answer) => Uint8Array::from(answer).into(),
        Reply::Failure(message) => message.into(),
    };
    if let Some(wake) = CLIENT.with_borrow_mut(|client| client.as_mut()?.waiting.pop_front()) {
        wake.call1(&JsValue::NULL, &outcome).unwrap_throw();
    }
}

async fn request(request: Request, files: &[File]) -> Result<Vec<u8>> {
    start();
    let message: Array = files.iter().collect();
    message.unshift(&Uint8Array::from(&encode(&request)[..]));
    let replied = Promise::new(&mut |wake, _| {
        CLIENT.with_borrow_mut(|client| {
            let client = client.as_mut().expect("the worker was just started");
            client.worker.post_message(&message).unwrap_throw();
            client.waiting.push_back(wake);
        });
    });
    match JsFuture::from(replied).await.unwrap_throw().dyn_into::<Uint8Array>() {
        Ok(answer) => Ok(answer.to_vec()),
        Err(other) => Err(other.as_string().map_or(Failure::Abandoned, Failure::Refused)),
    }
}

pub(super) async fn ask<Q: Query + Into<Question>>(query: Q) -> Result<Q::Answer> {
    Ok(decode(&request(Request::Ask(query.into()), &[]).await?))
}

pub(super) async fn open(open: Open, files: &[File]) -> Result<Opened> {
    Ok(decode(&request(Request::Open(open), files).await?))
}
