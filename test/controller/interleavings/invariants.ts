// Judges Keelson's writes to one workload by what the API server recorded. It shares no code with Keelson's own verdicts.

/** What the test varies in a pod template. No two edits or revisions have the same `tag` or `note`. */
export interface Template {
  readonly tag: string;
  readonly note?: string;
  readonly privileged?: boolean;
}

/** One spec that the workload has had. */
export interface Spec extends Template {
  readonly by: 'heal' | 'take-back' | 'other';
  /** The tag that the Helm revision of that time declares. */
  readonly declared: string;
  /**
   * True if the workload was healthy when this spec was replaced: its rollout was complete, or all along some pod had
   * been ready and none failing.
   */
  readonly wasHealthy: boolean;
}

/** An image tagged `crash-…` always crashes, and one tagged `root-…` does unless it is privileged. */
export function crashes({ tag, privileged }: Template): boolean {
  return tag.startsWith('crash-') || (tag.startsWith('root-') && !privileged);
}

/**
 * Checks whether Keelson answers for the workload's health. It does once it has written to a healthy workload that needs
 * no risk to run, and until someone else changes the image or makes it crash.
 */
export function mustBeHealthy(history: readonly Spec[]): boolean {
  let must = false;
  for (const [i, spec] of history.entries()) {
    const before = history[i - 1];
    if (!before) continue;
    if (spec.by !== 'other') must ||= before.wasHealthy && !crashes({ tag: before.tag });
    else if (spec.tag !== before.tag || crashes(spec) !== crashes(before)) must = false;
  }
  return must;
}

/** Returns the values that were brought back more than once under one revision. The first spec is only the start. */
export function takenBackTwice(history: readonly Spec[]): string[] {
  const broughtBack = history
    .slice(1)
    .flatMap((spec, i) =>
      (['tag', 'note'] as const)
        .filter((key) => spec.by === 'take-back' && spec[key] !== undefined && spec[key] !== history[i]?.[key])
        .map((key) => `${spec[key]} under ${spec.declared}`),
    );
  return broughtBack.filter((value, i) => broughtBack.indexOf(value) < i);
}

/** Checks whether a write of Keelson's has made the workload privileged. */
export function broughtRiskBack(history: readonly Spec[]): boolean {
  return history.some((spec, i) => i > 0 && spec.by !== 'other' && spec.privileged && !history[i - 1]?.privileged);
}
