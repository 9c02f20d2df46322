/** CI runs every test at full size. Elsewhere the slowest are smaller or left out, to keep `npm test` under ten minutes. */
export const LONG_RUN = Boolean(process.env.KEELSON_LONG_TESTS);
