import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { groupBy } from "../../model/group-by";
import type { OverviewRow } from "../../operations/overview";
import { linkTo } from "./address";
import { number, STANDINGS, type Tone } from "./parts";
import type { Sent } from "./server";

type Row = Sent<OverviewRow>;

const BOX = { width: 300, height: 28 };
const COLUMNS = { topic: 1, subscription: 400, drain: 799 };
const ROW_HEIGHT = 36;
const TOP = 26;
const MOST_CHARACTERS = 34;

const middleOf = (ys: readonly number[]): number => ys.reduce((sum, y) => sum + y) / ys.length;

function Box({
  x,
  y,
  name,
  count,
  tone = "",
}: {
  x: number;
  y: number;
  name: string;
  count?: number;
  tone?: Tone;
}): JSX.Element {
  return (
    <g class={`box ${tone}`} transform={`translate(${x} ${y - BOX.height / 2})`}>
      <title>{name}</title>
      <rect {...BOX} rx={7} />
      <text x={12} y={18.5}>
        {name.length > MOST_CHARACTERS ? `${name.slice(0, MOST_CHARACTERS - 1)}…` : name}
      </text>
      <text x={BOX.width - 10} y={18.5} class="count">
        {count ? number(count) : ""}
      </text>
    </g>
  );
}

function Edge({
  from: [x1, y1],
  to: [x2, y2],
  tone = "",
}: {
  from: [number, number];
  to: [number, number];
  tone?: Tone;
}): JSX.Element {
  const middle = (x1 + BOX.width + x2) / 2;
  return <path class={`edge ${tone}`} d={`M${x1 + BOX.width} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`} />;
}

/** Topics, their subscriptions and their drains. A topic's subscriptions stand together, so that few lines cross. */
export function Topology({ rows }: { rows: readonly Row[] }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  // A narrow screen starts at the subscriptions.
  useEffect(() => box.current?.scrollTo((box.current.scrollWidth - box.current.clientWidth) / 2, 0), []);
  const byTopic = groupBy(rows, ({ topic }) => topic);
  const placed = [...byTopic.values()].flat().map((row, index) => ({ row, y: TOP + (index + 0.5) * ROW_HEIGHT }));
  const topics = new Map(
    [...groupBy(placed, ({ row }) => row.topic)].map(([topic, all]) => [topic, middleOf(all.map(({ y }) => y))]),
  );
  // A drain that is shared stands beside the first of its sources.
  const drains = new Map(placed.toReversed().map(({ row, y }) => [row.drain?.name, y]));
  return (
    <div ref={box} class="topology" tabIndex={0} role="group" aria-label="Topics, subscriptions and drains">
      <svg viewBox={`0 0 ${COLUMNS.drain + BOX.width + 1} ${TOP + placed.length * ROW_HEIGHT}`}>
        {Object.entries(COLUMNS).map(([column, x]) => (
          <text key={column} x={x + 2} y={14} class="column">
            {column}s
          </text>
        ))}
        {[...topics].map(([name, y]) => (
          <Box key={name} x={COLUMNS.topic} y={y} name={name} />
        ))}
        {placed.map(({ row: { name, topic, drain, backlog, standing }, y }) => {
          const tone = standing === "ok" ? "" : STANDINGS[standing].tone;
          const drainTone = drain?.depth ? tone : "";
          const drainY = drains.get(drain?.name) ?? y;
          return (
            <g key={name}>
              <Edge from={[COLUMNS.topic, topics.get(topic) ?? y]} to={[COLUMNS.subscription, y]} />
              {drain && <Edge from={[COLUMNS.subscription, y]} to={[COLUMNS.drain, drainY]} tone={drainTone} />}
              <a href={linkTo("subscription", { name })} tabindex={-1}>
                <Box x={COLUMNS.subscription} y={y} name={name} count={backlog.depth} tone={tone} />
                {drain && drainY === y && (
                  <Box x={COLUMNS.drain} y={y} name={drain.name} count={drain.depth} tone={drainTone} />
                )}
              </a>
            </g>
          );
        })}
      </svg>
    </div>
  );
}
