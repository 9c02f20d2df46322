import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { PROGRAMS } from '../../scripts/tools/programs.js';
import type { TestCluster } from './cluster.js';
import { runOrThrow } from './run.js';

const PROVIDER = 'terraform-provider-helm';

/** Writes a helmfile, which helmfile takes only in YAML's block style. */
export function writeHelmfile(folder: string, content: object): string {
  const file = path.join(folder, 'helmfile.yaml');
  writeFileSync(file, stringify(content, { version: '1.1' }));
  return file;
}

/** Runs the real helmfile on the file `helmfile.yaml` of a folder, or on its template. */
export function helmfile(cluster: TestCluster, folder: string, ...args: string[]): Promise<string> {
  return runOrThrow(['helmfile', ...args], {
    cwd: folder,
    env: { ...cluster.env, HELMFILE_UPGRADE_NOTICE_DISABLED: '1' },
  });
}

/** A working folder of the real OpenTofu, with the real Helm provider. */
export class Tofu {
  private constructor(
    private readonly cluster: TestCluster,
    readonly folder: string,
  ) {}

  static async init(cluster: TestCluster): Promise<Tofu> {
    const { version } = PROGRAMS.find(({ name }) => name === PROVIDER) ?? {};
    const plugins = cluster.folder();
    const arch = process.arch === 'x64' ? 'amd64' : process.arch;
    const place = path.join(plugins, `registry.terraform.io/hashicorp/helm/${version}/linux_${arch}`);
    mkdirSync(place, { recursive: true });
    symlinkSync(path.join(cluster.connection.toolsFolder, PROVIDER), path.join(place, `${PROVIDER}_v${version}`));
    const required = { helm: { source: 'registry.terraform.io/hashicorp/helm' } };
    const provider = { helm: { kubernetes: { config_path: cluster.kubeconfig } } };
    const main = JSON.stringify({ terraform: { required_providers: required }, provider });
    const tofu = new Tofu(cluster, cluster.folder({ 'provider.tf.json': main }));
    await tofu.run('init', `-plugin-dir=${plugins}`);
    return tofu;
  }

  run(...args: string[]): Promise<string> {
    return runOrThrow(['tofu', ...args], { cwd: this.folder, env: this.cluster.env });
  }

  /** Plans these `helm_release` resources, and returns the path of the plan's JSON. `apply` applies that plan. */
  async plan(releases: Record<string, object>, more: object = {}): Promise<string> {
    const resource = Object.keys(releases).length > 0 ? { helm_release: releases, ...more } : undefined;
    writeFileSync(path.join(this.folder, 'main.tf.json'), JSON.stringify({ resource }));
    await this.run('plan', '-out=saved');
    const json = path.join(this.folder, 'plan.json');
    writeFileSync(json, await this.run('show', '-json', 'saved'));
    return json;
  }

  apply(): Promise<string> {
    return this.run('apply', 'saved');
  }
}
