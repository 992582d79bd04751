// Writing to a reliable stream. A browser takes one write at a time, and a busy one takes long over each, so
// a quick mouse would build a queue of them. Whatever comes during one write goes out together in the next.

export class StreamWriter {
  private readonly waiting: Uint8Array[] = [];
  private lastWrite: Promise<WritableStreamDefaultWriter<Uint8Array>>;

  constructor(stream: Promise<WritableStream<Uint8Array>>) {
    this.lastWrite = stream.then((stream) => stream.getWriter());
  }

  write(bytes: Uint8Array): void {
    if (this.waiting.push(bytes) > 1) return;
    this.lastWrite = this.lastWrite.then(async (writer) => {
      await writer.write(concatenate(this.waiting.splice(0)));
      return writer;
    });
    // A stream fails only with its session, whose end is reported.
    this.lastWrite.catch(() => {});
  }
}

function concatenate(parts: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}
