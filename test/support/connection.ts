import type { Certificate } from './certificates.js';

/** How to reach a running control plane. Plain data, so that it can be sent to a test worker. */
export interface Connection {
  server: string;
  caFile: string;
  /** The admin's kubeconfig file. */
  kubeconfig: string;
  adminToken: string;
  /** The authority whose client certificates the API server accepts. */
  clientAuthority: Certificate;
  auditLog: string;
  toolsFolder: string;
  /** Removed when the control plane stops. */
  scratchFolder: string;
}
