/** `#page-script`: browser/main.ts, which scripts/build.mjs bundles into dist/page-script.js. */
export declare const SCRIPT: string;
