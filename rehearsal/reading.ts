// What is to be rehearsed: the resources that a stack's program declares, or those of a plan.
import { getHeapStatistics } from "node:v8";
import { readWholePlan } from "../review/plan-file";
import { NOTHING_READ, readStack, readTable, requireWhole, type Reading } from "../review/program";
import { openStack } from "../review/program/stacks";

export interface ToRehearse {
  /** Undefined for a plan. */
  readonly stack?: string;
  readonly reading: Reading;
}

/** Always runs the program, so that a fault in the components themselves fails the rehearsal. */
export async function readStackToRehearse(asked: string | undefined): Promise<ToRehearse> {
  const { stack, directory } = openStack(asked);
  // A table tells its size at once, where its program could run for minutes first.
  if (stack.hasTable) requireRoomFor(readTable(stack));
  return { stack: stack.name, reading: requireRoomFor(requireWhole(await readStack(stack, directory))) };
}

export async function readPlanToRehearse(files: readonly string[], isComplete?: boolean): Promise<ToRehearse> {
  const { tool, after, unseen, scripts } = await readWholePlan(files, isComplete);
  return { reading: requireRoomFor({ ...NOTHING_READ, declared: after, unseen, plan: { tool, isComplete, scripts } }) };
}

/** Measured, with some to spare. A table's row has 14 resources. */
const BYTES_A_RESOURCE = 40_000;

const inMegabytes = (bytes: number): number => Math.ceil(bytes / 2 ** 20);

function requireRoomFor(reading: Reading): Reading {
  const resources = reading.declared.length;
  const needed = inMegabytes(resources * BYTES_A_RESOURCE);
  const limit = inMegabytes(getHeapStatistics().heap_size_limit);
  if (needed <= limit) return reading;
  const fix = `run it with NODE_OPTIONS=--max-old-space-size=${needed}, or split the stack`;
  throw new Error(`${resources} resources need about ${needed} MB, and Node has ${limit} MB; ${fix}`);
}
