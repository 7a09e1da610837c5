// The gateway renders all of the page. This script only fetches it again, and
// swaps parts of it, so the page also works without it.
"use strict";

const refreshEvery = 3000;
const refreshTimeout = 5000;
const submitTimeout = 15000;

async function fetchPage(query, timeout) {
  const response = await fetch("./" + query, { signal: AbortSignal.timeout(timeout) });
  if (!response.ok) {
    throw new Error("HTTP " + response.status);
  }
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// swap replaces a part with its new version. What was unfolded stays unfolded,
// and what had the keyboard's focus keeps it.
function swap(part, page) {
  const next = page.getElementById(part.id);
  for (const details of part.querySelectorAll("details[open]")) {
    page.getElementById(details.id)?.setAttribute("open", "");
  }
  if (part.innerHTML === next.innerHTML) {
    return;
  }
  const focusable = () => [...part.querySelectorAll("a, summary")];
  const focused = focusable().indexOf(document.activeElement);
  part.replaceChildren(...next.childNodes);
  focusable()[focused]?.focus({ preventScroll: true });
}

// A swap would drop the selection of someone who is copying text, so it waits.
// A change in the summary does not wait, because a selection may be forgotten.
function shouldWait(parts, page) {
  const selection = getSelection();
  const copying = !selection.isCollapsed && parts.some((part) => selection.containsNode(part, true));
  const summary = (source) => source.getElementById("summary").textContent;
  return copying && summary(page) === summary(document);
}

async function refresh() {
  try {
    const page = await fetchPage("", refreshTimeout);
    const parts = [...document.querySelectorAll("[data-live]")];
    if (!shouldWait(parts, page)) {
      parts.forEach((part) => swap(part, page));
    }
    document.title = page.title;
    document.body.classList.remove("lost");
  } catch {
    document.title = "No answer - zoneferry";
    document.body.classList.add("lost");
  }
  setTimeout(refresh, refreshEvery);
}

// The latest submission of each form. An earlier one that finishes late is dropped.
const latest = new Map();

// submit shows a form's result in place, so that the other form's result stays.
async function submit(event) {
  event.preventDefault();
  const form = event.target;
  const result = document.getElementById(form.dataset.result);
  const query = "?" + new URLSearchParams(new FormData(form));
  latest.set(form, event);
  result.textContent = "Asking...";
  const page = await fetchPage(query, submitTimeout).catch((error) => error);
  if (latest.get(form) !== event) {
    return;
  }
  if (page instanceof Error) {
    result.textContent = "The gateway did not answer: " + page.message;
    return;
  }
  swap(result, page);
  history.replaceState(null, "", query);
  form.parentElement.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", submit);
setTimeout(refresh, refreshEvery);
