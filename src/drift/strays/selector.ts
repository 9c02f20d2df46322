import { entriesOf, type Json, listAt, objectAt, stringAt, stringsAt } from '../../manifest/json.js';

/** Whether a `LabelSelector` matches. An empty one matches everything. */
export function matches(selector: Json | undefined, labels: Json | undefined): boolean {
  const holds = (expression: Json): boolean => {
    const value = stringAt(labels, stringAt(expression, 'key') ?? '');
    const operator = stringAt(expression, 'operator');
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && stringsAt(expression, 'values').includes(value)) === (operator === 'In');
  };
  return (
    entriesOf(objectAt(selector, 'matchLabels')).every(([key, value]) => stringAt(labels, key) === value) &&
    listAt(selector, 'matchExpressions').every(holds)
  );
}

/** A selector that asks for no label's value is about the namespace, and not about any one release in it. */
export function picksOut(selector: Json | undefined, labels: Json | undefined): boolean {
  const asks =
    entriesOf(objectAt(selector, 'matchLabels')).length > 0 ||
    listAt(selector, 'matchExpressions').some((expression) => stringAt(expression, 'operator') === 'In');
  return asks && matches(selector, labels);
}
