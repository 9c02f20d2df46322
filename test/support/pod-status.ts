export type PodState = 'Ready' | 'Succeeded' | 'Failed';

/** The status that a kubelet would report for a pod in this state, or for one whose containers wait for a reason. */
export function podStatus(
  state: PodState | { waiting: string },
  containers: readonly { name: string; image: string }[],
): object {
  const now = new Date().toISOString().replace(/\.\d+Z$/, 'Z');
  const ready = state === 'Ready';
  const condition = (type: string, holds: boolean) => ({
    type,
    status: holds ? 'True' : 'False',
    lastTransitionTime: now,
  });
  const { phase, containerState } = phaseAndState(state, now);
  return {
    phase,
    startTime: now,
    conditions: [condition('PodScheduled', true), condition('ContainersReady', ready), condition('Ready', ready)],
    containerStatuses: containers.map(({ name, image }) => ({ name, image, ready, state: containerState })),
  };
}

function phaseAndState(state: PodState | { waiting: string }, now: string): { phase: string; containerState: object } {
  if (state === 'Ready') return { phase: 'Running', containerState: { running: { startedAt: now } } };
  if (typeof state === 'string') {
    const terminated = { exitCode: state === 'Failed' ? 1 : 0, startedAt: now, finishedAt: now };
    return { phase: state, containerState: { terminated } };
  }
  const reason = state.waiting;
  return { phase: reason === 'ImagePullBackOff' ? 'Pending' : 'Running', containerState: { waiting: { reason } } };
}
