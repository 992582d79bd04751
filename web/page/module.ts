// Loads the WebAssembly module, and starts the decoder's threads.

import init, { startPool } from "../pkg/ondine";

interface Instance {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
}

/** What a thread of the pool needs to join the worker that started it. */
export interface ThreadStart extends Instance {
  failures: string | undefined;
}

/** WebAssembly counts memory in pages of 64 KiB. */
const PAGES_PER_MIB = 16;
/** This holds the module's data and its first stack. The heap grows beyond it. */
const INITIAL_MIB = 3;
/** The limit that web/wasm.toml links the module with. */
const MOST_MIB = 1024;
/** Beyond this many, a phone would add its slow cores, for which the others would wait. */
const MOST_THREADS = 4;

/** A module with one function, whose only instructions are a SIMD128 constant and a drop. */
const SIMD_PROBE = new Uint8Array([
  ...[0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 3, 2, 1, 0, 10, 23, 1, 21, 0, 253, 12],
  ...new Array<number>(16).fill(0),
  ...[26, 11],
]);

let loaded: Instance | undefined;

/** Whether this browser has what the module needs: SIMD128, and memory that could be shared. */
export function canRunModule(): boolean {
  try {
    newMemory(INITIAL_MIB);
    return WebAssembly.validate(SIMD_PROBE);
  } catch {
    return false;
  }
}

/** Fetches and compiles the module. The result can be posted to workers and worklets. */
export function compileModule(): Promise<WebAssembly.Module> {
  return WebAssembly.compileStreaming(fetch(new URL("ondine.wasm", import.meta.url)));
}

/**
 * Memory for one instance of the module, which can grow to `limitMiB`. A browser reserves addresses for
 * all of that at once, and a phone has few to spare.
 *
 * A page that is not cross-origin isolated may still make shared memory. It only cannot post it to a worker.
 */
export function newMemory(limitMiB: number): WebAssembly.Memory {
  return new WebAssembly.Memory({
    initial: INITIAL_MIB * PAGES_PER_MIB,
    maximum: limitMiB * PAGES_PER_MIB,
    shared: true,
  });
}

/** How many threads should decode. One core is left for the network, the sound and the browser itself. */
export function defaultThreads(): number {
  return Math.max(1, Math.min(MOST_THREADS, navigator.hardwareConcurrency - 1));
}

/** How to load the module. */
export interface LoadOptions {
  /** The compiled module. By default it is fetched. */
  module?: WebAssembly.Module;
  /** How many threads should decode, with the calling one. */
  threads?: number;
  limitMiB?: number;
  /**
   * The name of a `BroadcastChannel` that is told why a thread of the pool failed. This worker then waits for
   * that thread for ever and sees no events, so whoever started it must listen there, and end it.
   */
  failures?: string;
}

/**
 * Instantiates the module in this worker, and returns how many threads will decode. That is fewer than was
 * asked if the page may not share memory, or a worker fails to start.
 */
export async function loadModule(options: LoadOptions = {}): Promise<number> {
  const module = options.module ?? (await compileModule());
  const memory = newMemory(options.limitMiB ?? MOST_MIB);
  await init({ module_or_path: module, memory });
  loaded = { module, memory };

  const wanted = crossOriginIsolated ? (options.threads ?? defaultThreads()) : 1;
  const start = { module, memory, failures: options.failures };
  const starts = Array.from({ length: wanted - 1 }, () => startThread(start));
  const others = (await Promise.allSettled(starts)).filter((it) => it.status === "fulfilled").length;
  startPool(others);
  return others + 1;
}

/** The memory of the module that `loadModule` loaded. Its `buffer` is replaced whenever it grows. */
export function wasmMemory(): WebAssembly.Memory {
  return instance().memory;
}

/** The module that `loadModule` loaded. */
export function wasmModule(): WebAssembly.Module {
  return instance().module;
}

function instance(): Instance {
  if (!loaded) throw new Error("the module has not been loaded");
  return loaded;
}

/** A browser may collect a worker that nothing refers to. These end with the worker that started them. */
const threads: Worker[] = [];

function startThread(start: ThreadStart): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const worker = new Worker(new URL("thread.worker.js", import.meta.url), { type: "module" });
    threads.push(worker);
    worker.onmessage = resolve;
    worker.onerror = reject;
    worker.postMessage(start);
  });
}
