import { SingleBar, type Options } from "cli-progress";

export interface Progress {
  update(done: number, total: number, activity: string): void;
  stop(): void;
}

function startBar(options: Options): SingleBar {
  const bar = new SingleBar({ ...options, clearOnComplete: true });
  bar.start(1, 0, { activity: "" });
  return bar;
}

/** A bar on standard error that clears itself, and prints nothing unless that is a terminal. */
export function progressBar(): Progress {
  const bar = startBar({ format: "{bar} {value}/{total} {activity}", barsize: 24 });
  return {
    update(done, total, activity) {
      bar.setTotal(total);
      bar.update(done, { activity });
    },
    stop: () => bar.stop(),
  };
}

/** For work whose length is not known. After a second, a terminal shows the activity and the time that it has taken. */
export async function whileWorking<T>(activity: string, work: Promise<T>): Promise<T> {
  let clock: SingleBar | undefined;
  const timer = setTimeout(() => (clock = startBar({ format: `${activity}, {duration}s`, forceRedraw: true })), 1000);
  return work.finally(() => {
    clearTimeout(timer);
    clock?.stop();
  });
}
