// The daemon renders every view. This fetches them, keeps their `data-live` parts fresh, and sends forms.
import { scrub } from "./scrubber.js";

/** The least time between two refreshes, and how often a pane is looked at while the log is still. */
const PACE_MS = 120;
const PANE_MS = 1500;
const RETRY_MS = 3000;

/** @param {string} selector @param {ParentNode} root */
const all = (selector, root = main) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
/** @param {number} ms */
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** The daemon said no, and why. */
class Refusal extends Error {}

/** @param {string} path @param {RequestInit} [options] */
async function call(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("key")}` };
  const response = await fetch(path, { ...options, headers });
  if ([401, 410].includes(response.status)) throw new Error("not connected");
  offline.hidden = true;
  if (response.ok) return response;
  throw new Refusal((await response.json().catch(() => ({}))).error ?? response.statusText);
}

/** The view that the address names. @param {Record<string, string>} [extra] */
async function fetchView(extra) {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const search = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(query)), ...extra, zone });
  const template = document.createElement("template");
  template.innerHTML = await (await call(`/view/${path}?${search}`)).text();
  for (const placed of all("[data-style]", template.content)) placed.style.cssText = placed.dataset.style ?? "";
  for (const time of template.content.querySelectorAll("time")) time.textContent = localTime(new Date(time.dateTime));
  return template.content;
}

const clock = /** @type {const} */ ({ hour: "numeric", minute: "2-digit" });
const today = new Intl.DateTimeFormat([], clock);
const otherDay = new Intl.DateTimeFormat([], { ...clock, month: "short", day: "numeric" });
/** @param {Date} at */
const localTime = (at) => (at.toDateString() === new Date().toDateString() ? today : otherDay).format(at);

/** Counts the views opened and the refreshes begun, so that a slow answer cannot replace a newer one. */
let opened = 0;
let refreshed = 0;
let isShown = false;
/** What was typed in each chat and not sent. @type {Map<string, string>} */
const unsent = new Map();
const composer = () => ({ chat: all("[data-say]")[0]?.dataset.say ?? "", box: main.querySelector("textarea") });

async function open() {
  const key = /^#key=(\w+)/.exec(location.hash)?.[1];
  if (key) {
    localStorage.setItem("key", key);
    history.replaceState(null, "", "#/");
  }
  const turn = ++opened;
  isShown = false;
  const view = await fetchView().catch((/** @type {Error} */ error) => error);
  if (turn !== opened) return;
  offline.hidden = !(view instanceof Error) || view instanceof Refusal;
  if (!offline.hidden) return;
  isShown = !(view instanceof Error);
  const left = composer();
  if (left.box) unsent.set(left.chat, left.box.value);
  main.replaceChildren(view instanceof Error ? Object.assign(document.createElement("p"), { className: "empty", textContent: view.message }) : view);
  const { chat, box } = composer();
  if (box) box.value = unsent.get(chat) ?? "";
  const section = location.hash.split(/[/?]/)[1] ?? "";
  for (const tab of all(".bar a", document)) tab.ariaCurrent = tab.matches(`[href="#/${CSS.escape(section)}"]`) ? "page" : null;
  document.title = [...all("h1").map((heading) => heading.textContent), "clisbot"].join(" · ");
  for (const box of all(".messages, .pane")) box.scrollTop = box.scrollHeight;
  for (const run of all(".run")) scrub(run);
  (all("[autofocus]")[0] ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
  all("[data-searching]")[0]?.click();
  await refresh().catch(report);
}

/** Replaces only what differs, so that focus, selection and scrolling survive. */
async function refresh() {
  const [turn, own] = [opened, ++refreshed];
  if (!isShown || !all("[data-live]").length) return;
  const fresh = all("[data-live]", await fetchView());
  if (turn !== opened || own !== refreshed) return;
  const focused = document.activeElement;
  for (const [nth, region] of all("[data-live]").entries()) {
    const isAtEnd = region.scrollHeight - region.scrollTop - region.clientHeight < 40;
    if (fresh[nth]) patch(region, fresh[nth]);
    if (isAtEnd) region.scrollTop = region.scrollHeight;
  }
  // A control is replaced when something above it goes.
  if (focused && !focused.isConnected) all("a, button").find((twin) => twin.isEqualNode(focused))?.focus({ preventScroll: true });
}

/** @param {Element} old @param {Element} fresh */
function patch(old, fresh) {
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  for (const [nth, next] of news.entries()) {
    const node = olds[nth];
    if (!node) old.append(next);
    else if (node.isEqualNode(next)) continue;
    else if (node instanceof Element && next instanceof Element && node.cloneNode().isEqualNode(next.cloneNode())) patch(node, next);
    else node.replaceWith(next);
  }
  for (const node of olds.slice(news.length)) node.remove();
}

async function stayFresh() {
  let seen = "0";
  for (;;) {
    // A browser has few connections for all its tabs.
    if (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
    try {
      seen = await (await call(`/changes/${seen}`, { signal: AbortSignal.timeout(30_000) })).text();
      // Opening the view again would lose the focus and the chosen files.
      await (isShown ? refresh() : open());
      await pause(PACE_MS);
    } catch (error) {
      if (error instanceof DOMException && error.name === "TimeoutError") continue;
      offline.hidden = error instanceof Refusal;
      seen = "0";
      await pause(RETRY_MS);
    }
  }
}

/** @param {unknown} [error] Nothing clears the last report. */
function report(error) {
  const [alert] = all(".composer [role=alert]");
  if (error && !(error instanceof Refusal)) offline.hidden = false;
  if (alert) Object.assign(alert, { hidden: !(error instanceof Refusal), textContent: error instanceof Refusal ? error.message : "" });
}

/** A message whose fate is unknown keeps its key, so that sending it again cannot run it twice. */
let unanswered = { what: "", key: "" };

/** @param {FormData} body */
async function say(body) {
  const path = all("[data-say]")[0]?.dataset.say ?? "";
  const files = body.getAll("file").map((file) => file instanceof File && [file.name, file.size]);
  const what = JSON.stringify([path, body.get("text"), files]);
  const key = unanswered.what === what ? unanswered.key : crypto.randomUUID();
  unanswered = { what: "", key: "" };
  body.set("key", key);
  await call(path, { method: "POST", body }).catch((error) => {
    unanswered = { what, key };
    throw error;
  });
  report();
}

/** Clears the composer at once, and puts back what could not be sent.
 * @param {HTMLFormElement} form @param {FormData} body */
async function send(form, body) {
  const box = /** @type {HTMLTextAreaElement} */ (form.elements.namedItem("text"));
  const picker = /** @type {HTMLInputElement} */ (form.elements.namedItem("file"));
  const [text, files] = [box.value, new DataTransfer()];
  for (const file of picker.files ?? []) files.items.add(file);
  form.reset();
  box.focus();
  for (const chat of all(".messages")) chat.scrollTop = chat.scrollHeight;
  await say(body).catch((error) => {
    [box.value, picker.files] = [text + box.value, files.files];
    report(error);
  });
}

/** @param {HTMLButtonElement} button */
async function press({ dataset: { command, file, through }, value }) {
  if (command) {
    const body = new FormData();
    body.set("text", command);
    body.set("press", "");
    all("[autofocus]")[0]?.focus();
    await say(body);
  } else if (file) {
    const href = URL.createObjectURL(await (await call(file)).blob());
    Object.assign(document.createElement("a"), { href, download: value }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } else if (through) {
    const turn = opened;
    const older = await fetchView({ through });
    const [button] = all(`[data-through="${through}"]`);
    if (turn !== opened || !button) return;
    all(".audit")[0]?.append(...all(".audit li", older));
    const hadFocus = button === document.activeElement;
    button.replaceWith(...all(".more > *", older));
    if (hadFocus) all("[data-through]")[0]?.focus({ preventScroll: true });
    all("[data-searching]")[0]?.click();
  }
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const body = new FormData(form, event.submitter);
  if (form.dataset.say) return void send(form, body);
  const given = [...body].filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
  history.pushState(null, "", `#/audit?${new URLSearchParams(given)}`);
  void open();
});
main.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) press(target).catch(report);
});
main.addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLTextAreaElement && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    all(".composer .primary")[0]?.click();
  }
});
addEventListener("hashchange", () => void open());
setInterval(() => {
  if (!document.hidden && (!offline.hidden || all(".pane pre").length)) refresh().catch(report);
}, PANE_MS);
void open().then(stayFresh);
