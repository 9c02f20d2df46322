import pLimit from 'p-limit';
import { type Report, reportOf } from '../report/report.js';
import { KeelsonError } from '../util/errors.js';
import { type ConnectOptions, connect, type DiffOptions } from './keelson.js';

const CLUSTERS_AT_ONCE = 4;

/** One report for several kubeconfig contexts. A cluster that cannot be checked is an error for that context alone. */
export async function diffFleet(
  contexts: readonly string[],
  access: Omit<ConnectOptions, 'context'> = {},
  options: DiffOptions = {},
): Promise<Report> {
  const progress = new Map<string, readonly [done: number, total: number]>();
  const reports = await pLimit(CLUSTERS_AT_ONCE).map([...new Set(contexts)], async (context) => {
    const onProgress = (done: number, total: number): void => {
      const all = [...progress.set(context, [done, total]).values()];
      options.onProgress?.(
        all.reduce((sum, [part]) => sum + part, 0),
        all.reduce((sum, [, whole]) => sum + whole, 0),
      );
    };
    const { releases, warnings, errors } = await diffOne({ ...access, context }, { ...options, onProgress });
    const labelled = (messages: readonly string[]): string[] => messages.map((message) => `${context}: ${message}`);
    return {
      releases: releases.map((release) => ({ context, ...release })),
      warnings: labelled(warnings),
      errors: labelled(errors),
    };
  });
  return reportOf(
    reports.flatMap(({ releases }) => releases),
    reports.flatMap(({ warnings }) => warnings),
    reports.flatMap(({ errors }) => errors),
  );
}

async function diffOne(access: ConnectOptions, options: DiffOptions): Promise<Report> {
  try {
    const keelson = await connect(access);
    return await keelson.diff(options).finally(() => keelson.close());
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return reportOf([], [], [error.message]);
  }
}
