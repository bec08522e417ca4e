"""The look of a report and of a certificate in a notebook."""

from certify.report.html.markup import Markup

# A notebook has fonts and colours of its own, so these rules set none.
SHARED = Markup("""
.certify p, .certify h1, .certify h2, .certify figcaption { overflow-wrap: anywhere }
.certify p { max-width: 52rem; margin: .6em 0 }
.certify .scroll { overflow-x: auto }
.certify table { border-collapse: collapse; margin: .6em 0; font-variant-numeric: tabular-nums }
.certify th, .certify td { padding: .3em 1.2em .3em 0; text-align: left; vertical-align: baseline;
  border-bottom: 1px solid #8884 }
.certify th { font-weight: 600; border-bottom-color: #888; vertical-align: bottom }
.certify th:last-child, .certify td:last-child { padding-right: 0 }
.certify .number { text-align: right }
.certify td.number, .certify td.short, .certify .whole { white-space: nowrap }
.certify td.id { white-space: pre-wrap; overflow-wrap: anywhere; min-width: 6em; font-family: ui-monospace, monospace;
  font-size: .92em }
.certify td.name { min-width: 9em; overflow-wrap: anywhere }
.certify td.prose { min-width: 12em; overflow-wrap: anywhere }
.certify .noted td { border-bottom: 0; padding-bottom: 0 }
.certify td.note { padding: 0 0 .3em 1.5em; overflow-wrap: anywhere }
.certify .quiet, .certify figcaption { opacity: .75 }
""")

PAGE = Markup("""
:root { color-scheme: light }
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2127; background: #fff; max-width: 66rem; margin: 0 auto;
  padding: 1.5rem 1rem 3rem }
h1 { font-size: 1.7rem; line-height: 1.2; margin: .4rem 0 }
h2 { font-size: 1.3rem; line-height: 1.25; margin: 2.2rem 0 .5rem }
h3 { font-size: 1.05rem; margin: 1.8rem 0 .4rem }
a { color: #1a5f99 }
table { font-size: .92rem }
figure { margin: .6rem 0; max-width: 36rem; break-inside: avoid }
figure img { display: block; width: 100% }
figure.compared { max-width: 44rem }
figure.wide { max-width: 52rem }
figcaption { font-size: .85rem }
article + article, section + article { border-top: 3px solid #1c2127; margin-top: 3rem }
footer { margin-top: 2.5rem; border-top: 1px solid #8884; font-size: .85rem }
.beside { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 0 2.5rem }
.beside > * { min-width: 0 }
.answer { border-left: 4px solid #1f6fb2; background: #f3f7fb; padding: .3rem 1rem; margin: 1rem 0;
  max-width: 50rem }
.unchecked { border: 1px dashed #8a6100; padding: .2rem 1rem; margin: 1.5rem 0; font-size: .92rem; max-width: 50rem }
.verified, .failed { font-weight: 600; padding: .1em .5em; border-radius: .3em; white-space: nowrap }
.verified { color: #14572b; background: #dff2e4 }
.failed { color: #8c1d0a; background: #fbe3de }
.digest { font-size: .85rem }
@media (max-width: 36rem) {
  body { font-size: 15px }
  table { font-size: .82rem }
  .certify th, .certify td { padding-right: .6em }
  .scroll { background: linear-gradient(to left, #fff 50%, #fff0) right / 2.5em 100% no-repeat local,
    linear-gradient(to left, #0004, #0000) right / .9em 100% no-repeat }
  .note div { max-width: 80vw }
  .grounds thead, .stacked thead, .certify .stacked td:empty { display: none }
  .grounds table, .stacked table { width: 100% }
  .stacked td + td::before { content: attr(title); display: inline-block; width: 11.5em; opacity: .75 }
  .certify :is(.grounds, .stacked) :is(tr, td) { display: block; border: 0; padding: 0 }
  .certify :is(.grounds, .stacked) tbody tr { border-bottom: 1px solid #8884; padding: .4em 0 }
  .grounds td:first-child { font-weight: 600 }
  .grounds td:last-child { opacity: .75 }
}
@media print { .certify .scroll { overflow: visible } h2, h3 { break-after: avoid } }
""")
