const PAGE_ROWS = 4096;
/** A key is known by 96 bits of its hash, as two numbers. */
const KEY_WIDTH = 2;

/**
 * Rows of numbers, found by a text. A row takes about 25 bytes and 8 for each column, outside the JavaScript heap, where
 * a `Map` of a million IDs would take hundreds of megabytes.
 */
export class CompactMap<Column extends string = never> {
  size = 0;
  private readonly pages: Float64Array[] = [];
  /** Open addressing. Each slot has a row's number plus one, or 0. */
  private slots = new Int32Array(1024);
  private readonly width: number;

  constructor(private readonly columns: readonly Column[] = []) {
    this.width = KEY_WIDTH + columns.length;
  }

  /** The key's row, or -1. */
  find(key: string): number {
    return this.rowIn(this.slotOf(...fingerprint(key)));
  }

  has(key: string): boolean {
    return this.size > 0 && this.find(key) >= 0;
  }

  /** The key's row, which is added if need be. A new row is the last, and holds zeros. */
  add(key: string): number {
    const [high, low] = fingerprint(key);
    const slot = this.slotOf(high, low);
    if (this.rowIn(slot) >= 0) return this.rowIn(slot);
    const row = this.size++;
    if (row % PAGE_ROWS === 0) this.pages.push(new Float64Array(PAGE_ROWS * this.width));
    this.write(row, 0, high);
    this.write(row, 1, low);
    this.slots[slot] = row + 1;
    if (this.size * 2 > this.slots.length) this.grow();
    return row;
  }

  get(row: number, column: Column): number {
    return this.read(row, KEY_WIDTH + this.columns.indexOf(column));
  }

  set(row: number, column: Column, value: number): void {
    this.write(row, KEY_WIDTH + this.columns.indexOf(column), value);
  }

  private rowIn(slot: number): number {
    return (this.slots[slot] ?? 0) - 1;
  }

  private slotOf(high: number, low: number): number {
    const mask = this.slots.length - 1;
    for (let slot = low & mask; ; slot = (slot + 1) & mask) {
      const row = this.rowIn(slot);
      if (row < 0 || (this.read(row, 0) === high && this.read(row, 1) === low)) return slot;
    }
  }

  private grow(): void {
    this.slots = new Int32Array(this.slots.length * 2);
    for (let row = 0; row < this.size; row++) this.slots[this.slotOf(this.read(row, 0), this.read(row, 1))] = row + 1;
  }

  private pageOf(row: number): Float64Array {
    const page = this.pages[Math.floor(row / PAGE_ROWS)];
    if (!page) throw new RangeError(`There is no row ${row}.`);
    return page;
  }

  private read(row: number, index: number): number {
    return this.pageOf(row)[(row % PAGE_ROWS) * this.width + index] ?? 0;
  }

  private write(row: number, index: number, value: number): void {
    this.pageOf(row)[(row % PAGE_ROWS) * this.width + index] = value;
  }
}

/** Three 32-bit hashes with different multipliers. One from `node:crypto` would take a tenth of a replay's time. */
function fingerprint(key: string): [number, number] {
  let a = 1;
  let b = 2;
  let c = 3;
  // The two rounds past the end spread the last character too.
  for (let index = 0; index < key.length + 2; index++) {
    const unit = index < key.length ? key.charCodeAt(index) : 0x10000;
    a = mix(a ^ unit, 0x85ebca6b);
    b = mix(b + unit, 0xc2b2ae35);
    c = mix(c ^ unit ^ a, 0x9e3779b1);
  }
  return [(a >>> 0) * 0x10000 + (c >>> 16), (c & 0xffff) * 2 ** 32 + (b >>> 0)];
}

function mix(value: number, multiplier: number): number {
  const product = Math.imul(value, multiplier);
  return product ^ (product >>> 15);
}
