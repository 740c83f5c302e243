export interface Link<T> {
  readonly value: T;
  previous?: Link<T>;
  next?: Link<T>;
}

/** A queue that also removes from the middle in constant time, which neither an array nor a Set's first item gives. */
export class Chain<T> {
  first?: Link<T>;
  size = 0;
  private last?: Link<T>;

  push(value: T): Link<T> {
    const link: Link<T> = { value, previous: this.last, next: undefined };
    if (this.last) this.last.next = link;
    else this.first = link;
    this.size++;
    this.last = link;
    return link;
  }

  *[Symbol.iterator](): Generator<T> {
    for (let link = this.first; link; link = link.next) yield link.value;
  }

  remove({ previous, next }: Link<T>): void {
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    this.size--;
  }
}
