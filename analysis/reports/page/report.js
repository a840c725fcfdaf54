// The buttons of the findings, and the start of the page.
onEach("finding", (finding) => {
  chooseFinding(finding);
  revealCases();
});
onEach("suspect", (operator) => {
  choose({ operator, filter: "suspect" });
  revealCases();
});
setUpOverview();
setUpCases();
