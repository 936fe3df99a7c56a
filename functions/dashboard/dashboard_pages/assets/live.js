// Every page works without this. It keeps lists up to date, and copies.

// A message that has been shown, and the row that has been scrolled to, leave the address bar.
const address = new URL(location);
for (const name of ["done", "row"]) address.searchParams.delete(name);
history.replaceState(null, "", address);

// The server never sees a fragment, so it cannot put one into the page to go on to.
const next = document.querySelector("input[name=next]");
if (next && !next.value.includes("#")) next.value += location.hash;

// A click is lost if its target is replaced, or moves, between aiming and letting go.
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

// Each answer has a new form token, which is no reason to replace a region.
const content = (region) => region.innerHTML.replaceAll(/name="csrf" value="\w*"/g, "");
const rendered = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, content(e)]));

// A new selection is left alone for long enough to copy it. After that the page must be up to date.
let selectedAt = -Infinity;
document.addEventListener("selectionchange", () => (selectedAt = performance.now()));
function holdsSelection(region) {
  const selection = getSelection();
  return !selection.isCollapsed && region.contains(selection.anchorNode) && performance.now() - selectedAt < 10_000;
}

// What a button does, and where it is.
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
  // A button that stays where it was can be pressed at once. See `just-appeared` in the style sheet.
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

// Each look costs the operator a little, so they get rarer while nothing happens.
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
    if (page.querySelector("meta[http-equiv=refresh]")) return location.reload(); // it has become a search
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
      // Safari allows a write only during the click, so it is handed a promise of the text.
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
