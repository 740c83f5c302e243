export {
  ackedBefore,
  oldestUnacked,
  POINTS,
  readBacklog,
  readBacklogs,
  readHistories,
  readIdle,
  readMetric,
  readSeries,
  SAMPLING_MARGIN_MS,
  type Backlog,
  type Sample,
} from "./backlog";
export { Connection, encodeName, type Api, type ConnectionOptions, type RestCall } from "./connection";
export { ourCommand } from "./our-command";
export { GoogleError, tolerate, type Purpose } from "./errors";
