import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { AUDIT_EVENTS, type AuditLine, shortenLine } from '../../../src/audit/audit-line.js';
import { Backlog, MAX_LINE_BYTES } from '../../../src/audit/notify/outbox.js';
import { parseReceivers } from '../../../src/audit/notify/receivers.js';
import { reserveSlot, SERVICES, webhookHeaders } from '../../../src/audit/notify/services.js';
import { shown } from '../../support/shown.js';
import { line } from './lines.js';

fc.configureGlobal({ seed: 1, numRuns: 100 });

const MARKUP = ['<!channel>', '<@U1>', '[a](http://x.example)', '<at>a</at>', '{{DATE(2017-02-14T06:00:00Z)}}'];
const piece = fc.oneof(fc.constantFrom(...MARKUP, '```', '\n', '\u202e', '"', '\ud83d', '😀', '語'), fc.string());
const text = fc.tuple(piece, fc.constantFrom(1, 1, 400)).map(([one, times]) => one.repeat(times));
const change = fc.record({
  path: text,
  field: text,
  type: fc.constant('changed'),
  expected: text.map(shown),
  actual: text.map(shown),
  by: text,
});
const name = fc.oneof(fc.constant('web'), text);
const anyLine: fc.Arbitrary<AuditLine> = fc.record(
  {
    time: fc.constant('2026-01-02T03:04:05.000Z'),
    event: fc.constantFrom(...AUDIT_EVENTS),
    release: fc.record({ namespace: name, name }),
    changes: fc.array(change, { maxLength: 5 }),
    object: fc.record({ apiVersion: text, kind: text, name: text }),
    cluster: text,
    user: text,
    reason: text,
    id: fc.nat().map(String),
  },
  { requiredKeys: ['time', 'event', 'release', 'changes'] },
);
const anyLines = fc.oneof(
  fc.array(anyLine, { minLength: 1, maxLength: 2 }),
  fc.array(anyLine, { minLength: 1, maxLength: 30, size: 'max' }),
);

/** Every node of a payload that holds text. */
function textsOf(body: string): { type?: string; text: string }[] {
  const found: { type?: string; text: string }[] = [];
  JSON.parse(body, (_key, value) => {
    if (typeof value?.text === 'string') found.push(value);
    return value;
  });
  return found;
}

describe.each(['slack', 'teams'] as const)('a message for %s', (type) => {
  const shown = (lines: AuditLine[], dropped = 0): string =>
    textsOf(SERVICES[type].body(lines, dropped))
      .map((node) => node.text)
      .join('\n');

  it('says who changed what, what Keelson did, and how to undo it', () => {
    const message = shown([line()]);
    expect(message).toContain('Healed Deployment shop/web of release shop/web\nUser: ana');
    expect(message).toContain('spec.replicas changed by ana with kubectl\n- 2\n+ 5');
    expect(message).toContain('keelson undo web 7 -n shop');
  });

  it('tells a drift and its heal once, but keeps drift that the heal did not cover', () => {
    const drift = line({ event: 'drift' });
    const other = line({ event: 'drift', changes: [{ path: '/a', field: 'a', type: 'added' }] });
    expect(shown([drift, line()])).toBe(shown([line()]));
    expect(shown([line(), drift])).toContain('Drift in');
    expect(shown([other, line()])).toContain('Drift in');
  });

  it('offers no undo that would fail, or take another heal or cluster', () => {
    expect(shown([line({ id: undefined })])).not.toContain('undo');
    expect(shown([line({ changes: [{ path: '', field: '', type: 'missing' }] })])).not.toContain('undo');
    expect(shown([line({ cluster: 'fleet/east' })])).toContain('keelson undo web 7 -n shop --context CONTEXT');
  });

  it('words a deletion as one, whether it was refused or healed', () => {
    const changes: AuditLine['changes'] = [{ path: '', field: '', type: 'missing', user: 'ana' }];
    const refused = shown([line({ event: 'denied', changes })]);
    expect(refused).toContain('Refused the deletion of Deployment shop/web of release shop/web\nUser: ana');
    expect(refused).not.toMatch(/missing|was deleted|a change/);
    expect(shown([line({ changes })])).toContain('the object was deleted by ana');
  });

  it('offers to pause the refused object, and the whole release only for its Namespace or a CRD', () => {
    expect(shown([line({ event: 'denied' })])).toContain('keelson pause web deployment/web --for 1h -n shop');
    const whole = shown([line({ event: 'denied', object: undefined, changes: [], reason: 'deleting Namespace shop' })]);
    expect(whole).toContain('a deletion that affects release shop/web\nUser: ana\nReason: deleting Namespace shop');
    expect(whole).toContain('keelson pause web --for 1h -n shop');
  });

  it('says when a pause ends, and when a contested heal is tried again', () => {
    expect(shown([line({ event: 'paused', until: 'T' })])).toContain('Until: T');
    expect(shown([line({ event: 'contested', until: 'T' })])).toContain('Next attempt: T');
  });

  it.each<[Partial<AuditLine>, RegExp]>([
    [{ event: 'wiped' }, /Helm wiped a manual change to.*keelson undo web 7 -n shop/s],
    [{ event: 'adopted' }, /Helm adopted a manual change to/],
    [{ event: 'undone', wiped: true }, /Put back a wiped change to/],
    [{ event: 'expiring' }, /A pause ends soon for.*keelson pause web deployment\/web --until-adopted -n shop/s],
    [{ event: 'paused', until: 'May', untilAdopted: true }, /Until a revision adopts the changes, at most until: May/],
    [{ event: 'failed', object: undefined, changes: [] }, /Stopped healing release shop\/web/],
  ])('says what becomes of a hotfix: %j', (overrides, words) => {
    expect(shown([line(overrides)])).toMatch(words);
  });

  it('puts failures first in a digest, and counts the rest', () => {
    const message = shown([...Array.from({ length: 99 }, () => line()), line({ event: 'failed' })], 3);
    expect(message).toMatch(/100 events in shop\/web\nCould not heal/);
    expect(message).toMatch(/And \d+ more. In all: 1 failed, 99 healed.\n3 earlier events could not be delivered/);
  });
});

describe("the services' limits", () => {
  it('hold for Slack, where no text from the cluster is markup', () => {
    fc.assert(
      fc.property(anyLines, fc.nat(), (lines, dropped) => {
        const body = SERVICES.slack.body(lines, dropped);
        const { text: fallback, blocks } = JSON.parse(body);
        expect(Buffer.byteLength(body)).toBeLessThan(13_000);
        expect(fallback).toMatch(/^Keelson: [\w /-]+$/);
        expect(blocks[0].text.text.length).toBeLessThanOrEqual(150);
        expect(blocks.length).toBeGreaterThan(1);
        expect(blocks.length).toBeLessThanOrEqual(50);
        for (const node of textsOf(JSON.stringify(blocks))) {
          expect(['plain_text', 'text']).toContain(node.type);
          expect(node.text).toMatch(/^[^\p{Cs}\u202e]{1,3000}$/u);
        }
      }),
    );
  });

  it('hold for Teams, where no text from the cluster is markup', () => {
    fc.assert(
      fc.property(anyLines, fc.nat(), (lines, dropped) => {
        const body = SERVICES.teams.body(lines, dropped);
        expect(Math.max(Buffer.byteLength(body), Buffer.byteLength(body, 'utf16le'))).toBeLessThan(28_000);
        expect(JSON.parse(body)).toMatchObject({
          type: 'message',
          attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content: { type: 'AdaptiveCard' } }],
        });
        for (const node of textsOf(body)) {
          expect(node.type).toBe('TextRun');
          expect(node.text).not.toMatch(/^$|\{\{DATE\(|[\p{Cs}\p{Cc}\u202e]/u);
        }
      }),
    );
  });

  it.each([
    [30, 60],
    [3600, 100],
    [7200, 150],
    [86_400, 1800],
  ])('hold for an endless storm in Teams: in %i s, at most %i messages', (seconds, most) => {
    let [now, reservedUntil, sent] = [0, 0, 0];
    for (; now <= seconds * 1000; sent++) {
      const next = reserveSlot(SERVICES.teams.rateLimit, reservedUntil, now);
      [now, reservedUntil] = [now + next.waitMs, next.reservedUntil];
    }
    expect(sent).toBeGreaterThanOrEqual(10);
    expect(sent).toBeLessThanOrEqual(most);
  });
});

describe('a webhook', () => {
  it('is signed as in the published example of Standard Webhooks', () => {
    const file =
      'receivers: [{type: webhook, url: "http://127.0.0.1", secret: whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw}]';
    const key = parseReceivers(file, 'f.yaml')[0]?.signingKey;
    expect(webhookHeaders('msg_p5jXN8AQM9LWM0D4loKWxJek', 1_614_265_330_999, '{"test": 2432232314}', key)).toEqual({
      'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
      'webhook-timestamp': '1614265330',
      'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
    });
  });

  it('gets a huge line without its long values, and with as many changes as fit', () => {
    const change = { path: '/a', field: 'a', type: 'changed' } as const;
    expect(
      shortenLine(line({ changes: [{ ...change, actual: shown('x'.repeat(1 << 20)) }] }), MAX_LINE_BYTES).line,
    ).toEqual({
      ...line({ changes: [{ ...change, actual: shown('(too long to show)') }] }),
      truncated: true,
    });
    const many = shortenLine(line({ changes: Array(10_000).fill(change) }), MAX_LINE_BYTES);
    expect(many.bytes).toBeLessThanOrEqual(64 << 10);
    expect(many.line.changes.length).toBeGreaterThan(1000);
  });
});

describe('a backlog', () => {
  it('drops its oldest lines when full, and gives the rest in order', () => {
    const backlog = new Backlog();
    const dropped = Array.from({ length: 4098 }, (_, id) => backlog.add({ line: line({ id: `${id}` }), bytes: 2048 }));
    expect(dropped.join('')).toBe(`${'0'.repeat(4096)}11`);
    const [one, two, rest] = [1, 4096, undefined].map((max) => backlog.take(max).map(({ id }) => id));
    expect([one, two, rest?.[0], rest?.length]).toEqual([['2'], ['3', '4'], '5', 4093]);
  });

  it('shortens its oldest lines before it drops any', () => {
    const backlog = new Backlog();
    const changes = line().changes.map((change) => ({ ...change, actual: shown('x'.repeat(1_000_000)) }));
    const dropped = Array.from({ length: 10 }, () => backlog.add(shortenLine(line({ changes }), 1 << 20)));
    expect(dropped.join('')).toBe('0000000000');
    expect(
      backlog
        .take()
        .map((one) => Number('truncated' in one))
        .join(''),
    ).toBe('1100000000');
  });
});
