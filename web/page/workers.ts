// Starts the two workers, and connects them to the page and to each other.

import {
  channel,
  type FromNetwork,
  type FromPicture,
  type NetworkStart,
  type PictureStart,
  type Port,
  type Samples,
  type ToNetwork,
  type ToPicture,
} from "./messages";

export interface Workers {
  network: Port<ToNetwork, FromNetwork>;
  picture: Port<ToPicture, FromPicture>;
  /** Where the decoded sound comes out. */
  samples: Port<never, Samples>;
}

/** The ports take messages at once, and the workers read them when they have started. */
export function startWorkers(
  module: Promise<WebAssembly.Module>,
  element: HTMLCanvasElement,
  onFailure: (cause: string) => void,
): Workers {
  const [network, networkToPage] = channel<ToNetwork, FromNetwork>();
  const [picture, pictureToPage] = channel<ToPicture, FromPicture>();
  const [toPicture, toNetwork] = channel<null, null>();
  const [speaker, samples] = channel<Samples, never>();
  const pictureWorker = new Worker("picture.worker.js", { type: "module" });
  const networkWorker = new Worker("network.worker.js", { type: "module" });

  const fail = (cause: string): void => {
    pictureWorker.terminate();
    networkWorker.terminate();
    onFailure(cause);
  };
  for (const worker of [pictureWorker, networkWorker]) {
    worker.onerror = (event): void => fail(event.message || "A part of the page did not load.");
  }
  // The name keeps other tabs from hearing of this one's failures.
  const failures = crypto.randomUUID();
  new BroadcastChannel(failures).onmessage = ({ data }: MessageEvent<string>): void => fail(data);

  module.then(
    (module) => {
      const canvas = element.transferControlToOffscreen();
      const presenter = new URLSearchParams(location.search).get("presenter");
      const start: PictureStart = {
        module,
        canvas,
        presenter,
        failures,
        page: pictureToPage,
        network: toNetwork,
      };
      pictureWorker.postMessage(start, [canvas, pictureToPage, toNetwork]);
      // The picture's worker makes the memory, which the network's then shares.
      picture.addEventListener("message", ({ data }: MessageEvent<FromPicture>) => {
        if (data.type !== "ready") return;
        const { memory } = data;
        const start: NetworkStart = { module, memory, page: networkToPage, picture: toPicture, speaker };
        networkWorker.postMessage(start, [networkToPage, toPicture, speaker]);
      });
    },
    (error: unknown) => fail(String(error)),
  );
  return { network, picture, samples };
}
