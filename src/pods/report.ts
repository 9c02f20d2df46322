// Turns the findings about pods into what reports and Kubernetes Events show.

import { describeRef, type ObjectRef } from '../common/object.js';
import type { Risk } from '../drift/risk/risk.js';
import type { Section } from '../report/build.js';
import type { GuardedReleaseId, Notice } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import type { PodReport } from '../report/report.js';
import { hasRisk, podRef, riskyFirst } from '../report/summary.js';
import type { Evictions, PodFinding, Pods } from './find.js';

/** Names a workload as kubectl takes it, such as `Deployment/web`. */
export function workloadName({ kind, name }: ObjectRef): string {
  return `${kind}/${name}`;
}

/** Reports the pods of a release, the risky ones first, each with what `--restart` did or would do to it. */
export function podSection({ pods, uncheckedPods }: Pods, redactor: Redactor, evictions?: Evictions): Section {
  const masked = (risk: Risk): Risk => ({ ...risk, reason: redactor.text(risk.reason) });
  const shown = ({ pod, workload, finding, reason, by, at, risk }: PodFinding): PodReport => ({
    ...placeOf({ pod, workload }),
    workload: workloadName(workload.ref),
    finding,
    reason: redactor.name(reason),
    by,
    at,
    risk: risk && masked(risk),
    heal: redactor.healing(evictions?.get(pod.uid)),
  });
  const unchecked = uncheckedPods && redactor.message(uncheckedPods);
  return {
    pods: riskyFirst(
      pods.filter(({ exemption }) => !exemption),
      hasRisk,
    ).map(shown),
    exemptRisks: pods.flatMap(({ exemption, risk, by, ...one }) => {
      if (!exemption || !risk) return [];
      const why = { cause: exemption.cause, reason: redactor.remark(exemption) };
      return { ...podRef(placeOf(one)), field: '', by, risk: masked(risk), ...why };
    }),
    unchecked: { pods: unchecked, risks: unchecked },
  };
}

/** Makes the Kubernetes Event that announces a new finding. Nothing has masked its reason, so that is left out. */
export function podNotice(subject: GuardedReleaseId, found: PodFinding): Notice {
  const { pod, finding, risk } = found;
  const ref = podRef(placeOf(found));
  return {
    object: subject.remote?.owner ?? { ...ref, uid: pod.uid },
    type: 'Warning',
    reason: 'PodDiffers',
    message: `${describeRef(ref)} of the release ${subject.name} is ${finding}.${risk ? ' It weakens security.' : ''} See why with "keelson diff".`,
  };
}

function placeOf({ pod, workload }: Pick<PodFinding, 'pod' | 'workload'>): Pick<PodReport, 'name' | 'namespace'> {
  return { name: pod.name, namespace: workload.ref.namespace ?? '' };
}
