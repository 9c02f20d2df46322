// One line for each folder. Each export is an `OwnerType`.
export { crossplane } from './crossplane/index.js';
export { flux } from './flux/index.js';
