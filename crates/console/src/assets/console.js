// Keeps a page that shows a run current. The console works without it.
"use strict";

// A click is lost if its button moves or is replaced between the press and the release.
let isPressed = false;
addEventListener("pointerdown", (event) => (isPressed = event.button === 0));
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (isPressed = false));

async function refresh() {
  const main = document.querySelector("main");
  if (!main.dataset.refresh) return;
  await new Promise((done) => setTimeout(done, Number(main.dataset.refresh) * 1000));
  if (!document.hidden) {
    try {
      const reply = await fetch(location.href);
      if (reply.redirected) return location.reload();
      if (!reply.ok) throw new Error(reply.statusText);
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
      if (!isPressed && getSelection().isCollapsed) update(main, fresh);
      document.querySelector("#offline").hidden = true;
    } catch {
      document.querySelector("#offline").hidden = false;
    }
  }
  refresh();
}

// Changes only what differs, so that the other elements keep their focus and stay unfolded.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  // A form that does something else now is another form, and must not inherit the keyboard's focus.
  const isSame = old.nodeType === Node.ELEMENT_NODE && old.nodeName === fresh.nodeName &&
    old.getAttribute("action") === fresh.getAttribute("action");
  if (!isSame) return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  olds.forEach((child, n) => (n < freshes.length ? update(child, freshes[n]) : child.remove()));
  old.append(...freshes.slice(olds.length));
}

// What the address says about a form's outcome is shown once, and not again by a refresh.
const address = new URL(location.href);
address.searchParams.delete("once");
if (location.search.includes("once=")) history.replaceState(null, "", address);

refresh();
