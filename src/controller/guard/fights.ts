export interface FightRules {
  /** This many corrections of one field within `windowMs` make its next drift a fight. */
  readonly limit: number;
  readonly windowMs: number;
  /** The first pause. Each one after it is twice as long. */
  readonly pauseMs: number;
}

export function fightRules({ limit = 3, windowMs = 300_000, pauseMs = 60_000 }: Partial<FightRules> = {}): FightRules {
  return { limit, windowMs, pauseMs };
}

const MAX_PAUSE_MS = 3_600_000;

interface Tally {
  readonly corrections: readonly number[];
  readonly rounds: number;
  readonly pausedUntil: number;
}

const NO_TALLIES: ReadonlyMap<string, Tally> = new Map();

/** Decides, for the fields of one object, when to stop correcting and when to try again. It never changes. */
export class Fights {
  constructor(
    private readonly rules: FightRules,
    private readonly tallies: ReadonlyMap<string, Tally> = NO_TALLIES,
  ) {}

  /** For a field that has drifted: the time until which it is left alone, or undefined to correct it. */
  contestedUntil(field: string, now: number): number | undefined {
    const { pausedUntil = 0 } = this.drifted(field, now).tallies.get(field) ?? {};
    return now < pausedUntil ? pausedUntil : undefined;
  }

  /** Begins a pause, if the field has been corrected too often. */
  drifted(field: string, now: number): Fights {
    const tally = this.tallies.get(field);
    if (!tally || now < tally.pausedUntil) return this;
    const { limit, windowMs, pauseMs } = this.rules;
    const recent = tally.corrections.filter((at) => now - at < windowMs).length;
    // After a pause it gets one correction: if that does not hold either, the fight is still on.
    if (recent < (tally.rounds > 0 ? 1 : limit)) return this;
    const pausedUntil = now + Math.max(pauseMs, Math.min(MAX_PAUSE_MS, pauseMs * 2 ** tally.rounds));
    return new Fights(
      this.rules,
      new Map(this.tallies).set(field, { corrections: [], rounds: tally.rounds + 1, pausedUntil }),
    );
  }

  corrected(field: string, now: number): Fights {
    const { limit, windowMs } = this.rules;
    const recent = new Map(
      [...this.tallies].filter(([, one]) => now - Math.max(one.pausedUntil, ...one.corrections) < windowMs),
    );
    const { corrections = [], rounds = 0, pausedUntil = 0 } = recent.get(field) ?? {};
    return new Fights(
      this.rules,
      recent.set(field, { corrections: [...corrections, now].slice(-limit), rounds, pausedUntil }),
    );
  }
}
