/** A profile, a binary, a symbol file or an archive. Its `name` may hold folders, as OProfile's must. */
export type InputFile =
  | { name: string; data: Uint8Array }
  /** For a file too large for memory: `read` gives up to `length` bytes from `position`. */
  | { name: string; size: number; read(position: number, length: number): Uint8Array };

export interface OpenOptions {
  /** Counts inlined functions as part of their callers. */
  no_inline?: boolean;
  /** Uses a firmware's ELF file even if its code does not match the capture's checksum. */
  accept_unverified?: boolean;
  /** An OProfile session other than `current`. */
  session?: string;
}

/** What the rows of a report are. */
export type Key =
  | "function"
  | "line"
  | "block"
  | "address"
  | "module"
  | "process"
  | "thread"
  | "cpu"
  | "core"
  | "die"
  | "socket"
  | "node";

export type Format = "folded" | "pprof" | "speedscope" | "svg";

/** Which samples to look at. */
export interface Filter {
  /** A position in the summary's `events`; by default the first with samples. */
  event?: number;
  /** On the recording's clock, without the end. */
  time_ns?: { start: number; end: number };
  pids?: number[];
  tids?: number[];
  cpus?: number[];
  /** Keeps the stacks with a function that matches this text or regular expression. */
  search?: string;
}

export interface Report {
  total: { samples: number; weight: number };
  rows: {
    name: string;
    module: string | null;
    /** The pid, tid or CPU number, in those tables. */
    id: number | null;
    /** How many samples ended here. */
    samples: number;
    /** Their weight, in the event's unit. */
    self: number;
    /** The weight of the samples that have it anywhere on their stack. */
    total: number;
  }[];
}

export interface Summary {
  format: "perf" | "oprofile" | "fb" | "firmware";
  /** Of all events. */
  samples: number;
  lost: number;
  /** The stacks of a firmware capture that do not reach their root, by cause. */
  truncated_stacks: { cause: string; samples: number }[];
  warnings: { message: string; remedy: string | null }[];
  /** The recording machine: `hostname`, `arch`, `cmdline` and more. */
  env: Record<string, unknown>;
  session: string | null;
  sessions: string[];
  events: {
    name: string;
    unit: "nanoseconds" | "events" | "cycles" | "calls" | "runs" | "samples";
    samples: number;
    weight: number;
    time_ns: { start: number; end: number } | null;
    has_cpu: boolean;
    has_stacks: boolean;
  }[];
  /** How many records there are of each type. */
  records: Record<string, number>;
  /** The modules without names, those with most samples first. */
  missing_symbols: {
    name: string;
    path: string;
    build_id: string | null;
    samples: number;
    refused: string | null;
  }[];
}
