// The buttons of a reproducer.

onEach("copy", async (_, reproducer) => {
  const script = reproducer.querySelector("pre"), status = reproducer.querySelector("[role=status]");
  try {
    await navigator.clipboard.writeText(script.textContent);
    status.textContent = "Copied.";
  } catch { // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(script);
    status.textContent = "Selected. Copy it with the keyboard or the menu.";
  }
});
onEach("save", (download, reproducer) => {
  const href = "data:text/x-python;charset=utf-8," + encodeURIComponent(reproducer.querySelector("pre").textContent);
  html("a", { href, download }).click();
});
