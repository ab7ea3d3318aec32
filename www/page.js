// Starts the page's program. The build appends this to the script that wasm-bindgen writes.

wasm_bindgen({
  module_or_path: /** @type {HTMLLinkElement} */ (document.getElementById("page-program")).href,
}).catch((/** @type {Error} */ error) => {
  document.getElementById("error")?.append(`The page could not start: ${error.message}`);
  document.body.dataset.state = "error";
});
