import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Where some bytes lie in the file. */
export type Extent = readonly [offset: number, length: number];

const BUFFER_BYTES = 1_000_000;
const READ_AHEAD_BYTES = 32_000;

/**
 * An append-only file for what would not fit in memory. It loses its name as soon as it is open, so nobody else can
 * read it and it is gone when the process ends, even after a kill. The first megabyte never reaches the disk.
 */
export class PrivateFile {
  private descriptor?: number;
  private readonly buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  private buffered = 0;
  private written = 0;
  private lastRead = { offset: 0, bytes: Buffer.alloc(0) };

  append(content: Buffer | string): Extent {
    const length = Buffer.byteLength(content);
    if (this.buffered + length > BUFFER_BYTES) {
      this.write(this.buffer.subarray(0, this.buffered));
      this.buffered = 0;
    }
    const offset = this.written + this.buffered;
    if (length > BUFFER_BYTES) this.write(content);
    else if (typeof content === "string") this.buffered += this.buffer.write(content, this.buffered);
    else this.buffered += content.copy(this.buffer, this.buffered);
    return [offset, length];
  }

  /** An extent may span several appends. The bytes may be shared with other reads, and must not be changed. */
  read([offset, length]: Extent): Buffer {
    const start = offset - this.lastRead.offset;
    if (start >= 0 && start + length <= this.lastRead.bytes.length)
      return this.lastRead.bytes.subarray(start, start + length);
    // Where one read follows another, more will, and a call to the system costs more than the bytes.
    const isNext = start >= 0 && start <= this.lastRead.bytes.length;
    const readAhead = isNext ? Math.min(READ_AHEAD_BYTES, this.written - offset) : 0;
    const bytes = Buffer.allocUnsafe(Math.max(length, readAhead));
    const onDisk = Math.max(0, Math.min(bytes.length, this.written - offset));
    const bytesRead =
      onDisk > 0 && this.descriptor !== undefined ? readSync(this.descriptor, bytes, 0, onDisk, offset) : 0;
    if (bytesRead !== onDisk) throw new Error(`Could not read back the private file in ${tmpdir()}.`);
    if (onDisk < length) this.buffer.copy(bytes, onDisk, offset + onDisk - this.written);
    this.lastRead = { offset, bytes };
    return bytes.subarray(0, length);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }

  private write(content: Buffer | string): void {
    try {
      if (this.descriptor === undefined) {
        const path = join(tmpdir(), `reliable-pubsub-${randomUUID()}`);
        this.descriptor = openSync(path, "wx+", 0o600);
        unlinkSync(path);
      }
      writeFileSync(this.descriptor, content);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw new Error(`Could not write a private file in ${tmpdir()} (${code}). Set TMPDIR to a folder with room.`);
    }
    this.written += Buffer.byteLength(content);
  }
}
