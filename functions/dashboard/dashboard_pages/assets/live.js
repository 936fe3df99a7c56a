// Keeps the dashboard's pages up to date, and makes their Copy buttons work. Every page can also be
// used without this script.

// The query values `done` (a message to show) and `row` (a row to scroll to) apply only once. They
// are removed from the address bar, so that a reload does not repeat them.
const address = new URL(location);
for (const name of ["done", "row"]) address.searchParams.delete(name);
history.replaceState(null, "", address);

// The sign-in form's `next` input holds the page to go on to. The server never sees the fragment of
// an address, so the fragment is added here.
const next = document.querySelector("input[name=next]");
if (next && !next.value.includes("#")) next.value += location.hash;

// A click is lost if its target is replaced or moved while the visitor is aiming at it or pressing
// it. So a refresh waits until the pointer is at rest.
let pressed = false;
let movedAt = -Infinity;
addEventListener("pointerdown", () => (pressed = true));
for (const type of ["pointerup", "pointercancel", "pointermove"]) {
  addEventListener(type, (event) => ([pressed, movedAt] = [event.buttons > 0, performance.now()]));
}
const pause = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
async function pointerAtRest() {
  while (pressed || performance.now() - movedAt < 400) await pause(0.1);
}

// A region is an element marked `data-live`, whose content a refresh may replace. Every response
// has a new CSRF token, so regions are compared without their tokens.
const content = (region) => region.innerHTML.replaceAll(/name="csrf" value="\w*"/g, "");
const rendered = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, content(e)]));

// Replacing a region would clear the text that is selected in it. So a region with a new selection
// is left alone for ten seconds, which is long enough to copy it, and is then updated again.
let selectedAt = -Infinity;
document.addEventListener("selectionchange", () => (selectedAt = performance.now()));
function holdsSelection(region) {
  const selection = getSelection();
  return !selection.isCollapsed && region.contains(selection.anchorNode) && performance.now() - selectedAt < 10_000;
}

// Returns a key made of a button's action, label and position, to recognise it after a refresh.
function identity(button) {
  const { x, y } = button.getBoundingClientRect();
  return [button.form?.getAttribute("action") ?? button.href, button.textContent, x, y].join();
}

// Replaces a region's content, and keeps what the reader has opened, ticked or focused.
// Returns whether there was anything new.
function update(region, fresh) {
  if (rendered.get(region.id) === content(fresh)) return false;
  if (holdsSelection(region)) return true;
  rendered.set(region.id, content(fresh));
  for (const old of region.querySelectorAll("details[id], input[id]")) {
    const next = fresh.querySelector(`#${old.id}`);
    if (next) Object.assign(next, old.matches("details") ? { open: old.open } : { checked: old.checked });
  }
  const controls = () => [...region.querySelectorAll("a, button, input, summary, pre")];
  const name = (e) => e.id || e.getAttribute("href") || e.form?.getAttribute("action") || e.parentElement.id;
  const focused = controls().find((e) => e === document.activeElement);
  const [was, tag] = focused ? [name(focused), focused.tagName] : [];
  const buttons = () => [...region.querySelectorAll(".button")];
  const before = new Set(buttons().map(identity));
  region.replaceChildren(...fresh.childNodes);
  // A new button ignores clicks for a moment; see `just-appeared` in style.css. A button that is
  // unchanged and has not moved is marked as steady, so that it can be pressed at once.
  for (const button of buttons()) button.toggleAttribute("data-steady", before.has(identity(button)));
  if (focused) controls().find((e) => name(e) === was && e.tagName === tag)?.focus({ preventScroll: true });
  return true;
}

const offline = Object.assign(document.createElement("p"), {
  id: "offline",
  className: "banner warning",
  role: "status",
  textContent: "This page is not up to date, because the server does not answer. It keeps trying.",
});

// Fetches the page again and again, and updates its regions. Each request costs the operator a
// little, so the pauses grow to as much as a minute while nothing changes.
async function follow(seconds) {
  let source = document.body.dataset.refreshFrom ?? location.href;
  for (let quiet = 0; seconds; ) {
    await pause(Math.max(seconds, Math.min(quiet / 4, 60)));
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
      quiet = 0;
    }
    const answer = await fetch(source).catch(() => null);
    const text = answer && answer.status < 500 && answer.status !== 429 ? await answer.text().catch(() => null) : null;
    quiet++;
    if (text === null) {
      document.body.append(offline);
      continue;
    }
    offline.remove();
    if (!answer.ok) return location.reload();
    const page = new DOMParser().parseFromString(text, "text/html");
    // The list now has to search for its rows, which only a full page load can continue.
    if (page.querySelector("meta[http-equiv=refresh]")) return location.reload();
    source = page.body.dataset.refreshFrom ?? source;
    await pointerAtRest();
    for (const region of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (fresh && update(region, fresh)) quiet = 0;
    }
    seconds = Number(page.body.dataset.refresh);
  }
}
follow(Number(document.body.dataset.refresh));

async function fetched(url) {
  const answer = await fetch(url);
  if (!answer.ok) throw new Error(answer.statusText);
  return new Blob([await answer.text()], { type: "text/plain" });
}

document.addEventListener("click", async (click) => {
  const control = click.target.closest("[data-copy], [data-copy-from]");
  if (!control) return;
  click.preventDefault();
  try {
    if (control.href) {
      // Safari allows writing to the clipboard only during the click, which is over before the text
      // has been fetched. So the clipboard is given a promise of the text.
      await navigator.clipboard.write([new ClipboardItem({ "text/plain": fetched(control.href) })]);
    } else {
      await navigator.clipboard.writeText(document.getElementById(control.dataset.copy).textContent);
    }
  } catch {
    if (control.href) location.assign(control.href);
    else getSelection().selectAllChildren(document.getElementById(control.dataset.copy));
    return;
  }
  control.dataset.label ??= control.textContent;
  control.textContent = control.dataset.copied ?? "Copied";
  setTimeout(() => (control.textContent = control.dataset.label), 1500);
});
