import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import UPlot from "uplot";
import type { History } from "../../operations/overview";
import { HOUR, MINUTE } from "../../text/duration";
import { roughly } from "../../text/sentences";
import { number, type Tone } from "./parts";

const SPARK = { width: 72, height: 20 };
const HEIGHT = 130;
/** The steps of an axis of seconds. */
const DURATIONS = [
  1,
  5,
  15,
  30,
  ...[1, 2, 5, 10, 30].map((n) => n * MINUTE),
  ...[1, 3, 6, 12, 24, 48, 120, 240, 480].map((n) => n * HOUR),
];

/** The last hour, small enough for a table's cell. */
export function Sparkline({ history, tone = "" }: { history: History; tone?: Tone }): JSX.Element {
  const { width, height } = SPARK;
  const start = Date.now() / 1000 - HOUR;
  const top = Math.max(1, ...history.map(([, value]) => value));
  const points = history.map(
    ([at, value]) => `${((at - start) / HOUR) * width},${height - 2 - (value / top) * (height - 4)}`,
  );
  return (
    <svg class={`sparkline ${tone}`} width={width} height={height} aria-hidden="true">
      <polyline points={points.join(" ")} />
    </svg>
  );
}

export function Chart({
  title,
  now,
  history,
  unit,
}: {
  title: string;
  now: string;
  history: History;
  unit: "messages" | "seconds";
}): JSX.Element {
  const format = unit === "seconds" ? roughly : number;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot>(null);
  useEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    // A canvas cannot use the theme's variables, so it takes the colours that they give its box.
    const style = (property: "color" | "borderTopColor" | "outlineColor") => (): string =>
      getComputedStyle(element)[property];
    const axis = {
      stroke: style("color"),
      grid: { stroke: style("borderTopColor"), width: 1 },
      ticks: { show: false },
    };
    const clock = (seconds: number): string => new Date(seconds * 1000).toISOString().slice(11, 16);
    const chart = new UPlot(
      {
        width: element.clientWidth,
        height: HEIGHT,
        legend: { show: false },
        cursor: { show: false },
        scales: {
          x: { range: () => [Date.now() / 1000 - HOUR, Date.now() / 1000] },
          y: { range: (_plot, _min, max) => [0, Math.max(max * 1.1, 2)] },
        },
        axes: [
          { ...axis, size: 26, space: 70, grid: { show: false }, values: (_plot, times) => times.map(clock) },
          {
            ...axis,
            space: 30,
            ...(unit === "seconds" && { incrs: DURATIONS }),
            values: (_plot, values) => values.map((value) => (Number.isInteger(value) ? format(value) : "")),
          },
        ],
        series: [{}, { stroke: style("outlineColor"), width: 2, points: { show: false } }],
      },
      [[], []],
      element,
    );
    plot.current = chart;
    const resizing = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    const theme = matchMedia("(prefers-color-scheme: dark)");
    const redraw = (): void => chart.redraw();
    theme.addEventListener("change", redraw);
    return () => {
      theme.removeEventListener("change", redraw);
      resizing.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData([history.map(([at]) => at), history.map(([, value]) => value)]), [history]);
  return (
    <figure class="panel">
      <figcaption>
        {title} <strong>{now}</strong>
      </figcaption>
      <div class="chart" ref={box} role="img" aria-label={`${title}, over the last hour`} />
    </figure>
  );
}
