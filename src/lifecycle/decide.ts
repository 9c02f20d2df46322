import type { Desired } from './desired.js';
import type { Progress } from './managed-api.js';
import type { ReleaseState } from './release-state.js';

export type Decision =
  /** `install` also covers retrying a release that has never worked. */
  | { readonly action: 'install' | 'upgrade' | 'test' | 'rollback' | 'uninstall' | 'unlock' }
  | { readonly action: 'rest'; readonly because: 'ready' | 'locked' | 'exhausted' | 'forbidden' }
  | { readonly action: 'rest'; readonly because: 'retry-later'; readonly until: number };

export interface Situation {
  readonly state: ReleaseState;
  readonly desired: Pick<Desired, 'install' | 'upgrade' | 'may' | 'force'>;
  readonly progress: Progress;
  /** Whether the highest revision works, and whether there is an earlier one that did. */
  readonly deployed: boolean;
  readonly canRollBack: boolean;
  readonly now: number;
}

const rest = (because: 'ready' | 'locked' | 'exhausted' | 'forbidden'): Decision => ({ action: 'rest', because });

export function decide(situation: Situation): Decision {
  const { state, desired } = situation;
  if (state.name === 'locked') return rest('locked');
  if (state.name === 'interrupted') return { action: state.during === 'uninstall' ? 'uninstall' : 'unlock' };
  if (state.name === 'other-chart')
    return desired.may.upgrade && desired.may.install ? { action: 'uninstall' } : rest('forbidden');
  if (desired.force) return release(situation);
  switch (state.name) {
    case 'in-sync':
      return rest('ready');
    case 'untested':
      return { action: 'test' };
    case 'failed':
      return afterFailure(situation, state.at);
    default: {
      const { onFailure } = desired[situation.progress.lastAction ?? 'upgrade'];
      const persists = onFailure.kind === 'remediate' && onFailure.untilStored;
      return isExhausted(situation) && !persists ? rest('exhausted') : release(situation);
    }
  }
}

function release({ state, desired: { may }, deployed, canRollBack, progress }: Situation): Decision {
  const exists = state.name !== 'absent';
  if (!(exists ? may.upgrade : may.install)) return rest('forbidden');
  const hasWorked = canRollBack || (deployed && !(state.name === 'failed' && progress.lastAction === 'install'));
  return { action: exists && hasWorked ? 'upgrade' : 'install' };
}

function isExhausted({ desired, progress }: Situation): boolean {
  const over = (action: 'install' | 'upgrade'): boolean => {
    const { onFailure } = desired[action];
    return (
      onFailure.kind === 'remediate' && onFailure.retries >= 0 && progress[`${action}Failures`] > onFailure.retries
    );
  };
  return over('install') || over('upgrade');
}

function afterFailure(situation: Situation, failedAt: number): Decision {
  const { desired, progress, canRollBack, now } = situation;
  const { onFailure } = desired[progress.lastAction ?? 'upgrade'];
  if (onFailure.kind === 'retry') {
    const until = failedAt + onFailure.intervalMs;
    return now < until ? { action: 'rest', because: 'retry-later', until } : release(situation);
  }
  const exhausted = isExhausted(situation);
  const possible = desired.may.upgrade && (onFailure.by === 'uninstall' || canRollBack);
  if (possible && (!exhausted || onFailure.last)) return { action: onFailure.by };
  return exhausted ? rest('exhausted') : release(situation);
}
