import { createContext, Script } from 'node:vm';
import { type ASTNode, Environment, type ParseResult } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { codeOf, KeelsonError, messageOf } from '../../common/errors.js';
import { entriesOf, isObject, type Json, type JsonObject } from '../../common/json.js';

const MAX_STRING = 1 << 20;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const MAX_LENGTH = 4096;
const TIME_LIMIT_MS = 500;
/** A busy machine can make one run late. After this many, the expression is at fault, and is not run again. */
const MAX_TIMEOUTS = 2;
/** Each of these can multiply the size of a value, so a chain of them could use up the memory within the time limit. */
const GROWING = ['map', 'bind', 'join'];
const MAX_GROWING = 2;

/** Evaluates an expression. It throws a `KeelsonError` if the result is neither true nor false. */
export type Predicate = (variables: JsonObject) => boolean;

/** Compiles the `readyExpr` of a dependency, and throws if it could never be evaluated. */
export function readyExpression(expression: string): Predicate {
  const scope = celEnvironment(false).registerVariable('dep', 'map').registerVariable('self', 'map');
  return predicateOf(expression, scope, 'dep and self');
}

/** Compiles an expression whose variables are the top-level fields of an object. */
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
        if (codeOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT')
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

// CEL reads `sets.contains(a, b)` as a method call, so each namespace is a constant of a type of its own.
class Sets {}
class Base64 {}

/** Makes a CEL environment with the string, set and encoding functions that Flux switches on. */
function celEnvironment(unlistedVariablesAreDyn: boolean): Environment {
  const library = new Environment({
    unlistedVariablesAreDyn,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxAstNodes: 1000 },
  });
  library.registerType('Sets', Sets).registerConstant('sets', 'Sets', new Sets());
  library.registerType('Base64', Base64).registerConstant('base64', 'Base64', new Base64());
  const isIn = membership();
  const contains = (all: unknown[], some: unknown[]): boolean => some.every((item) => isIn(item, all));
  const functions = {
    // This replaces the library's `matches`, which backtracks. Its name has the same length, so positions stay valid.
    'string.re2find(string): bool': (text: string, pattern: string) => RE2JS.compile(pattern).matcher(text).find(),
    'string.charAt(int): string': charAt,
    'string.reverse(): string': (text: string) => [...text].reverse().join(''),
    'string.replace(string, string): string': replace,
    'string.replace(string, string, int): string': replace,
    'Sets.contains(list, list): bool': (_: Sets, a: unknown[], b: unknown[]) => contains(a, b),
    'Sets.equivalent(list, list): bool': (_: Sets, a: unknown[], b: unknown[]) => contains(a, b) && contains(b, a),
    'Sets.intersects(list, list): bool': (_: Sets, a: unknown[], b: unknown[]) => a.some((item) => isIn(item, b)),
    'Base64.encode(bytes): string': (_: Base64, bytes: Uint8Array) => Buffer.from(bytes).toString('base64'),
    'Base64.decode(string): bytes': (_: Base64, text: string) => {
      if (!BASE64.test(text)) throw new Error('base64.decode was given text that is not base64');
      return new Uint8Array(Buffer.from(text, 'base64'));
    },
  };
  for (const [signature, handler] of Object.entries(functions)) library.registerFunction(signature, handler);
  return library;
}

/** Returns a test for whether a list has an item, by CEL's own equality, under which 1 equals 1.0. */
function membership(): (item: unknown, list: unknown[]) => boolean {
  const program = new Environment({ unlistedVariablesAreDyn: true }).parse('items.exists(one, one == item)');
  return (item, list) => program({ item, items: list }) === true;
}

function charAt(text: string, index: bigint): string {
  const characters = [...text];
  if (index < 0 || index > characters.length) throw new Error(`the index ${index} is out of range`);
  return characters[Number(index)] ?? '';
}

function replace(text: string, old: string, replacement: string, most = -1n): string {
  const parts = old === '' ? ['', ...text, ''] : text.split(old);
  const count = most < 0 ? parts.length - 1 : Math.min(Number(most), parts.length - 1);
  if (count * replacement.length + text.length > MAX_STRING) throw new Error('replace makes too long a string');
  return [parts.slice(0, count + 1).join(replacement), ...parts.slice(count + 1)].join(old);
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
