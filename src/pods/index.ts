// This folder knows the pods of each release. `pod-watch.ts` keeps them for `watch`.

export { PodWatch } from './pod-watch.js';
