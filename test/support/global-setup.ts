import type { TestProject } from 'vitest/node';
import type { Connection } from './connection.js';
import { startControlPlane } from './control-plane.js';

declare module 'vitest' {
  interface ProvidedContext {
    connection: Connection;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { connection, stop } = await startControlPlane();
  project.provide('connection', connection);
  return stop;
}
