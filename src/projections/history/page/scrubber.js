// Shows one step of a run: the chat and the state as they stood, and what happened in it.

/** @param {Element} run @param {string} selector */
const all = (run, selector) => /** @type {HTMLElement[]} */ ([...run.querySelectorAll(selector)]);

/** Shows the step that the run's slider is at, or moves it to `step`.
 * @param {Element} run @param {string} [step] */
export function scrub(run, step) {
  const slider = run.querySelector("input");
  if (!slider) return;
  slider.value = step ?? slider.value;
  const at = slider.valueAsNumber;
  for (const part of all(run, "[data-from]")) {
    part.hidden = at < Number(part.dataset.from) || at >= Number(part.dataset.until);
  }
  for (const part of all(run, "[data-step]")) part.classList.toggle("current", part.dataset.step === slider.value);
  const [row] = all(run, "tr.current");
  if (!row) return;
  const time = row.dataset.time ?? "";
  const happened = all(row, ".event").concat(all(row, ".decision"));
  slider.ariaValueText = `${time}: ${happened[0]?.firstChild?.textContent ?? ""}`;
  for (const output of all(run, "output")) output.textContent = time;
  for (const cursor of all(run, ".cursor")) cursor.style.left = row.dataset.left ?? "";
  for (const now of all(run, ".now")) now.replaceChildren(...happened.map((entry) => entry.cloneNode(true)));
  for (const chat of all(run, ".messages")) chat.scrollTop = chat.scrollHeight;
}

/** @param {Event} event */
function follow({ target }) {
  const run = target instanceof Element && target.closest(".run");
  if (run) scrub(run, target.closest("[data-step]")?.getAttribute("data-step") ?? undefined);
}

document.addEventListener("input", follow);
document.addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.closest("[data-step]")) follow(event);
});
for (const run of document.querySelectorAll(".run")) scrub(run);
