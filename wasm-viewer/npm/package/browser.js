import load from "./engine.js";

await load();

export { open, Profile } from "./engine.js";
