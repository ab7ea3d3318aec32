// Stands in for the module that wasm-bindgen writes into the npm package.

export type * from "../../wasm-viewer/npm/src/types.js";
export default function load(): Promise<unknown>;
export function initSync(options: { module: Uint8Array }): unknown;
export function open(files: unknown[]): Profile;
export class Profile {}
