// One thread of the decoder's pool. See web/src/threads.rs.

import { initSync, runThread } from "../pkg/ondine";
import type { ThreadStart } from "./module";

self.onmessage = ({ data: { module, memory, failures } }: MessageEvent<ThreadStart>): void => {
  initSync({ module, memory });
  const channel = failures === undefined ? undefined : new BroadcastChannel(failures);
  self.postMessage("ready");
  try {
    runThread();
  } catch (error) {
    channel?.postMessage(String(error));
    throw error;
  }
};
