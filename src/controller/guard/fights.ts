export interface FightRules {
  /** This many corrections of one field within `windowMs` make its next drift a fight. */
  readonly limit: number;
  readonly windowMs: number;
  /** The first pause. Each one after it is twice as long. */
  readonly pauseMs: number;
}

export const DEFAULT_FIGHT_RULES: FightRules = { limit: 3, windowMs: 300_000, pauseMs: 60_000 };
const MAX_PAUSE_MS = 3_600_000;

interface Tally {
  corrections: number[];
  rounds: number;
  pausedUntil: number;
}

/** Decides, for the fields of one object, when to stop correcting and when to try again. */
export class Fights {
  readonly #tallies = new Map<string, Tally>();

  constructor(private readonly rules: FightRules) {}

  /** For a field that has drifted: the time until which it is left alone, or undefined to correct it. */
  contestedUntil(field: string, now: number): number | undefined {
    const tally = this.#tallies.get(field);
    if (!tally) return undefined;
    if (now < tally.pausedUntil) return tally.pausedUntil;
    const { limit, windowMs, pauseMs } = this.rules;
    const recent = tally.corrections.filter((at) => now - at < windowMs).length;
    // After a pause it gets one correction: if that does not hold either, the fight is still on.
    if (recent < (tally.rounds > 0 ? 1 : limit)) return undefined;
    tally.pausedUntil = now + Math.max(pauseMs, Math.min(MAX_PAUSE_MS, pauseMs * 2 ** tally.rounds));
    tally.rounds += 1;
    tally.corrections = [];
    return tally.pausedUntil;
  }

  corrected(field: string, now: number): void {
    for (const [other, { corrections, pausedUntil }] of this.#tallies) {
      if (now - Math.max(pausedUntil, ...corrections) >= this.rules.windowMs) this.#tallies.delete(other);
    }
    const tally = this.#tallies.get(field) ?? { corrections: [], rounds: 0, pausedUntil: 0 };
    tally.corrections = [...tally.corrections, now].slice(-this.rules.limit);
    this.#tallies.set(field, tally);
  }
}
