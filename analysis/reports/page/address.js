// What the page shows is in its address, as in #operator=sort&case=3f2a&at=explorer. So any view
// can be reloaded and linked to, and Back returns to the one before. `at` is the part in sight.
let view = {};
const addressOf = (state) => "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => value));
const link = (state, ...children) => html("a", { href: addressOf(state) }, ...children);
const followers = [];

function follow(scrolls) {
  const before = view;
  view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  for (const [keys, draw] of followers) {
    if (!draw.hasRun || keys.some((key) => before[key] !== view[key])) draw();
    draw.hasRun = true;
  }
  if (scrolls && view.at) reveal(byId(view.at));
}

function reveal(target) {
  if (!target) return;
  for (let node = target; node; node = node.parentElement) if (node.tagName === "DETAILS") node.open = true;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

// Stays where it is on the page. Typing a word is one step of the history, and not one a letter.
function change(changes, goesOnTyping = false) {
  history[goesOnTyping ? "replaceState" : "pushState"](null, "", addressOf({ ...view, ...changes }));
  follow(false);
}

function setUpAddress() {
  onpopstate = () => follow(true);
  onclick = (event) => {
    const href = event.target.closest("a")?.getAttribute("href");
    if (!href?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (href !== location.hash) history.pushState(null, "", href);
    follow(true);
  };
  follow(true);
}
