export type PodState = 'Ready' | 'Succeeded' | 'Failed';

/** The status that a kubelet would report for a pod in this state. */
export function podStatus(state: PodState, containers: readonly { name: string; image: string }[]): object {
  const now = new Date().toISOString().replace(/\.\d+Z$/, 'Z');
  const ready = state === 'Ready';
  const containerState = ready
    ? { running: { startedAt: now } }
    : { terminated: { exitCode: state === 'Failed' ? 1 : 0, startedAt: now, finishedAt: now } };
  return {
    phase: ready ? 'Running' : state,
    startTime: now,
    conditions: ['ContainersReady', 'Ready'].map((type) => ({
      type,
      status: ready ? 'True' : 'False',
      lastTransitionTime: now,
    })),
    containerStatuses: containers.map(({ name, image }) => ({ name, image, ready, state: containerState })),
  };
}
