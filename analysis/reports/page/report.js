setUpFlames();
setUpOverview();
setUpCases();
setUpAddress();
