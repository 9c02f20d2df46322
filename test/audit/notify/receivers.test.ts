import { describe, expect, it } from 'vitest';
import { parseReceivers, wants } from '../../../src/audit/notify/receivers.js';
import { line, SECRET } from './lines.js';

const ADDRESS = 'https://hidden.example/hidden';
const one = (fields: string): string => `receivers: [{type: slack, url: "${ADDRESS}"}, {${fields}}]`;
const hook = (fields: string): string => one(`type: webhook, url: "${ADDRESS}", ${fields}`);

describe('the receivers file', () => {
  it.each([
    ['', 'lists no receivers'],
    ['receivers: []', 'lists no receivers'],
    [ADDRESS, 'is not a mapping'],
    [`receiver: ["${ADDRESS}"]`, 'unknown key "receiver". Did you mean "receivers"?'],
    [`receivers: {url: "${ADDRESS}"}`, 'is not a list'],
    [`receivers: ["${ADDRESS}"]`, 'receiver 1 is not a mapping'],
    [one(`url: "${ADDRESS}"`), 'receiver 2 has no type'],
    [one('type: Slack'), 'receiver 2 has an unknown type "Slack". Did you mean "slack"?'],
    [one(`type: "${ADDRESS}"`), 'receiver 2 has an unknown type. Use'],
    [one(`type: slack, url:${ADDRESS}`), 'receiver 2 has an unknown key. Use'],
    [one('type: slack'), 'receiver 2 has no valid url'],
    [one('type: slack, url: hidden.example/hidden'), 'receiver 2 has no valid url'],
    [one('type: slack, url: "ftp://hidden.example"'), 'receiver 2 has no valid url'],
    [one('type: slack, url: "https://hidden.example/a b"'), 'receiver 2 has no valid url'],
    [one(`type: teams, url: "${ADDRESS}", secret: hidden`), 'teams checks no signature'],
    [hook('secret: whsec_hidden'), 'receiver 2 has a secret that is not'],
    [hook('secret: '), 'receiver 2 has a secret that is not'],
    [hook('secret: *hidden'), 'f.yaml:1: unidentified alias.'],
    [hook('secret: !hidden!x y'), 'f.yaml:1: undeclared tag handle.'],
    [hook('secret: "hidden'), 'f.yaml:'],
    [hook(`url: "${ADDRESS}"`), 'duplicated mapping key'],
    [hook('events: [heald]'), 'unknown event "heald". Did you mean "healed"?'],
    [hook('events: []'), 'lists no events'],
    [hook('releases: [shop]'), 'not NAMESPACE/NAME'],
    [hook(`releases: ["${ADDRESS}"]`), 'not NAMESPACE/NAME'],
  ])('refuses %j without quoting an address or secret', (text, expected) => {
    const parse = (): unknown => parseReceivers(text, 'f.yaml');
    expect(parse).toThrow(expected);
    expect(parse).not.toThrow(/hidden/);
  });

  it('routes by release and event, and gives all by default', () => {
    const receivers = parseReceivers(hook(`secret: ${SECRET}, releases: ["shop/*"], events: healed`), 'f.yaml');
    const lines = [line(), line({ event: 'drift' }), line({ release: { namespace: 'bank', name: 'shop' } })];
    expect(receivers.map((receiver) => lines.map((each) => wants(receiver, each)))).toEqual([
      [true, true, true],
      [true, false, false],
    ]);
  });
});

it.each([
  ['slack', { atStart: true }, false],
  ['slack', { atStart: true, missed: true }, true],
  ['webhook', { atStart: true }, true],
] as const)('%s is told of a line with %j: %s', (type, marks, isTold) => {
  const receivers = parseReceivers(`receivers: [{type: ${type}, url: "https://a.test/"}]`, 'file');
  const line = { time: '', event: 'drift', release: { namespace: 'a', name: 'b' }, changes: [], ...marks } as const;
  expect(receivers.map((receiver) => wants(receiver, line))).toEqual([isTold]);
});
