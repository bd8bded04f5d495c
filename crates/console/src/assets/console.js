// Keeps a page that shows a run current. The console works without it.
"use strict";

async function refresh() {
  const main = document.querySelector("main");
  if (!main.dataset.refresh) return;
  await new Promise((done) => setTimeout(done, Number(main.dataset.refresh) * 1000));
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      const reply = await fetch(location.href);
      if (reply.redirected) return location.reload();
      if (!reply.ok) throw new Error(reply.statusText);
      replace(main, new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main"));
      document.querySelector("#offline").hidden = true;
    } catch {
      document.querySelector("#offline").hidden = false;
    }
  }
  refresh();
}

// Keeps what was unfolded, and where the keyboard was.
function replace(old, fresh) {
  const controls = (main) => [...main.querySelectorAll("a, button, summary")];
  const twin = (control) => controls(fresh).find((it) => it.outerHTML === control.outerHTML);
  for (const summary of old.querySelectorAll("details[open] > summary")) {
    twin(summary)?.parentElement.setAttribute("open", "");
  }
  if (old.isEqualNode(fresh)) return;
  const focused = old.contains(document.activeElement) ? twin(document.activeElement) : null;
  old.replaceWith(fresh);
  focused?.focus({ preventScroll: true });
}

refresh();
