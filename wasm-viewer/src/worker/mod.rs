//! The worker's message loop.

mod file;
mod preload;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use js_sys::{Array, Date, Uint8Array};
use profcodec_engine::{InputFile, Progress, Result};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

pub use file::FileSource;

use crate::protocol::{Reply, Request, decode, encode};
use crate::session::Session;

const PROGRESS_INTERVAL_MS: f64 = 50.0;

thread_local! {
    static INBOX: RefCell<VecDeque<Array>> = RefCell::default();
    /// `None` while a request is being served.
    static IDLE: RefCell<Option<Session>> = RefCell::new(Some(Session::default()));
}

/// Serves the page's requests from now on.
pub fn start_worker() {
    // The page hears of an exception, and starts a new worker.
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&panic.to_string())));
    let receive = Closure::<dyn Fn(MessageEvent)>::new(|event: MessageEvent| {
        INBOX.with_borrow_mut(|inbox| inbox.push_back(event.data().unchecked_into()));
        if let Some(session) = IDLE.take() {
            spawn_local(empty_inbox(session));
        }
    });
    scope().set_onmessage(Some(receive.into_js_value().unchecked_ref()));
}

async fn empty_inbox(mut session: Session) {
    while let Some(message) = INBOX.with_borrow_mut(VecDeque::pop_front) {
        match serve(&mut session, &message).await {
            Ok(answer) => send(&Reply::Answer(&answer)),
            Err(error) => send(&Reply::Failure(&error.to_string())),
        }
    }
    IDLE.set(Some(session));
}

async fn serve(session: &mut Session, message: &Array) -> Result<Vec<u8>> {
    let open = match decode(&message.shift().unchecked_into::<Uint8Array>().to_vec()) {
        Request::Ask(question) => return question.answer(session).await,
        Request::Open(open) => open,
    };
    let sources = FileSource::of_all(message.iter().map(JsCast::unchecked_into).collect()).await;
    let files = (open.paths.into_iter().zip(sources))
        .map(|(path, source)| InputFile { path, source: Arc::new(source) });
    let mut due_ms = 0.0;
    let mut report = |Progress { done, total }| {
        if Date::now() >= due_ms {
            due_ms = Date::now() + PROGRESS_INTERVAL_MS;
            send(&Reply::Progress(done as f64 / total.max(1) as f64));
        }
    };
    Ok(encode(&session.open(files.collect(), open.has_grown, &mut report).await?))
}

fn send(reply: &Reply) {
    let bytes = Uint8Array::from(&encode(reply)[..]);
    scope().post_message_with_transfer(&bytes, &Array::of1(&bytes.buffer())).unwrap_throw();
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}
