// helm gives these facts only as text. Nothing else reads its prose.
import type { ObjectRef } from '../manifest/object.js';

export function describesRollback(description: string): boolean {
  return description.startsWith('Rollback to ');
}

/** Whether helm's error passes on the server's refusal of this object. */
export function saysIsInvalid(error: string, { kind, name }: ObjectRef): boolean {
  return error.includes(kind) && error.includes(`"${name}" is invalid`);
}

export function errorIn(stderr: string): string | undefined {
  return /^Error: (.*)/ms.exec(stderr)?.[1];
}
