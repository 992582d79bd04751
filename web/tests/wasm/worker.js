// The browser's half of run.mjs. It loads the module as the player does.

import { loadModule, wasmMemory } from "../../page/module";
import { FrameDecoder } from "../../pkg/ondine";

/** As in bench/benches/wasm.rs. */
const TIMING_MS = 3000;

const word = (bytes, at) => new DataView(bytes.buffer, bytes.byteOffset).getUint32(at, true);

function* split(bytes) {
  for (let at = 0; at < bytes.length; at += 4 + word(bytes, at)) {
    yield bytes.subarray(at + 4, at + 4 + word(bytes, at));
  }
}

/** Makes the call that each record's first byte names. Gives the picture's checksum or the error for each. */
function check(records) {
  let decoder;
  const calls = [
    (frame) => {
      const next = new FrameDecoder(frame);
      decoder?.free();
      decoder = next;
    },
    (frame) => decoder.decode(frame),
    (frame) => decoder.salvage(frame),
    (bytes) => {
      // The tag and the count come first, and then each fragment's first tile, their lengths and their bytes.
      const [tag, count] = [word(bytes, 0), word(bytes, 4)];
      const words = new Uint32Array(bytes.slice(8, 8 + 8 * count).buffer);
      const [firstTiles, lengths] = [words.subarray(0, count), words.subarray(count)];
      decoder.decodeFragments(tag, firstTiles, lengths, bytes.subarray(8 + 8 * count));
    },
  ];
  const lines = records.map((record) => {
    try {
      calls[record[0]](record.subarray(1));
      return decoder.checksum().toString(16).padStart(8, "0");
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) throw error;
      return error.message;
    }
  });
  return [decoder.backend(), ...lines];
}

/** Decodes the frames over and over. Gives the MiB of memory, and then each frame's least milliseconds. */
function time(frames) {
  const decoder = new FrameDecoder(frames[0]);
  const least = frames.map(() => Infinity);
  for (const end = performance.now() + TIMING_MS; performance.now() < end; ) {
    frames.forEach((frame, index) => {
      const start = performance.now();
      decoder.decode(frame);
      least[index] = Math.min(least[index], performance.now() - start);
    });
  }
  return [decoder.backend(), wasmMemory().buffer.byteLength >> 20, ...least];
}

try {
  const query = new URL(import.meta.url).searchParams;
  await loadModule({ threads: Number(query.get("threads")) });
  const records = [...split(new Uint8Array(await (await fetch("records")).arrayBuffer()))];
  const lines = { check, time }[query.get("task")](records);
  await fetch("done", { method: "POST", body: lines.join("\n") });
} catch (error) {
  await fetch("failed", { method: "POST", body: `${error}\n${error.stack}` });
}
