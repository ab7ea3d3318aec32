//! Builds elements. Text only ever enters the document as text, never as markup.

use std::ops::Deref;
use std::rc::Rc;

use profcodec_engine::display::printable;
use wasm_bindgen::prelude::*;
use web_sys::{Document, Event, EventTarget, HtmlElement, Window};

pub(super) fn window() -> Window {
    js_sys::global().unchecked_into()
}

pub(super) fn document() -> Document {
    window().document().unwrap_throw()
}

#[derive(Clone)]
pub(super) struct El(HtmlElement);

/// A new element from its tag and classes, as in `td.number.dim`.
pub(super) fn el(selector: &str) -> El {
    let (tag, classes) = selector.split_once('.').unwrap_or((selector, ""));
    let element = El(document().create_element(tag).unwrap_throw().unchecked_into());
    if !classes.is_empty() {
        element.set_class_name(&classes.replace('.', " "));
    }
    element
}

/// A new element that holds `text`.
pub(super) fn text(selector: &str, text: &str) -> El {
    el(selector).text(text)
}

/// An element of index.html.
pub(super) fn by_id(id: &str) -> El {
    find(id).expect("index.html has the element")
}

pub(super) fn find(id: &str) -> Option<El> {
    document().get_element_by_id(id).map(|element| El(element.unchecked_into()))
}

pub(super) fn body() -> El {
    El(document().body().unwrap_throw())
}

pub(super) fn button(label: &str, action: impl Fn() + 'static) -> El {
    text("button", label).on("click", move |_: Event| action())
}

/// Calls `handler` for each `event`, until the target is collected.
pub(super) fn listen<E: JsCast>(target: &EventTarget, event: &str, handler: impl Fn(E) + 'static) {
    fn add(target: &EventTarget, event: &str, handler: Box<dyn Fn(Event)>) {
        let handler = Closure::wrap(handler).into_js_value();
        target.add_event_listener_with_callback(event, handler.unchecked_ref()).unwrap_throw();
    }
    add(target, event, Box::new(move |event| handler(event.unchecked_into())));
}

/// Waits for `delay_ms`, letting the browser paint meanwhile.
pub(super) async fn sleep(delay_ms: i32) {
    let timer = js_sys::Promise::new(&mut |wake, _| {
        window()
            .set_timeout_with_callback_and_timeout_and_arguments_0(&wake, delay_ms)
            .unwrap_throw();
    });
    wasm_bindgen_futures::JsFuture::from(timer).await.unwrap_throw();
}

impl Deref for El {
    type Target = HtmlElement;

    fn deref(&self) -> &HtmlElement {
        &self.0
    }
}

impl El {
    pub(super) fn text(&self, text: &str) -> Self {
        let keep_layout = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t");
        self.set_text_content(Some(&Vec::from_iter(text.split('\n').map(keep_layout)).join("\n")));
        self.clone()
    }

    pub(super) fn attr(&self, name: &str, value: &str) -> Self {
        self.set_attribute(name, value).unwrap_throw();
        self.clone()
    }

    /// Sets an ARIA state to `true` or `false`.
    pub(super) fn aria(&self, name: &str, is_true: bool) -> Self {
        self.attr(name, if is_true { "true" } else { "false" })
    }

    /// Adds or removes an attribute that has no value.
    pub(super) fn flag(&self, name: &str, is_set: bool) -> Self {
        self.toggle_attribute_with_force(name, is_set).unwrap_throw();
        self.clone()
    }

    pub(super) fn class(&self, name: &str, is_set: bool) -> Self {
        self.class_list().toggle_with_force(name, is_set).unwrap_throw();
        self.clone()
    }

    pub(super) fn css(&self, property: &str, value: &str) -> Self {
        self.style().set_property(property, value).unwrap_throw();
        self.clone()
    }

    pub(super) fn px(&self, property: &str, pixels: f64) -> Self {
        self.css(property, &format!("{pixels:.1}px"))
    }

    pub(super) fn child(&self, child: Self) -> Self {
        self.append_child(&child).unwrap_throw();
        self.clone()
    }

    pub(super) fn with(&self, children: impl IntoIterator<Item = Self>) -> Self {
        children.into_iter().for_each(|child| drop(self.child(child)));
        self.clone()
    }

    pub(super) fn clear(&self) -> Self {
        self.set_text_content(None);
        self.clone()
    }

    /// Replaces the children. If one of them had the focus, its successor of the same id gets it.
    pub(super) fn refill(&self, children: impl IntoIterator<Item = Self>) {
        let focused = document().active_element().filter(|active| self.contains(Some(active)));
        self.clear().with(children);
        if let Some(focused) = focused {
            find(&focused.id()).unwrap_or_else(|| by_id("view")).take_focus();
        }
    }

    pub(super) fn take_focus(&self) {
        self.focus().unwrap_throw();
    }

    pub(super) fn on<E: JsCast>(&self, event: &str, handler: impl Fn(E) + 'static) -> Self {
        listen(self, event, handler);
        self.clone()
    }

    /// Like [`Self::on`], for an `owner` that holds this element: a strong handle would be a cycle.
    pub(super) fn on_for<T: 'static, E: JsCast>(
        &self,
        owner: &Rc<T>,
        event: &str,
        handler: impl Fn(&Rc<T>, E) + 'static,
    ) -> Self {
        let owner = Rc::downgrade(owner);
        self.on(event, move |event| owner.upgrade().map_or((), |owner| handler(&owner, event)))
    }

    /// Calls `handler` once this element is laid out, and whenever its size changes.
    pub(super) fn on_resize<T: 'static>(&self, owner: &Rc<T>, handler: fn(&Rc<T>)) {
        let owner = Rc::downgrade(owner);
        let handler: Box<dyn Fn()> = Box::new(move || owner.upgrade().iter().for_each(handler));
        let handler = Closure::wrap(handler).into_js_value();
        web_sys::ResizeObserver::new(handler.unchecked_ref()).unwrap_throw().observe(self);
    }

    /// The value of an `input` or a `select`.
    pub(super) fn value(&self) -> String {
        self.unchecked_ref::<web_sys::HtmlInputElement>().value()
    }
}
