import { equal, type JsonObject, objectAt } from '../manifest/json.js';
import { describeRef, isSecret } from '../manifest/object.js';
import { applyEdits, describeValue, type Edit } from '../values/edit.js';
import type { Gap } from '../values/gaps.js';
import type { Miss } from '../values/search.js';
import type { Redactor } from './redact.js';

const MAX_NAMED = 12;
const FOR_SECRETS = "Put it into the chart's values through a Secret, or use --as ignore.";
const CREDENTIAL =
  'a credential or a masked value, which is never printed. "keelson keep --as values --write FILE" puts it into a values file.';

/** The sentences of `keep --as values`. They name fields and values, and never quote one. */
export class ValuesWording {
  constructor(private readonly redactor: Redactor) {}

  /** What is printed of the values. Only those that were written to a file can hold anything to hide. */
  preview(values: JsonObject): JsonObject {
    return objectAt(this.redactor.values(values));
  }

  /** Warns that the preview cannot stand in for the file. */
  hiddenInPreview(values: JsonObject, file: string): string[] {
    return equal(this.preview(values), values)
      ? []
      : [`Credentials and masked values are printed as (hidden). Upgrade with ${file}, which has the true ones.`];
  }

  secret(goal: Gap): string {
    const isSecretValue = (isSecret(goal.ref) && goal.address[1] === '.data') || this.redactor.holdsSecret(goal.wanted);
    if (!isSecretValue) return `${this.#goal(goal)} holds ${CREDENTIAL}`;
    return `${this.#goal(goal)} holds a Secret value, which is never printed. ${FOR_SECRETS}`;
  }

  missed(goal: Gap, miss: Miss): string {
    if (miss.why === 'secret' && !this.redactor.holdsSecret(applyEdits({}, miss.edits)))
      return `${this.#goal(goal)} needs ${this.#values(miss.edits)}, which holds ${CREDENTIAL}`;
    if (miss.why === 'secret')
      return `${this.#goal(goal)} needs ${this.#values(miss.edits)}, which holds a Secret value and is never printed. Set it by hand, or use --as patch.`;
    if (miss.why === 'deletes')
      return `${this.#goal(goal)} needs ${this.#values(miss.edits)}, which would also delete ${this.#list(miss.objects.map(({ ref }) => describeRef(ref)))}. Set it by hand if that is meant, or use --as patch.`;
    return `No value was found for ${this.#goal(goal)}. Use --as patch.`;
  }

  needsFile(goal: Gap, edits: readonly Edit[], deleted: boolean): string {
    const action = deleted ? `Delete ${this.#values(edits)} from` : `Set ${this.#values(edits)} to null in`;
    return `Values that are laid over the release's cannot express ${this.#goal(goal)}. ${action} your values file, as --write does, and upgrade without --reuse-values.`;
  }

  deletedInFile(edits: readonly Edit[]): string {
    return `--reuse-values would bring back ${this.#values(edits)}. Upgrade with the file, and without that flag.`;
  }

  sideEffects(gaps: readonly Gap[]): string[] {
    return [...new Set(gaps.map((gap) => `These values also ${this.#effect(gap)}.`))];
  }

  alreadyRendered(goal: Gap): string {
    return `The next upgrade renders ${this.#goal(goal)} without any new value.`;
  }

  unlike(gaps: readonly Gap[]): string {
    return `Even without these values, an upgrade with this chart would ${this.#list(gaps.map((gap) => this.#effect(gap)))}. Check the chart's version, and any post-renderer.`;
  }

  overwritten(file: string, edits: readonly Edit[]): string {
    return `${file} had another ${this.#values(edits)} than the release, which is now replaced. Check its diff.`;
  }

  unlinked(file: string, anchor: string): string {
    return `In ${file}, the aliases of &${anchor} were replaced by its old value, since they would have changed too.`;
  }

  #effect(gap: Gap): string {
    const object = describeRef(gap.ref);
    if (gap.field === '') return `${gap.type === 'lacking' ? 'delete' : 'create'} ${object}`;
    return `change ${gap.type === 'reordered' ? 'the order of ' : ''}${this.redactor.name(gap.field)} of ${object}`;
  }

  #goal({ field, ref, type }: Gap): string {
    if (field === '') return `the deletion of ${describeRef(ref)}`;
    return `${type === 'reordered' ? 'the order of ' : ''}${this.redactor.name(field)} of ${describeRef(ref)}`;
  }

  #values(edits: readonly Edit[]): string {
    return this.#list(edits.map(({ path }) => this.redactor.name(describeValue(path))));
  }

  #list(items: readonly string[]): string {
    const more = items.length - MAX_NAMED;
    return items.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
  }
}
