// The network's worker. It carries bytes between WebTransport and the protocol's state machine.

import { Connection, initSync, type Task } from "../pkg/ondine";
import { type NetworkStart, startWorker } from "./messages";
import { Identity } from "./network/identity";
import { browserName } from "./network/name";
import { SoundDecoder } from "./network/sound";
import { Transport } from "./network/transport";

const FIGURES_INTERVAL_MS = 500;
/** Timers are no finer than this, so one that is due only this much too late is left running. */
const TIMER_SLACK_MS = 1;

class Driver {
  private readonly connection: Connection;
  private readonly sound: SoundDecoder;
  private transport: Transport | undefined;
  private timer: number | undefined;
  private wakeAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly ports: NetworkStart,
    private readonly identity: Identity,
  ) {
    const { page, picture, speaker } = ports;
    this.connection = new Connection(browserName(), identity.publicKey, identity.host);
    this.sound = new SoundDecoder(speaker, () => page.postMessage({ type: "sound" }));
    picture.onmessage = (): void => this.advance();
    page.onmessage = ({ data }): void => {
      if (data.type === "audible") this.sound.isAudible = data.isAudible;
      else this.connection.command(data);
      this.advance();
    };
    setInterval(() => page.postMessage({ type: "link", figures: this.connection.figures() }), FIGURES_INTERVAL_MS);
  }

  advance(): void {
    const now = performance.now();
    const output = this.connection.advance(this.wakeAt - now - TIMER_SLACK_MS);
    if (!output) return;
    for (const task of output.tasks) this.perform(task);
    for (const report of output.reports) this.ports.page.postMessage(report);
    if (output.wakeIn === undefined) return;
    clearTimeout(this.timer);
    this.wakeAt = now + output.wakeIn;
    this.timer = setTimeout(() => {
      this.wakeAt = Number.POSITIVE_INFINITY;
      this.advance();
    }, Math.ceil(output.wakeIn));
  }

  private perform(task: Task): void {
    switch (task.type) {
      case "connect":
        this.transport?.close();
        this.transport = new Transport(this.connection, () => this.advance());
        break;
      case "close":
        this.transport?.close();
        break;
      case "sign":
        this.transport?.answer(this.identity.sign(task.bytes));
        break;
      case "control":
        this.transport?.sendControl(task.bytes);
        break;
      case "bulk":
        this.transport?.sendBulk(task.bytes);
        break;
      case "datagram":
        this.transport?.sendDatagram(task.bytes);
        break;
      case "store":
        this.identity.storeHost(task.host).catch(() => {
          const text = "This browser cannot save the pairing, so it will need a PIN again";
          this.ports.page.postMessage({ type: "news", text });
        });
        break;
      case "sound":
        this.sound.decode(task.bytes);
        break;
      case "decode":
        this.ports.picture.postMessage(null);
        break;
    }
  }
}

startWorker(async (start: NetworkStart) => {
  initSync({ module: start.module, memory: start.memory });
  new Driver(start, await Identity.load()).advance();
});
