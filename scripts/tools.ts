// Prints the folder that holds the programs the tests need, installing them first if need be.
import { ensureTools } from './tools/ensure.js';

try {
  console.log(await ensureTools());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
