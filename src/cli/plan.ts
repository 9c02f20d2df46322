import { type Command, Option } from 'commander';
import {
  InputError,
  renderJson,
  renderPlanHtml,
  renderPlanMarkdown,
  renderPlanText,
  type UpgradePlan,
  type UpgradePlans,
} from '../index.js';
import { UPGRADE_FLAGS } from '../plan/index.js';
import { type DeclarationFlags, declarationsOf, withDeclarationFlags } from './declarations.js';
import { helmUnderHelm, placeOfUpgrade, RENAMED_FLAGS } from './helm-plugin.js';
import { ClusterCommand, type ScopeFlags, usingCluster, withPolicies } from './options.js';
import { EXIT, type OutputFlags, printWarnings } from './output.js';
import { interruptSignal, print, usesColor, withProgress } from './terminal.js';

interface PlanFlags extends ScopeFlags, OutputFlags, DeclarationFlags {
  readonly helm?: string;
  readonly exitCode?: boolean;
  readonly failOn?: 'danger';
  readonly rollback?: string | true;
  readonly readOnly?: boolean;
}

const RENDERERS = { text: renderPlanText, json: renderJson, markdown: renderPlanMarkdown, html: renderPlanHtml };

/** Defines `keelson plan`. */
export function planCommand(): Command {
  const command = withDeclarationFlags(new ClusterCommand('plan'))
    .description('show what a helm upgrade will do to the cluster and its manual changes')
    .argument('[release]', 'with a declaration, the default is all that it declares')
    .argument('[chart]', 'as helm takes it (default: the chart that the release stores)')
    .option('--helm <program>', 'the helm that will run the upgrade (default: helm on PATH)')
    .option('--exit-code', 'exit with 1 if the upgrade changes anything')
    .addOption(
      new Option(
        '--fail-on <what>',
        'also exit with 1 on lost data, a fall in replicas by more than half, or weaker security',
      ).choices(['danger']),
    )
    .option('--rollback [revision]', 'plan a helm rollback (default: to the revision before the last)')
    .option('--read-only', 'send no dry run, and so need only the right to read')
    .addHelpText(
      'after',
      '\nExit codes: 0 the upgrade will succeed and wipe no manual change, 1 it will fail or wipe one, 2 could not tell.\nWith --read-only, 0 says only that no failure and no wipe was found.',
    )
    .accessFlags()
    .policyFlag()
    .outputFlags('also list the fields of deleted objects');
  const helmFlags: string[] = [];
  command.optionsGroup('Flags of helm upgrade:');
  for (const { name, short, value, help } of UPGRADE_FLAGS) {
    command
      .addOption(new Option(`${short ? `-${short}, ` : ''}--${name}${value ? ` <${value}>` : ''}`, help))
      .on(`option:${name}`, (given?: string) => helmFlags.push(value ? `--${name}=${given}` : `--${name}`));
  }
  return command.action((release, chart, flags) => plan(release, chart, helmFlags, flags));
}

/** Lets a line be copied from `helm upgrade`, which also takes `--wait=legacy`, `--install=false` and `-f=FILE`. */
export function withHelmSpelling(argv: readonly string[]): string[] {
  return argv.flatMap((word) => {
    const [, spelled = '', value] = /^(-[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const renamed = RENAMED_FLAGS.find(({ helmFlag }) => helmFlag === spelled);
    if (renamed) return word.replace(spelled, renamed.flag);
    const flag = UPGRADE_FLAGS.find(({ name, short }) => spelled === `--${name}` || (short && spelled === `-${short}`));
    if (!flag || value === undefined) return word;
    if (flag.value) return `--${flag.name}=${value}`;
    if (/^(0|f|false)$/i.test(value)) return [];
    return flag.name === 'wait' || /^(1|t|true)$/i.test(value) ? spelled : word;
  });
}

async function plan(
  release: string | undefined,
  chart: string | undefined,
  helmFlags: string[],
  flags: PlanFlags,
): Promise<void> {
  const declarations = declarationsOf(flags);
  if (declarations && (chart !== undefined || helmFlags.length > 0))
    throw new InputError('The declaration gives the chart, the values and the flags of helm. Leave those out here.');
  if (declarations && flags.rollback !== undefined)
    throw new InputError('A rollback takes no declaration. Leave it out.');
  if (!declarations && release === undefined)
    throw new InputError(
      flags.rollback ? 'Name the release before --rollback.' : 'Name a release, or give --helmfile or --terraform.',
    );
  const rollback =
    flags.rollback === undefined ? undefined : flags.rollback === true ? 0 : Number(flags.rollback || Number.NaN);
  const { policies } = await withPolicies(flags);
  const helm = flags.helm ?? helmUnderHelm(process.env);
  const signal = interruptSignal();
  try {
    const place = placeOfUpgrade(flags, process.env);
    const shared = { helm, policies, readOnly: flags.readOnly, signal };
    const result = await usingCluster({ ...flags, ...place, signal }, (keelson) =>
      withProgress<UpgradePlan | UpgradePlans>((_, onProgress) =>
        declarations
          ? keelson.planDeclared({
              ...shared,
              declarations,
              releases: [release ?? []].flat(),
              namespace: flags.namespace,
              onProgress,
            })
          : keelson.plan({
              ...shared,
              release: release ?? '',
              chart,
              rollback,
              flags: helmFlags,
              namespace: place.namespace,
              onProgress,
            }),
      ),
    );
    if ('plans' in result) printWarnings(result.warnings);
    print(RENDERERS[flags.output](result, { verbose: flags.verbose, color: usesColor() }));
    process.exitCode = exitCodeOf(result, flags);
  } catch (error) {
    if (!signal.aborted) throw error;
    // helm has ended and its files are gone. A pipe that values were to come through may still be open.
    process.exit(signal.reason);
  }
}

function exitCodeOf(plan: UpgradePlan | UpgradePlans, flags: PlanFlags): number {
  if ('plans' in plan)
    return Math.max(plan.errors.length > 0 ? EXIT.error : EXIT.ok, ...plan.plans.map((one) => exitCodeOf(one, flags)));
  const { outcome, summary, unchecked } = plan;
  if (outcome === 'fails' || summary.wiped + summary.conflict > 0 || (flags.failOn && summary.dangers > 0))
    return EXIT.drift;
  if (unchecked.length > 0) return EXIT.error;
  return flags.exitCode && summary.create + summary.update + summary.delete + summary.hooks > 0 ? EXIT.drift : EXIT.ok;
}
