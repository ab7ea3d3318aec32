// Starts the worker's program, whose address is the first message. The build appends this to the
// script that wasm-bindgen writes.

// The page hears of a worker's exceptions, but not of its rejected promises.
self.onunhandledrejection = (/** @type {PromiseRejectionEvent} */ event) => {
  throw event.reason;
};

self.onmessage = async (/** @type {MessageEvent<string>} */ { data: address }) => {
  /** @type {MessageEvent[]} */
  const early = [];
  self.onmessage = (/** @type {MessageEvent} */ event) => early.push(event);
  await wasm_bindgen({ module_or_path: address });
  for (const event of early) self.onmessage(event);
};
