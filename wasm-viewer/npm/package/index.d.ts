export type { Filter, Format, InputFile, Key, OpenOptions, Report, Summary } from "./engine.js";
export { open, Profile } from "./engine.js";
