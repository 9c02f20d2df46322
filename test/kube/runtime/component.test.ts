import { expect, it } from 'vitest';
import { Components, EventBus } from '../../../src/kube/runtime/component.js';

function part(name: string, story: string[]) {
  const step = async (what: string) => {
    story.push(`${what} ${name}`);
    await new Promise(setImmediate);
    story.push(`${name} done`);
  };
  return { ready: true, start: () => step('start'), stop: () => step('stop') };
}

it('starts stages in order and stops them in reverse, with the parts of a stage side by side', async () => {
  const story: string[] = [];
  const all = new Components([part('a', story)], [part('b', story), undefined, part('c', story)]);
  await all.start();
  expect(story.splice(0)).toEqual(['start a', 'a done', 'start b', 'start c', 'b done', 'c done']);
  await all.stop();
  expect(story).toEqual(['stop b', 'stop c', 'b done', 'c done', 'stop a', 'a done']);
});

it('is ready only while every part is', () => {
  const slow = { ...part('b', []), ready: false };
  const all = new Components([part('a', [])], [slow]);
  expect(all.ready).toBe(false);
  slow.ready = true;
  expect(all.ready).toBe(true);
});

it('gives an event to the other subscribers although one throws', () => {
  const [bus, heard] = [new EventBus<string>(), [] as string[]];
  bus.subscribe((text) => JSON.parse(text));
  bus.subscribe((text) => heard.push(text));
  expect(() => bus.emit('news')).toThrow(SyntaxError);
  expect(heard).toEqual(['news']);
});
