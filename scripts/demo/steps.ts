export interface Step {
  title: string;
  /** A shell command, run from the project's root exactly as it is shown. */
  command: string;
  /** Default: 0. */
  exitCode?: number;
  /** For a command that keeps running: a URL that answers 200 once it is ready. */
  readyAt?: string;
}

/** The stand-in kubelet reports a pod with this image as crashing. */
export const BAD_IMAGE = 'nginx:1.28-broken';

const IMAGE = `-o jsonpath='{.spec.template.spec.containers[0].image}{"\\n"}'`;

/** `listen` and `webhook` are free loopback addresses for the controller. */
export const stepsFor = (listen: string, webhook: string): readonly Step[] => [
  {
    title: 'Install the example chart',
    command: 'helm install shop examples/charts/shop -n shop --create-namespace',
  },
  {
    title: 'Someone caps the autoscaler',
    command: `kubectl patch hpa shop -n shop -p '{"spec":{"maxReplicas":2}}'`,
  },
  {
    title: 'Someone turns on debug logging',
    command: `KUBE_EDITOR="sed -i.bak 's/LOG_LEVEL: info/LOG_LEVEL: debug/'" kubectl edit configmap shop-env -n shop`,
  },
  {
    title: 'Someone changes one line of a configuration file',
    command: `KUBE_EDITOR="sed -i.bak 's/sandbox: false/sandbox: true/'" kubectl edit configmap shop-config -n shop`,
  },
  {
    title: "Someone adds a memory request above the chart's limit, so applying the chart again would be invalid",
    command: 'kubectl set resources deployment shop -n shop --requests=memory=500Mi --limits=memory=1000Mi',
  },
  {
    title: 'Someone edits a custom resource',
    command: `kubectl patch backupplan shop -n shop --type=merge -p '{"spec":{"keep":1,"paused":true}}'`,
  },
  { title: 'Find the drift', command: 'keelson diff shop -n shop', exitCode: 1 },
  {
    title: 'The debug logging is wanted, so undo all but that',
    command: 'keelson heal shop -n shop --except configmap/shop-env --yes',
  },
  {
    title: 'The next upgrade would not go well with it',
    command: 'keelson plan shop examples/charts/shop -n shop',
    exitCode: 1,
  },
  { title: 'Find the values that say the same', command: 'keelson keep shop -n shop --as values' },
  {
    title: 'With those, the upgrade adopts it',
    command: 'keelson keep shop -n shop --as values | keelson plan shop examples/charts/shop -n shop -f -',
  },
  {
    title: 'So upgrade',
    command: 'keelson keep shop -n shop --as values | helm upgrade shop examples/charts/shop -n shop --no-hooks -f -',
  },
  { title: 'Check again', command: 'keelson diff shop -n shop' },
  {
    title: 'Now keep watch',
    command: `keelson watch -A --mode heal --admission warn --admission-listen ${webhook} --ui --listen ${listen} --log-format text`,
    readyAt: `http://${listen}/readyz`,
  },
  {
    title: 'Someone caps the autoscaler again, and is warned',
    command: `kubectl patch hpa shop -n shop -p '{"spec":{"maxReplicas":2}}'`,
  },
  { title: 'It is back already', command: "kubectl wait hpa shop -n shop --for=jsonpath='{.spec.maxReplicas}'=6" },
  { title: 'The record names the person', command: 'keelson history shop -n shop --since 1h' },
  {
    title: 'An upgrade ships an image that crashes',
    command: `helm upgrade shop examples/charts/shop -n shop --no-hooks --reuse-values --set image=${BAD_IMAGE}`,
  },
  { title: 'Its first pod fails', command: 'sleep 3; kubectl get pods -n shop' },
  {
    title: 'The person on call rolls it back. The release was failing, so that is a rescue',
    command: 'kubectl rollout undo deployment shop -n shop',
  },
  { title: 'Keelson holds it, and the shop recovers', command: 'kubectl rollout status deployment shop -n shop' },
  {
    title: 'Someone heals it all the same. The new pod crashes, so the heal is taken back',
    command: 'keelson heal shop -n shop --yes --wait',
    exitCode: 1,
  },
  {
    title: 'The image that works is still there',
    command: `kubectl rollout status deployment shop -n shop && kubectl get deployment shop -n shop ${IMAGE}`,
  },
  {
    title: 'An upgrade adopts the rescue',
    command:
      'keelson keep shop -n shop --as values | helm upgrade shop examples/charts/shop -n shop --no-hooks --reuse-values -f -',
  },
  {
    title: 'Someone attaches a privileged debug container to a pod',
    command: 'kubectl debug -n shop "$(kubectl get pods -n shop -o name | head -1)" --image=busybox --profile=sysadmin',
  },
  {
    title: 'Every object is as released, but that pod is not',
    command: 'keelson diff shop -n shop --fail-on pods',
    exitCode: 1,
  },
  {
    title: 'Those upgrades never reached Git, so the release is not what the helmfile declares',
    command: 'keelson diff --helmfile examples/helmfile/helmfile.yaml',
    exitCode: 1,
  },
  {
    title: 'This is what the next "helmfile sync" would do. For Terraform, both commands take --terraform plan.json',
    command: 'keelson plan --helmfile examples/helmfile/helmfile.yaml',
  },
];

/** With `--stay`, these follow, so that the page has something to show. */
export const STAY_STEPS: readonly Step[] = [
  {
    title: 'Install a second release',
    command: 'helm install shop examples/charts/shop -n staging --create-namespace',
  },
  {
    title: 'Someone turns on debug logging there',
    command: `kubectl patch configmap shop-env -n staging -p '{"data":{"LOG_LEVEL":"debug"}}'`,
  },
  {
    title: 'Make room for a hotfix',
    command: 'keelson pause shop -n shop --for 2h --reason "payment provider outage"',
  },
  {
    title: 'The hotfix stays',
    command: `KUBE_EDITOR="sed -i.bak 's/provider: invoice/provider: card/'" kubectl edit configmap shop-config -n shop`,
  },
  {
    title: 'So does this one',
    command: 'kubectl set resources deployment shop -n shop --requests=memory=500Mi --limits=memory=1000Mi',
  },
];
