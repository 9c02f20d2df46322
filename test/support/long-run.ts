/** CI runs the slowest tests at full size. Elsewhere they are smaller, to keep `npm test` under ten minutes. */
export const LONG_RUN = Boolean(process.env.KEELSON_LONG_TESTS);
