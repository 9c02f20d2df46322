export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --line: #d9dee5; --text: #1b222c; --muted: #566170;
  --green: #146c3a; --amber: #8a5200; --red: #b3202c; --blue: #1a5cc4; --violet: #7038c2;
  --was: #ffebe9; --is: #ddf8e4;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1218; --card: #171d26; --line: #2d3644; --text: #e4e9f0; --muted: #9aa6b6;
    --green: #5fd38d; --amber: #f0b849; --red: #ff8a8a; --blue: #7db2ff; --violet: #c4a1ff;
    --was: #41212a; --is: #173626;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
:focus-visible { outline: 2px solid var(--blue); outline-offset: -2px; border-radius: 8px; }
body {
  max-width: 1500px; margin: 0 auto; padding: 20px 24px 48px; background: var(--page); color: var(--text);
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
code, td { font: 12.5px/1.6 ui-monospace, Menlo, Consolas, monospace; }
h1 { margin: 0; font-size: 22px; letter-spacing: -.02em; }
h2 { margin: 20px 0 8px; color: var(--muted); font-size: 12px; letter-spacing: .06em; text-transform: uppercase; }
h3 { margin: 14px 0 6px; font-size: 14px; }
p { margin: 8px 0; }
time { white-space: nowrap; }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 16px; }
.lead { flex: 1 1 240px; }
.lead p, #contact { margin: 0; }
.muted { color: var(--muted); font-weight: 400; }
.in-sync, .healed, .live { --tint: var(--green); }
.drifted, .checking, .standby, .warning { --tint: var(--amber); }
.error, .failed, .lost, .silent { --tint: var(--red); }
.paused, .held { --tint: var(--blue); }
.contested { --tint: var(--violet); }
p[class] { color: var(--tint, var(--muted)); }
.badge, #standing {
  margin: 0; padding: 1px 9px; border-radius: 12px; font-size: 12px; font-weight: 600; color: var(--tint, var(--muted));
  background: color-mix(in srgb, currentColor 12%, transparent);
}
#standing { padding: 3px 12px; font-size: 13px; }
#standing::before { content: ""; display: inline-block; margin-right: 7px; border: 4px solid; border-radius: 50%; }
.tiles { display: flex; flex-wrap: wrap; gap: 10px; margin: 16px 0 12px; }
.tile, input, .list {
  border: 1px solid var(--line); border-radius: 8px; background: var(--card); color: inherit; font: inherit;
}
.tile { flex: 1 1 104px; padding: 8px 14px; color: var(--muted); text-align: left; }
.tile:enabled { cursor: pointer; }
.tile:focus-visible { outline-offset: 2px; }
.tile b { display: block; color: var(--tint, var(--text)); font-size: 24px; line-height: 1.25; }
.tile[data-count="0"] b { color: var(--muted); font-weight: 400; }
.tile[aria-pressed="true"] { color: var(--text); box-shadow: inset 0 -3px var(--tint, var(--text)); }
body[data-cursor] .tile.healed, body:not([data-cursor]) .tile.contested { display: none; }
#search { display: flex; align-items: center; gap: 14px; }
input { flex: 1; min-width: 0; padding: 8px 12px; }
::placeholder { color: var(--muted); }
main { display: flex; flex-wrap: wrap; gap: 0 20px; }
main > section { flex: 2 1 620px; min-width: 0; }
aside { flex: 1 1 340px; min-width: 0; }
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
`;
