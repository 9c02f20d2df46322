export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --line: #d9dee5; --text: #1b222c; --muted: #566170;
  --green: #146c3a; --amber: #8a5200; --red: #b3202c; --blue: #1a5cc4; --violet: #7038c2;
  --was: #ffebe9; --is: #ddf8e4; --was-mark: #ffb8b3; --is-mark: #96e6ab; --top: 140px;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1218; --card: #171d26; --line: #2d3644; --text: #e4e9f0; --muted: #9aa6b6;
    --green: #5fd38d; --amber: #f0b849; --red: #ff8a8a; --blue: #7db2ff; --violet: #c4a1ff;
    --was: #41212a; --is: #173626; --was-mark: #86303c; --is-mark: #226b40;
  }
}
#releases :is(summary, button) { scroll-margin-top: calc(var(--top) + 8px); }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
:focus-visible { outline: 2px solid var(--blue); outline-offset: -2px; border-radius: 8px; }
body {
  max-width: 1500px; margin: 0 auto; padding: 0 24px 24px; background: var(--page); color: var(--text);
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
code, td { font: 12.5px/1.6 ui-monospace, Menlo, Consolas, monospace; }
h1 { margin: 0; font-size: 22px; letter-spacing: -.02em; }
h2 { margin: 12px 0 6px; color: var(--muted); font-size: 12px; letter-spacing: .06em; text-transform: uppercase; }
h3 { margin: 14px 0 6px; font-size: 14px; }
p { margin: 8px 0; }
time { white-space: nowrap; }
#top { position: sticky; top: 0; z-index: 2; padding-bottom: 10px; border-bottom: 1px solid var(--line); background: var(--page); }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 16px; padding: 12px 0 8px; }
#scope { flex: 1 1 120px; font-weight: 600; }
.lead { flex: 1 1 240px; }
.lead p, #scope, #contact { margin: 0; }
.muted { color: var(--muted); font-weight: 400; }
.in-sync, .healed, .live { --tint: var(--green); }
.drifted, .declared, .strays, .pods, .outside, .unchecked, .checking, .standby, .warning { --tint: var(--amber); }
.risk, .missing, .error, .failed, .lost, .silent { --tint: var(--red); }
.paused, .held { --tint: var(--blue); }
.contested { --tint: var(--violet); }
p[class] { color: var(--tint, var(--muted)); }
.badge, #standing {
  margin: 0; padding: 1px 9px; border-radius: 12px; font-size: 12px; font-weight: 600; color: var(--tint, var(--muted));
  background: color-mix(in srgb, currentColor 12%, transparent);
}
.badge { white-space: nowrap; }
.name + .badge:not(.risk) { white-space: normal; }
.badge.risk, .badge.missing { background: var(--red); color: var(--card); }
#standing { padding: 3px 12px; font-size: 13px; }
#standing::before { content: ""; display: inline-block; margin-right: 7px; border: 4px solid; border-radius: 50%; }
.tiles { display: flex; flex-wrap: wrap; gap: 6px; margin-bottom: 8px; }
.tile, input, .list {
  border: 1px solid var(--line); border-radius: 8px; background: var(--card); color: inherit; font: inherit;
}
.tile { padding: 3px 12px; color: var(--muted); white-space: nowrap; }
.tile:enabled { cursor: pointer; }
.tile:focus-visible { outline-offset: 2px; }
.tile b { color: var(--tint, var(--text)); font-size: 16px; }
.tile[data-count="0"] b { color: var(--muted); font-weight: 400; }
.tile[aria-pressed="true"] { color: var(--text); box-shadow: inset 0 -3px var(--tint, var(--text)); }
.tile[data-count="0"][aria-pressed="false"]:not(.all, .risk, .error, .drifted, .in-sync, :focus) { display: none; }
#search { display: flex; align-items: center; gap: 14px; }
input { flex: 1; text-overflow: ellipsis; min-width: 0; padding: 6px 12px; }
::placeholder { color: var(--muted); }
main { display: flex; align-items: flex-start; gap: 0 20px; }
main > section { flex: 1; min-width: 0; }
aside {
  position: sticky; top: var(--top); display: flex; flex: 0 0 31%; flex-direction: column; min-width: 0;
  max-height: calc(100vh - var(--top) - 24px);
}
aside section { display: flex; flex-direction: column; min-height: 0; }
aside .holds:not(:only-child) { flex: none; max-height: 30vh; }
aside .list { overflow-y: auto; }
.list:empty::before { content: attr(data-empty); display: block; padding: 10px 14px; color: var(--muted); }
.list > :not([hidden]) ~ * { border-top: 1px solid var(--line); }
summary {
  position: relative; display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 8px;
  padding: 9px 14px 9px 32px; cursor: pointer;
}
summary:hover { background: color-mix(in srgb, var(--text) 4%, transparent); }
summary::-webkit-details-marker { display: none; }
summary::before {
  content: ""; position: absolute; top: 16px; left: 13px; padding: 2.5px; rotate: -45deg;
  border: solid var(--muted); border-width: 0 2px 2px 0;
}
[open] > summary::before { rotate: 45deg; }
.name { font-weight: 600; }
.facts { margin-left: auto; font-size: 13px; }
.line { flex-basis: 100%; font-size: 13px; }
.body { padding: 0 14px 8px; }
.body > :first-child { margin-top: 2px; }
.highlights { margin: 8px 0; padding: 0; list-style: none; }
.highlights li { padding: 5px 14px; }
a { color: var(--blue); font-weight: 600; }
.hold { padding: 8px 14px; }
.hold p { margin: 2px 0; }
table { width: 100%; margin-bottom: 6px; table-layout: fixed; border-collapse: collapse; border: 1px solid var(--line); }
th { padding: 4px 10px; font-size: 12.5px; font-weight: 400; text-align: left; }
thead th { padding-block: 2px; color: var(--muted); font-size: 12px; }
tbody th { border-top: 1px solid var(--line); background: var(--page); }
th code { font-weight: 600; }
td { position: relative; padding: 1px 10px 1px 24px; vertical-align: top; white-space: pre-wrap; }
td + td, th + th { border-left: 1px solid var(--line); }
del, ins { text-decoration: none; }
td:empty::after, del:empty::after, ins:empty::after { content: " "; }
.was { background: var(--was); }
.is { background: var(--is); }
.was::before, .is::before { position: absolute; left: 9px; color: var(--muted); }
.was::before { content: "-"; }
.is::before { content: "+"; }
.none { background: repeating-linear-gradient(135deg, transparent 0 5px, var(--line) 5px 6px); }
.hunk { color: var(--muted); }
td { tab-size: 4; }
mark { border-radius: 2px; color: inherit; }
.was mark { background: var(--was-mark); }
.is mark { background: var(--is-mark); }
.tab { background: linear-gradient(var(--muted) 0 0) center / calc(100% - 4px) 1px no-repeat; opacity: .45; }
[data-states~="risk"] > summary { box-shadow: inset 3px 0 var(--red); }
.line.risk, th .risk:not(.badge) { display: block; color: var(--red); }
.object.gone {
  margin: 12px 0; padding: 8px 12px; border: 1px dashed var(--red); border-radius: 8px; background: var(--was);
}
.gone h3, .gone p { margin: 0 0 2px; }
.object > h3 + p { margin-top: 0; }
.commands { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 6px; margin: 4px 0 2px; font-size: 12px; }
.commands button, #open-all {
  padding: 1px 9px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: var(--blue);
  font: inherit; cursor: pointer;
}
.commands button:hover { border-color: var(--blue); }
.commands code { flex-basis: 100%; order: 1; font-weight: 400; white-space: pre-wrap; user-select: all; }
.scripted .commands code:not(.chosen), body:not(.scripted) .commands :not(code) { display: none; }
@media print {
  details::details-content { content-visibility: visible; }
  #top, aside, header { position: static; max-height: none; }
  #search, .commands { display: none; }
}
@media (max-width: 900px), (max-height: 480px) {
  #releases :is(summary, button) { scroll-margin-bottom: 26vh; }
  body { padding: 0 12px; }
  #top, aside { display: contents; }
  header { position: sticky; top: 0; z-index: 2; gap: 0 12px; padding: 8px 0; background: var(--page); }
  h1 { font-size: 18px; }
  #contact { flex-basis: 100%; order: 1; font-size: 12px; }
  main { flex-direction: column; align-items: stretch; padding-bottom: 8px; }
  aside .holds { order: -1; max-height: 30vh; }
  aside .holds:has(.list:empty) { display: none; }
  aside .heals {
    position: sticky; bottom: 0; max-height: 22vh; margin: 8px -12px 0; padding: 0 12px 8px;
    border-top: 1px solid var(--line); background: var(--page);
  }
  aside .heals h2 { margin-top: 6px; }
  .tile { padding: 1px 8px; font-size: 13px; }
  .tile b { font-size: 14px; }
  aside .heals:has([open]) { max-height: 55vh; }
  .facts { margin-left: 0; }
}
`;
