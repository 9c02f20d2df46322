import { describe, expect, test } from 'vitest';
import { describePath } from '../../../src/common/field-path.js';
import type { JsonObject } from '../../../src/common/json.js';
import { gapsIn } from '../../../src/release/outside/crd-gaps.js';

const version = (root: JsonObject = {}, more: JsonObject = {}): JsonObject => ({
  name: 'v1',
  served: true,
  schema: { openAPIV3Schema: { type: 'object', ...root } },
  ...more,
});
const crd = (...versions: JsonObject[]): JsonObject => ({ apiVersion: 'apiextensions.k8s.io/v1', spec: { versions } });
const withSize = (size: JsonObject): JsonObject => crd(version({ properties: { size } }));
const SIZE = 'spec.versions[v1].schema.openAPIV3Schema.properties.size';

describe('a live CRD', () => {
  test.each<[string, JsonObject, JsonObject]>([
    ['another version', crd(version()), crd(version({}, { name: 'v2' }), version())],
    ['another field', withSize({}), crd(version({ properties: { size: {}, colour: {} } }))],
    ['more values in another order', withSize({ enum: ['a', 'b'] }), withSize({ enum: ['c', 'b', 'a'] })],
    ['wider bounds', withSize({ minimum: 1, maximum: 5 }), withSize({ minimum: 0, maximum: 9 })],
    ['other words', withSize({ description: 'Old.' }), withSize({ description: 'New.' })],
    ['another storage version', crd(version({}, { storage: true })), crd(version({}, { storage: false }))],
    ['none of what the server drops', withSize({ readOnly: true, nullable: false, required: [] }), withSize({})],
    ['no version that the chart does not serve', crd(version(), { name: 'v0', served: false }), crd(version())],
  ])('is in order with %s', (_, shipped, live) => {
    expect(gapsIn(shipped, live)).toEqual([]);
  });

  test.each<[string, JsonObject, JsonObject]>([
    ['spec.versions[v2]', crd(version(), version({}, { name: 'v2' })), crd(version())],
    ['spec.versions[v1].served', crd(version()), crd(version({}, { served: false }))],
    [SIZE, withSize({ type: 'integer' }), crd(version({ properties: { colour: {} } }))],
    [`${SIZE}.type`, withSize({ type: 'integer' }), withSize({ type: 'string' })],
    [`${SIZE}.enum[1]`, withSize({ enum: ['a', 'b'] }), withSize({ enum: ['a'] })],
    [`${SIZE}.maximum`, withSize({ maximum: 9 }), withSize({ maximum: 5 })],
    [
      `${SIZE}.properties.description`,
      withSize({ properties: { description: {} } }),
      withSize({ properties: { a: {} } }),
    ],
    ['spec.versions[v1].subresources', crd(version({}, { subresources: { status: {} } })), crd(version())],
  ])('lacks %s', (field, shipped, live) => {
    expect(gapsIn(shipped, live).map(({ path }) => describePath(path))).toEqual([field]);
  });
});
