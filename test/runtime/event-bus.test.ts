import { expect, it } from 'vitest';
import { EventBus } from '../../src/runtime/event-bus.js';

it('gives an event to the other subscribers although one throws', () => {
  const [bus, heard] = [new EventBus<string>(), [] as string[]];
  bus.subscribe((text) => JSON.parse(text));
  bus.subscribe((text) => heard.push(text));
  expect(() => bus.emit('news')).toThrow(SyntaxError);
  expect(heard).toEqual(['news']);
});
