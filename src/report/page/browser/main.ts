import { readAddress } from './address.js';
import { enableCopying } from './copy.js';
import { applyFilter, enableFilter } from './filter.js';
import { poll } from './live.js';
import { applyOpening, enableOpening } from './opening.js';
import { enableScrolling, returnToPlace } from './scroll.js';

function showAddress(): void {
  readAddress();
  applyOpening();
  applyFilter();
  returnToPlace();
}

enableCopying();
enableFilter();
enableScrolling();
showAddress();
enableOpening();
addEventListener('popstate', showAddress);
if (document.body.dataset.cursor) void poll();
