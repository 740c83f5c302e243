/** A map that keeps only the entries that were set last. */
export class RecentMap<Value> extends Map<string, Value> {
  /** One iterator serves every eviction, because a new one would first step over all that was deleted. */
  private oldest: Iterator<string, undefined> | undefined;

  constructor(private readonly limit: number) {
    super();
  }

  override set(key: string, value: Value): this {
    super.delete(key);
    super.set(key, value);
    // An iterator that is not moved on keeps the map's old tables in memory.
    this.oldest = this.size > this.limit ? (this.oldest ?? this.keys()) : undefined;
    const evicted = this.oldest?.next().value;
    if (evicted !== undefined) super.delete(evicted);
    return this;
  }
}
