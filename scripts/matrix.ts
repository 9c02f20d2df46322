// Runs the tests on the oldest and newest versions: `matrix.ts [ROW...] [test/FILE...] [--VITEST-FLAG=VALUE...]`.
import { chooseRows, type Row, TESTS } from './matrix/rows.js';
import { installRow } from './matrix/run-row.js';

const args = process.argv.slice(2);
const flags = args.filter((arg) => arg.startsWith('-'));
const files = args.filter((arg) => !flags.includes(arg) && arg.includes('/'));
const names = args.filter((arg) => !flags.includes(arg) && !files.includes(arg));

function fail(error: unknown): string {
  process.exitCode = 1;
  return error instanceof Error ? error.message : String(error);
}

async function outcomeOf(row: Row): Promise<string> {
  const { versions, test } = await installRow(row);
  console.log(`\n${row.name}: ${versions}`);
  const started = performance.now();
  const passed = await test([...flags, ...(files.length > 0 ? files : TESTS)]);
  return `${passed ? 'passed' : fail('FAILED')} in ${Math.round((performance.now() - started) / 1000)} s on ${versions}`;
}

try {
  const summary: string[] = [];
  for (const row of chooseRows(names)) {
    summary.push(`${row.name}: ${await outcomeOf(row).catch((error: unknown) => `DID NOT RUN: ${fail(error)}`)}`);
  }
  console.log(summary.join('\n'));
} catch (error) {
  console.error(fail(error));
}
