// This folder reads what helmfile and Terraform declare, and compares releases with that. Each kind of declaration has one
// file that turns it into `DeclaredRelease`s (release.ts), and one entry in kinds.ts. Start at `readDeclarations` in read.ts.

export { compareWithDeclared, describeUnknown } from './compare.js';
export { DECLARATION_KINDS, type Declaration, flagsNaming } from './kinds.js';
export { overridingLayer, upgradeValuesOf } from './layers.js';
export { readDeclarations, readEveryRelease } from './read.js';
export type { DeclaredRelease } from './release.js';
export { withReleasedSecrets } from './released-secrets.js';
export { obstaclesIn } from './values-file.js';
