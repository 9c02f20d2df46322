type Log = (fields: object, message: string) => void;

/** The part of pino's interface that Keelson uses. */
export interface Logger {
  readonly debug: Log;
  readonly info: Log;
  readonly warn: Log;
  readonly error: Log;
}
