/** Defined by the script that wasm-bindgen writes: loads a program and runs its `main`. */
declare function wasm_bindgen(options: { module_or_path: string }): Promise<unknown>;

declare module "node:fs" {
  export function readFileSync(path: URL): Uint8Array;
}
