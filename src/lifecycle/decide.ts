import type { Desired } from './desired.js';
import type { Progress } from './managed-api.js';
import type { ReleaseState } from './release-state.js';
import type { Remedies } from './remedies.js';

type ReleaseAction = 'install' | 'upgrade';

export type Decision =
  | { readonly action: ReleaseAction | 'test' | 'rollback' | 'uninstall' | 'unlock' }
  | { readonly action: 'rest'; readonly because: 'ready' | 'locked' | 'exhausted' | 'forbidden' }
  | { readonly action: 'rest'; readonly because: 'retry-later'; readonly until: number };

export interface Situation {
  readonly state: ReleaseState;
  readonly desired: Pick<Desired, 'install' | 'upgrade' | 'may' | 'force'>;
  readonly progress: Progress;
  readonly remedies: Remedies;
  readonly now: number;
}

const rest = (because: 'ready' | 'locked' | 'exhausted' | 'forbidden'): Decision => ({ action: 'rest', because });

export function decide(situation: Situation): Decision {
  const { state, desired } = situation;
  if (state.name === 'locked') return rest('locked');
  if (state.name === 'interrupted') return finish(situation, state.during);
  if (state.name === 'other-chart') return mayReinstall(situation) ? { action: 'uninstall' } : rest('forbidden');
  // Whatever is already there is upgraded, even if it has never worked, since a failed install may be uninstalled.
  const action = state.name === 'absent' ? 'install' : 'upgrade';
  if (desired.force) return release(situation, action);
  switch (state.name) {
    case 'in-sync':
      return rest('ready');
    case 'untested':
      return { action: 'test' };
    case 'failed':
      return afterFailure(situation, state.at);
    default: {
      const { onFailure } = desired[action];
      const persists = onFailure.kind === 'remediate' && onFailure.untilStored;
      return isExhausted(situation, action) && !persists ? rest('exhausted') : release(situation, action);
    }
  }
}

function finish(situation: Situation, interrupted: 'release' | 'uninstall'): Decision {
  const { may } = situation.desired;
  if (interrupted === 'uninstall') return mayReinstall(situation) ? { action: 'uninstall' } : rest('forbidden');
  return may.upgrade ? { action: 'unlock' } : rest('forbidden');
}

function mayReinstall({ desired: { may } }: Situation): boolean {
  return may.upgrade && may.install;
}

function release({ state, desired: { may } }: Situation, action: ReleaseAction): Decision {
  return (state.name === 'absent' ? may.install : may.upgrade) ? { action } : rest('forbidden');
}

/** Each action has its own count, so a release that was uninstalled after its last upgrade is still installed. */
function isExhausted({ desired, progress }: Situation, action: ReleaseAction): boolean {
  const { onFailure } = desired[action];
  return onFailure.kind === 'remediate' && onFailure.retries >= 0 && progress[`${action}Failures`] > onFailure.retries;
}

function afterFailure(situation: Situation, failedAt: number): Decision {
  const { desired, progress, remedies, now } = situation;
  const failed = progress.lastAction ?? 'upgrade';
  const { onFailure } = desired[failed];
  if (onFailure.kind === 'retry') {
    const until = failedAt + onFailure.intervalMs;
    return now < until ? { action: 'rest', because: 'retry-later', until } : release(situation, failed);
  }
  const exhausted = isExhausted(situation, failed);
  const possible =
    onFailure.by === 'uninstall'
      ? remedies.mayUninstall && mayReinstall(situation)
      : remedies.rollBackTo !== undefined && desired.may.upgrade;
  if (possible && (!exhausted || onFailure.last)) return { action: onFailure.by };
  return exhausted ? rest('exhausted') : release(situation, 'upgrade');
}
