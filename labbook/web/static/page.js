// Keeps the page current, sends its forms, and gives it keys. Every page is rendered by the server.
"use strict";

const token = new URLSearchParams(location.search).get("token");
const address = (path) => `${path}?token=${encodeURIComponent(token)}`;
const main = () => document.getElementById("main");
const all = (selector, within = main()) => [...within.querySelectorAll(selector)];
const FOCUSABLE = "a[href], button";
const CLOCK_MS = 3000;

let rendered;
let refreshedAt = Date.now();
let toastTimer;
// Requests for the page are numbered, because their answers can overtake each other.
let asked = 0;
let shown = 0;

function showTimes() {
  const relative = new Intl.RelativeTimeFormat("en");
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    if (isNaN(date)) continue;
    const minutes = Math.floor((Date.now() - date) / 60000);
    time.title = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    const text =
      minutes < -1 || minutes >= 24 * 60 ? time.title
      : minutes < 1 ? "just now"
      : minutes < 60 ? relative.format(-minutes, "minute")
      : relative.format(-Math.floor(minutes / 60), "hour");
    if (time.textContent !== text) time.textContent = text;
  }
}

function toast(text) {
  const line = document.getElementById("toast");
  line.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (line.textContent = ""), 4000 + 50 * text.length);
}

// Somebody who is typing or selecting must not have the page replaced under them.
const openedForm = () => main().querySelector("form.sheet:not([hidden])");
const isBusy = () => openedForm() || !getSelection().isCollapsed;

// A form that was `saved` stays open until the new page is here, so that it is never reopened with old values.
async function refresh(saved) {
  const number = ++asked;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("main");
  if (!fresh || response.status >= 500) throw new Error(response.statusText);
  if (saved === openedForm()) closeForm();
  if (number < shown || (saved ? openedForm() : isBusy())) return;
  shown = number;
  refreshedAt = Date.now();
  document.title = page.title;
  Object.assign(main().dataset, fresh.dataset);
  if (fresh.innerHTML === rendered && !saved) return;
  rendered = fresh.innerHTML;
  const name = (each) => each.href ?? `${each.textContent} ${each.form?.elements[0].value}`;
  const focused = main().contains(document.activeElement) && document.activeElement;
  main().replaceChildren(...fresh.childNodes);
  if (focused) (all(FOCUSABLE).find((each) => name(each) === name(focused)) ?? main()).focus({ preventScroll: true });
  loadSlowParts();
}

async function loadSlowParts() {
  for (const part of all("[data-load]")) {
    try {
      const response = await fetch(part.dataset.load);
      if (!response.ok) throw new Error(response.statusText);
      part.replaceChildren(...new DOMParser().parseFromString(await response.text(), "text/html").body.childNodes);
    } catch {
      part.firstElementChild.textContent = "labbook cannot be reached.";
    }
  }
}

async function follow() {
  const light = document.getElementById("live");
  let state = "Live";
  try {
    if (!document.hidden) {
      const response = await fetch(address("/revision"));
      if (!response.ok) throw new Error(response.statusText);
      const { revision, follow } = main().dataset;
      const stale = revision !== (await response.text()) || (follow === "clock" && Date.now() > refreshedAt + CLOCK_MS);
      if (stale && follow !== "nothing") {
        if (isBusy()) state = "Paused";
        else await refresh();
      }
      showTimes();
    }
  } catch {
    state = "Not connected";
  }
  if (light.textContent !== state) light.textContent = state;
  light.className = { Live: "", Paused: "paused" }[state] ?? "off";
  setTimeout(follow, 1000);
}

function openForm(button) {
  for (const each of all("[aria-controls]")) {
    const form = document.getElementById(each.getAttribute("aria-controls"));
    form.hidden = each !== button || !form.hidden;
    each.setAttribute("aria-expanded", !form.hidden);
    // On a form with no field, Cancel takes the focus, so that a second Enter destroys nothing.
    if (!form.hidden) form.querySelector("textarea, select, [type=reset]").focus();
  }
}

function closeForm() {
  const button = main().querySelector("[aria-expanded=true]");
  if (!button) return;
  openForm(null);
  button.focus();
}

async function send(form) {
  const body = {};
  for (const field of all("[name]", form)) {
    const { into, ifEdited } = field.dataset;
    const edited = field.options ? !field.selectedOptions[0].defaultSelected : field.value !== field.defaultValue;
    // A correction sends only what was edited, and so keeps what somebody else changed meanwhile.
    if (edited || ifEdited === undefined) (into ? (body[into] ??= {}) : body)[field.name] = field.value;
  }
  const response = await fetch(form.dataset.do, { method: "POST", body: JSON.stringify(body) });
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  const answer = isJson ? await response.json() : { error: await response.text() };
  if (!response.ok) throw new Error(answer.error);
  if (form.dataset.then) {
    sessionStorage.setItem("toast", answer.message);
    location.replace(address(form.dataset.then === "home" ? "/" : `/records/${answer.id}`));
    return;
  }
  // The change is stored even if the page cannot be fetched now: `follow` says so, and tries again.
  await refresh(form).catch(() => form === openedForm() && closeForm());
  toast(answer.message);
  showTimes();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.do) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    await send(form);
  } catch (error) {
    const unreachable = "labbook cannot be reached. Copy your text before you leave this page.";
    form.querySelector("output").textContent = error instanceof TypeError ? unreachable : error.message;
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("reset", closeForm);

document.addEventListener("click", (event) => {
  const { target } = event;
  // The second half of a double click would answer the entry that has moved up in the meantime.
  if (event.detail > 1 && target.matches(".quick button")) event.preventDefault();
  if (target.matches("[aria-controls]")) openForm(target);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") return target.id === "q" ? main().focus({ preventScroll: true }) : closeForm();
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  if (key === "/") {
    event.preventDefault();
    document.getElementById("q").select();
  } else if (key === "j" || key === "k") {
    const side = key === "j" ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    const titles = all("a.title").filter((each) => target.compareDocumentPosition(each) & side);
    titles.at(key === "j" ? 0 : -1)?.focus();
  }
});

// A page that the browser kept for its Back button may show what has since been forgotten.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

document.addEventListener("DOMContentLoaded", () => {
  rendered = main().innerHTML;
  toast(sessionStorage.getItem("toast") ?? "");
  sessionStorage.removeItem("toast");
  showTimes();
  loadSlowParts();
  follow();
});
