import { createContext, Script } from 'node:vm';
import type { ASTNode, Environment, ParseResult } from '@marcbachmann/cel-js';
import { entriesOf, isObject, type Json, type JsonObject } from '../../manifest/json.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { celEnvironment } from './cel-library.js';

const MAX_LENGTH = 4096;
const TIME_LIMIT_MS = 500;
/** A busy machine can make one run late. After this many, the expression is at fault, and is not run again. */
const MAX_TIMEOUTS = 2;
/** Each of these can multiply the size of a value, so a chain of them could use up the memory within the time limit. */
const GROWING = ['map', 'bind', 'join'];
const MAX_GROWING = 2;

/** Throws a `KeelsonError` if it gives neither true nor false for these variables. */
export type Predicate = (variables: JsonObject) => boolean;

/** Throws if the expression could never be evaluated. */
export function readyExpression(expression: string): Predicate {
  const scope = celEnvironment(false).registerVariable('dep', 'map').registerVariable('self', 'map');
  return predicateOf(expression, scope, 'dep and self');
}

/** The same, with the top-level fields of an object as the variables. */
export function objectExpression(expression: string): Predicate {
  return predicateOf(expression, celEnvironment(true), "the object's fields");
}

function predicateOf(expression: string, scope: Environment, subject: string): Predicate {
  let program: ParseResult;
  try {
    program = compile(expression, scope);
  } catch (error) {
    throw new KeelsonError(
      `Cannot use the expression: ${summaryOf(error)}. Write CEL over ${subject} that gives true or false.`,
    );
  }
  // The context is there only for its time limit.
  const [script, context] = [new Script('run()'), createContext()];
  let timeouts = 0;
  return (variables) => {
    const input = celValue(variables);
    context.run = () => program(input);
    while (timeouts < MAX_TIMEOUTS) {
      let result: unknown;
      try {
        result = script.runInContext(context, { timeout: TIME_LIMIT_MS });
      } catch (error) {
        if (!isTimeout(error))
          throw new KeelsonError(
            `The expression failed: ${summaryOf(error)}. Guard fields that may be absent with has().`,
          );
        timeouts++;
        continue;
      }
      timeouts = 0;
      if (typeof result === 'boolean') return result;
      throw new KeelsonError('The expression gives neither true nor false. Write a comparison.');
    }
    throw new KeelsonError(`The expression timed out after ${TIME_LIMIT_MS} ms. Write one that does less work.`);
  };
}

function isTimeout(error: unknown): boolean {
  return (
    typeof error === 'object' && error !== null && 'code' in error && error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT'
  );
}

function compile(expression: string, scope: Environment): ParseResult {
  if (expression.length > MAX_LENGTH) throw new Error(`it has more than ${MAX_LENGTH} characters`);
  const calls = methodCalls(scope.parse(expression).ast);
  if (calls.filter(({ name }) => GROWING.includes(name)).length > MAX_GROWING)
    throw new Error(`it uses ${GROWING.join(', ')} more than ${MAX_GROWING} times in all`);
  const rewritten = calls
    .filter(({ name }) => name === 'matches')
    .reduce((text, { after }) => text.slice(0, after) + text.slice(after).replace('matches', 're2find'), expression);
  const program = scope.parse(rewritten);
  if (methodCalls(program.ast).some(({ name }) => name === 'matches'))
    throw new Error('a comment stands in the middle of a call to matches');
  const { error, type = 'dyn' } = program.check();
  if (error) throw error;
  if (!['bool', 'dyn'].includes(type)) throw new Error(`it is of type ${type}`);
  return program;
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

function celValue(object: JsonObject): Map<string, unknown> {
  const convert = (value: Json): unknown => {
    if (typeof value === 'number' && Number.isSafeInteger(value)) return BigInt(value);
    if (Array.isArray(value)) return value.map(convert);
    return isObject(value) ? celValue(value) : value;
  };
  return new Map(entriesOf(object).map(([key, value]) => [key, convert(value)]));
}

function summaryOf(error: unknown): string {
  return (messageOf(error).split('\n')[0] ?? '').replaceAll('re2find', 'matches').replace(/\.$/, '');
}
