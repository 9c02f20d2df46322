import { runInNewContext } from 'node:vm';
import { type ASTNode, Environment, type ParseResult } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { entriesOf, isObject, type Json, type JsonObject } from '../../manifest/json.js';
import { KeelsonError, messageOf } from '../../util/errors.js';

const MAX_LENGTH = 4096;
const TIME_LIMIT_MS = 500;
/** Each of these can multiply the size of a value, so a chain of them could use up the memory within the time limit. */
const GROWING = ['map', 'bind', 'join'];
const MAX_GROWING = 2;

const CEL = new Environment({
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
  limits: { maxAstNodes: 250 },
})
  .registerVariable('dep', 'map')
  .registerVariable('self', 'map')
  // As long as `matches`, which it replaces: the library's own backtracks.
  .registerFunction('string.re2find(string): bool', (text: string, pattern: string) =>
    RE2JS.compile(pattern).matcher(text).find(),
  );

/** Throws if a `readyExpr` could never be evaluated. */
export function checkReadyExpression(expression: string): void {
  compile(expression);
}

export function evaluateReady(expression: string, dep: JsonObject, self: JsonObject): boolean {
  const program = compile(expression);
  const variables = { dep: celValue(dep), self: celValue(self) };
  let result: unknown;
  try {
    // The context is there only for its time limit.
    result = runInNewContext('run()', { run: () => program(variables) }, { timeout: TIME_LIMIT_MS });
  } catch (error) {
    throw new KeelsonError(
      `Cannot evaluate readyExpr: ${summaryOf(error)}. Guard fields that may be absent with has().`,
    );
  }
  if (typeof result !== 'boolean')
    throw new KeelsonError('readyExpr gives neither true nor false. Write a comparison.');
  return result;
}

function compile(expression: string): ParseResult {
  try {
    if (expression.length > MAX_LENGTH) throw new Error(`it has more than ${MAX_LENGTH} characters`);
    const calls = methodCalls(CEL.parse(expression).ast);
    if (calls.filter(({ name }) => GROWING.includes(name)).length > MAX_GROWING)
      throw new Error(`it uses ${GROWING.join(', ')} more than ${MAX_GROWING} times in all`);
    const rewritten = calls
      .filter(({ name }) => name === 'matches')
      .reduce((text, { after }) => text.slice(0, after) + text.slice(after).replace('matches', 're2find'), expression);
    const program = CEL.parse(rewritten);
    if (methodCalls(program.ast).some(({ name }) => name === 'matches'))
      throw new Error('a comment stands in the middle of a call to matches');
    const { error, type = 'dyn' } = program.check();
    if (error) throw error;
    if (!['bool', 'dyn'].includes(type)) throw new Error(`it is of type ${type}`);
    return program;
  } catch (error) {
    throw new KeelsonError(
      `Cannot use readyExpr: ${summaryOf(error)}. Write a CEL expression over dep and self that gives true or false.`,
    );
  }
}

function isNode(value: unknown): value is ASTNode {
  return typeof value === 'object' && value !== null && 'op' in value;
}

/** `after` is where the receiver ends in the text. */
function methodCalls(value: unknown): { name: string; after: number }[] {
  if (Array.isArray(value)) return value.flatMap(methodCalls);
  if (!isNode(value)) return [];
  const own = value.op === 'rcall' ? [{ name: value.args[0], after: value.args[1].end }] : [];
  return [...own, ...methodCalls(value.args)];
}

function celValue(value: Json): unknown {
  if (typeof value === 'number' && Number.isSafeInteger(value)) return BigInt(value);
  if (Array.isArray(value)) return value.map(celValue);
  return isObject(value) ? new Map(entriesOf(value).map(([key, inner]) => [key, celValue(inner)])) : value;
}

function summaryOf(error: unknown): string {
  return (messageOf(error).split('\n')[0] ?? '').replaceAll('re2find', 'matches').replace(/\.$/, '');
}
