// This folder says what each of Helm's revisions changed, from Helm's storage alone. `describe.ts` compares two records,
// `read.ts` does so for `history`, and `announcer.ts` for `watch`. `admission/helm-runs.ts` learns who made them.

export { RevisionAnnouncer } from './announcer.js';
export { readRevisions, revisionsInBulk } from './read.js';
