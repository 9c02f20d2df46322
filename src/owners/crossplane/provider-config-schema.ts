import * as z from 'zod';
import { conditionSchema } from '../../kube/conditions.js';

const selectors = {
  source: z
    .enum(['None', 'Secret', 'InjectedIdentity', 'Environment', 'Filesystem'])
    .describe('InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.'),
  secretRef: z.strictObject({ name: z.string(), namespace: z.string(), key: z.string() }).optional(),
  env: z.strictObject({ name: z.string() }).optional(),
  fs: z.strictObject({ path: z.string() }).optional(),
};

/** The same for all three kinds. */
export const providerConfigSpecSchema = z.strictObject({
  credentials: z.strictObject(selectors),
  identity: z
    .strictObject({ type: z.string(), ...selectors })
    .optional()
    .describe('Not supported.'),
});

export const providerConfigStatusSchema = z.object({
  conditions: z.array(conditionSchema).optional(),
  users: z.int().optional(),
});
