import { writeFileSync } from 'node:fs';

export interface TokenLogin {
  server: string;
  caFile: string;
  token: string;
  namespace?: string;
}

export function writeKubeconfig(file: string, { server, caFile, token, namespace }: TokenLogin): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
  };
  writeFileSync(file, JSON.stringify(config, null, 2), { mode: 0o600 });
  return file;
}
