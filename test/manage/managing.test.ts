import { expect, it } from 'vitest';
import { prepareManaging } from '../../src/manage/index.js';

it('refuses a default service account among the options of manage', async () => {
  const options = { apis: [], defaultServiceAccount: 'deployer' };
  await expect(prepareManaging(options, {})).rejects.toThrow('Give it beside manage');
});
