import { refuse } from "../../text/errors";

/** Bytes from `1000`, `10 MB` (powers of 1,000) or `1GiB` (powers of 1,024). */
export function parseSize(value: string | number): number {
  const [, amount, scale, binary] =
    /^(\d+(?:\.\d+)?)\s*(?:([kmg])(i?)b|b)?$/i.exec(String(value).trim()) ??
    refuse("write a size such as 500KB, 10MB or 1GiB");
  const power = scale ? "kmg".indexOf(scale.toLowerCase()) + 1 : 0;
  const bytes = Number(amount) * (binary ? 1024 : 1000) ** power;
  return Math.abs(bytes - Math.round(bytes)) < 1e-3 ? Math.round(bytes) : refuse("use whole bytes");
}
