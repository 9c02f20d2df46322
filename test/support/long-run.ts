/** CI runs every test at full size. Elsewhere the slowest are smaller or left out, to keep `npm test` under ten minutes. */
export const LONG_RUN = Boolean(process.env.KEELSON_LONG_TESTS);

/** The matrix runs no long tests, but it is there to run each Helm. */
export const EACH_HELM = LONG_RUN || Boolean(process.env.KEELSON_MATRIX);
