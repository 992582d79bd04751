// One WebTransport session with the host that served the page.

import type { Connection } from "../../pkg/ondine";
import { StreamWriter } from "./writer";

/** A frame's datagrams come in one burst, and a browser's own queue holds very few. */
const QUEUED_DATAGRAMS = 1024;
/** A datagram that has waited this long belongs to a frame that is no longer worth showing. */
const STALE_AFTER_MS = 100;

/** Browsers differ in which of these they have, since the specification has renamed them. */
interface Datagrams extends WebTransportDatagramDuplexStream {
  createWritable?: () => WritableStream<Uint8Array>;
  incomingMaxBufferedDatagrams?: number;
}

/** Errors of streams are of no interest, since the session's own end follows. */
function ignore(): void {}

export class Transport {
  private session: WebTransport | undefined;
  private control: StreamWriter | undefined;
  private bulk: StreamWriter | undefined;
  private datagrams: WritableStreamDefaultWriter<Uint8Array> | undefined;
  private readonly closing = new AbortController();

  /** Starts to connect. `onInput` is called each time that `connection` has been given something. */
  constructor(
    private readonly connection: Connection,
    private readonly onInput: () => void,
  ) {
    connection.holdFeedback(false);
    const onClosed = (): void => this.deliver(() => connection.onClosed());
    this.run().then(onClosed, onClosed);
  }

  private get isClosed(): boolean {
    return this.closing.signal.aborted;
  }

  sendControl(bytes: Uint8Array): void {
    this.control?.write(bytes);
  }

  sendBulk(bytes: Uint8Array): void {
    if (!this.session) return;
    this.bulk ??= new StreamWriter(this.session.createUnidirectionalStream({ sendOrder: -1 }));
    this.bulk.write(bytes);
  }

  sendDatagram(bytes: Uint8Array): void {
    const onWritten = (): void => this.deliver(() => this.connection.holdFeedback(false));
    this.connection.holdFeedback(true);
    this.datagrams?.write(bytes).then(onWritten, onWritten);
  }

  /** Gives the connection a signature, unless the session that asked for it has gone by then. */
  answer(signature: Promise<Uint8Array>): void {
    signature.then((bytes) => this.deliver(() => this.connection.onSignature(bytes)), reportError);
  }

  /** After this, the connection is given nothing more. */
  close(): void {
    this.closing.abort();
    try {
      this.session?.close();
    } catch {
      // Firefox throws for a session that is still connecting. `open` closes that one when it is ready.
    }
  }

  private async run(): Promise<void> {
    // The host renews its certificate, so the hash is fetched for every attempt.
    const response = await fetch("certificate-hash", { cache: "no-store", signal: this.closing.signal });
    const hash = new Uint8Array(await response.arrayBuffer());
    if (this.isClosed) return;
    const session = new WebTransport(`${location.origin}/play`, {
      serverCertificateHashes: [{ algorithm: "sha-256", value: hash }],
      congestionControl: "low-latency",
    });
    this.session = session;
    this.open(session, hash).catch(ignore);
    await session.closed;
  }

  private async open(session: WebTransport, hash: Uint8Array): Promise<void> {
    await session.ready;
    if (this.isClosed) return session.close();
    const control = await session.createBidirectionalStream();
    const datagrams: Datagrams = session.datagrams;
    if (datagrams.incomingMaxBufferedDatagrams === undefined) datagrams.incomingHighWaterMark = QUEUED_DATAGRAMS;
    else datagrams.incomingMaxBufferedDatagrams = QUEUED_DATAGRAMS;
    datagrams.incomingMaxAge = STALE_AFTER_MS;
    this.control = new StreamWriter(Promise.resolve(control.writable));
    this.datagrams = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();

    const { connection } = this;
    this.deliver(() => connection.onConnected(hash));
    this.read(control.readable, (bytes) => connection.onControl(bytes)).catch(ignore);
    this.read(datagrams.readable, (bytes) => connection.onDatagram(bytes)).catch(ignore);
    const { value: bulk } = await session.incomingUnidirectionalStreams.getReader().read();
    if (bulk) await this.read(bulk, (bytes) => connection.onBulk(bytes));
  }

  private async read(stream: ReadableStream<Uint8Array>, give: (bytes: Uint8Array) => void): Promise<void> {
    const reader = stream.getReader();
    while (!this.isClosed) {
      const { value } = await reader.read();
      if (!value) return;
      this.deliver(() => give(value));
    }
  }

  private deliver(give: () => void): void {
    if (this.isClosed) return;
    try {
      give();
      this.onInput();
    } catch (error) {
      // This is a fault of the page's own, and must not pass for one of the network's.
      reportError(error);
    }
  }
}
