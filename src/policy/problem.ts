/** Something wrong in a document, at a path within it. */
export interface Problem {
  readonly path: readonly (string | number)[];
  readonly message: string;
}

export function describeProblem({ path, message }: Problem): string {
  const place = path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))
    .join('')
    .slice(1);
  return place ? `${place}: ${message}` : message;
}
