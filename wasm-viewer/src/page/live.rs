//! Records from a board through Web Serial. The bytes so far are opened again and again, like a
//! file that grows, so a live view shows exactly what the saved capture will.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use js_sys::{Array, Date, Object, Promise, Reflect, Uint8Array};
use profcodec_engine::display::bytes;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise, spawn_local};
use web_sys::{
    Blob, Event, File, HtmlDialogElement, ReadableStream, ReadableStreamDefaultReader,
    ReadableStreamReadResult,
};

use super::dom::{by_id, document, listen, sleep, window};
use super::views::View;
use super::{client, opening, saving};
use crate::session::Open;

const NAME: &str = "capture.bin";
const LEAST_PAUSE_MS: f64 = 400.0;
/// A stream repeats its header many times within this many bytes.
const PATIENCE: u64 = 8 << 10;

// web-sys has these only behind a compiler flag.
#[wasm_bindgen]
extern "C" {
    type Serial;
    #[wasm_bindgen(method, catch, js_name = requestPort)]
    async fn request_port(this: &Serial) -> Result<JsValue, JsValue>;

    type SerialPort;
    #[wasm_bindgen(method, catch)]
    async fn open(this: &SerialPort, options: &Object) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    async fn close(this: &SerialPort) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = setSignals)]
    async fn set_signals(this: &SerialPort, signals: &Object) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, getter)]
    fn readable(this: &SerialPort) -> Option<ReadableStream>;
}

#[derive(Default)]
struct Capture {
    parts: RefCell<Array>,
    size: Cell<u64>,
    saved_size: Cell<u64>,
    reader: RefCell<Option<ReadableStreamDefaultReader>>,
    is_stopped: Cell<bool>,
    /// Settles once the port is closed. Until then it cannot be opened again.
    closed: Cell<Option<Promise>>,
    /// Whether the page has moved on to something else. The capture can still be saved.
    is_left: Cell<bool>,
}

thread_local! {
    static CAPTURE: RefCell<Rc<Capture>> = RefCell::default();
}

fn capture() -> Rc<Capture> {
    CAPTURE.with_borrow(Rc::clone)
}

pub(super) fn listen_for_buttons() {
    by_id("show-serial").on("click", |_: Event| {
        let has_serial = serial().is_some();
        by_id("with-serial").flag("hidden", !has_serial);
        by_id("without-serial").flag("hidden", has_serial);
        dialog().show_modal().unwrap_throw();
    });
    by_id("connect").on("click", |_: Event| spawn_local(connect()));
    by_id("stop").on("click", |_: Event| capture().stop());
    by_id("save").on("click", |_: Event| {
        let capture = capture();
        capture.saved_size.set(capture.size.get());
        spawn_local(async move { saving::save(NAME, &capture.joined()).await });
    });
    listen(&window(), "beforeunload", |event: Event| {
        if capture().has_unsaved() {
            event.prevent_default();
        }
    });
}

/// Another profile takes the page, or none.
pub(super) fn leave() {
    capture().is_left.set(true);
    capture().stop();
}

fn serial() -> Option<Serial> {
    let navigator = Reflect::get(&window(), &"navigator".into()).ok()?;
    Reflect::get(&navigator, &"serial".into())
        .ok()
        .filter(JsValue::is_object)
        .map(JsCast::unchecked_into)
}

fn dialog() -> HtmlDialogElement {
    by_id("serial").unchecked_ref::<HtmlDialogElement>().clone()
}

async fn connect() {
    let Some(serial) = serial() else { return };
    let port = match serial.request_port().await.map_err(js_sys::Error::unchecked_from_js) {
        Ok(port) => SerialPort::unchecked_from_js(port),
        // The user chose no port.
        Err(error) if error.name() == "NotFoundError" => return,
        Err(error) => {
            dialog().close();
            return opening::show_error(&String::from(error.message()));
        }
    };
    let question = "The last capture is not saved. Discard it?";
    if capture().has_unsaved() && window().confirm_with_message(question) != Ok(true) {
        return;
    }
    leave();
    dialog().close();
    if let Some(closed) = capture().closed.take() {
        drop(JsFuture::from(closed).await);
    }
    let (options, baud) = (Object::new(), by_id("baud").value().parse::<u32>().unwrap_or_default());
    // The default buffer of 255 bytes would overflow while the page draws.
    for (name, value) in [("baudRate", baud), ("bufferSize", 1 << 20)] {
        Reflect::set(&options, &name.into(), &value.into()).unwrap_throw();
    }
    if let Err(exception) = port.open(&options).await {
        let cause = exception.unchecked_into::<js_sys::Error>().message();
        return opening::show_error(&format!(
            "{} Check the baud rate, and that no other program has the port open.",
            String::from(cause)
        ));
    }
    let capture = Rc::new(Capture::default());
    CAPTURE.set(capture.clone());
    opening::settle();
    spawn_local(capture.clone().show_growth());
    let receiver = capture.clone();
    capture.closed.set(Some(future_to_promise(async move {
        assert_modem_signals(&port).await;
        receiver.receive(&port).await;
        Ok(port.close().await.unwrap_or_default())
    })));
}

/// A USB CDC device may send nothing until DTR is asserted, and Web Serial does not specify its
/// initial state. DTR without RTS would hold an ESP32 board's boot pin low.
async fn assert_modem_signals(port: &SerialPort) {
    let signals = Object::new();
    for name in ["dataTerminalReady", "requestToSend"] {
        Reflect::set(&signals, &name.into(), &true.into()).unwrap_throw();
    }
    // A port without modem control lines rejects this, and can still be read.
    drop(port.set_signals(&signals).await);
}

impl Capture {
    fn has_unsaved(&self) -> bool {
        self.size.get() > self.saved_size.get()
    }

    fn stop(&self) {
        self.is_stopped.set(true);
        self.reader.take().iter().for_each(|reader| drop(reader.cancel()));
    }

    /// Reads until told to stop or unplugged. After a framing error the port has a new stream.
    async fn receive(&self, port: &SerialPort) {
        while let Some(stream) = port.readable().filter(|_| !self.is_stopped.get()) {
            let reader: ReadableStreamDefaultReader = stream.get_reader().unchecked_into();
            self.reader.replace(Some(reader.clone()));
            while let Ok(result) = JsFuture::from(reader.read()).await {
                let chunk = result.unchecked_into::<ReadableStreamReadResult>().get_value();
                let Ok(chunk) = chunk.dyn_into::<Uint8Array>() else {
                    self.is_stopped.set(true);
                    break;
                };
                self.size.set(self.size.get() + u64::from(chunk.length()));
                self.parts.borrow().push(&chunk);
            }
            self.reader.take();
            reader.release_lock();
        }
        self.is_stopped.set(true);
    }

    /// All bytes so far, as an array of one blob, so that the parts do not pile up.
    fn joined(&self) -> Array {
        let whole = Blob::new_with_u8_array_sequence(&self.parts.borrow()).unwrap_throw();
        self.parts.replace(Array::of1(&whole));
        Array::of1(&whole)
    }

    async fn show_growth(self: Rc<Self>) {
        let (mut shown_size, mut has_opened) = (0, false);
        while Rc::ptr_eq(&self, &capture()) {
            let (started_ms, is_last) = (Date::now(), self.is_stopped.get());
            // Drawing again would snatch a menu or a drag from the user's hand.
            let in_use = "select:focus, :popover-open, main :active";
            let is_in_use = document().query_selector(in_use).is_ok_and(|found| found.is_some());
            if self.size.get() > shown_size && !self.is_left.get() && (is_last || !is_in_use) {
                shown_size = self.size.get();
                let file = File::new_with_blob_sequence(&self.joined(), NAME).unwrap_throw();
                let open = Open { paths: vec![NAME.into()], has_grown: has_opened };
                if let Ok(opened) = client::open(open, &[file]).await
                    && !self.is_left.get()
                {
                    has_opened = true;
                    opening::show(opened, View::Flame);
                }
            }
            self.show_status(has_opened, is_last);
            if is_last {
                break;
            }
            sleep((3.0 * (Date::now() - started_ms)).max(LEAST_PAUSE_MS) as i32).await;
        }
    }

    fn show_status(&self, has_opened: bool, is_stopped: bool) {
        let size = self.size.get();
        let status = match () {
            () if is_stopped => "Stopped",
            () if has_opened => "Live",
            () if size > PATIENCE => "No samples; check the baud rate",
            () => "Waiting for samples",
        };
        by_id("live").flag("hidden", is_stopped && size == 0).class("stopped", is_stopped);
        by_id("live-status").text(&format!("{status} · {}", bytes(size)));
        by_id("stop").flag("hidden", is_stopped);
    }
}
