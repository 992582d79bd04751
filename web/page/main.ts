// The page's entry point.

import { Player } from "./player";
import { missingFeatures } from "./support";
import { Gate } from "./ui/gate";

function start(canvas: HTMLCanvasElement, stage: HTMLElement): void {
  let player: Player | undefined;
  const gate = new Gate({
    pair: (pin) => player?.send({ type: "pair", pin }),
    retry: () => player?.send({ type: "retry" }),
  });
  document.body.append(gate.element);
  const missing = missingFeatures();
  if (missing.length > 0) {
    gate.showMissing(missing);
    return;
  }
  player = new Player(canvas, stage, gate);

  // The host's QR code may carry a PIN, in the part of the address that a browser does not send.
  const pairByAddress = (): void => {
    const pin = new URLSearchParams(location.hash.slice(1)).get("pin");
    if (pin === null) return;
    history.replaceState(null, "", location.pathname + location.search);
    if (gate.isShown) gate.pair(pin);
  };
  addEventListener("hashchange", pairByAddress);
  pairByAddress();
}

const canvas = document.querySelector("canvas");
if (canvas?.parentElement) start(canvas, canvas.parentElement);
