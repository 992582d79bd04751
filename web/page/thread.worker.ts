// One thread of the decoder's pool. See web/src/threads.rs.

import { initSync, runThread } from "../pkg/ondine";
import type { ThreadStart } from "./module";

self.onmessage = ({ data: { module, memory } }: MessageEvent<ThreadStart>): void => {
  initSync({ module, memory });
  self.postMessage("ready");
  runThread();
};
