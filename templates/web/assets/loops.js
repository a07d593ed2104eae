// Every page works without this. It adds what is live, and what only a browser knows.
"use strict";

const root = document.documentElement;
/** @type {<Found extends HTMLElement = HTMLInputElement>(selector: string, within?: Document) => Found[]} */
const all = (selector, within = document) => Array.from(/** @type {NodeListOf<any>} */ (within.querySelectorAll(selector)));
/** @param {string} id */
const byId = (id) => document.getElementById(id);
/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function localiseTimes() {
  /** @type {Intl.DateTimeFormatOptions} */
  const short = { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" };
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.title = date.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
    if ("exact" in time.dataset) time.textContent = date.toLocaleString([], short);
  }
}

/**
 * Gives null where asking again would not help, such as after signing out.
 * @param {string} address
 * @param {RequestInit} [options]
 */
async function ask(address, options) {
  const response = await fetch(address, { redirect: "manual", ...options });
  if (response.status >= 500) throw new Error(response.statusText);
  return response.ok ? response : null;
}

// Only a part that differs from what the server last sent is replaced, so focus and typing stay.
const lastSent = new Map();
async function refreshParts() {
  const response = await ask(location.href);
  if (!response) return false;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of all("[data-part]", page)) {
    if (lastSent.get(part.id) === part.outerHTML) continue;
    lastSent.set(part.id, part.outerHTML);
    byId(part.id)?.replaceWith(part);
  }
  localiseTimes();
  return true;
}

/**
 * Repeats `step` while it gives true, and waits out a server that is away.
 * @param {() => Promise<boolean>} step
 */
async function repeat(step) {
  for (let again = true; again; ) again = await step().catch(() => pause(3000).then(() => true));
}

/** @param {HTMLElement} list */
function followRun(list) {
  let { after, seen } = list.dataset;
  repeat(async () => {
    const response = await ask(`${list.dataset.live}?${new URLSearchParams({ after, seen })}`);
    if (!response) return false;
    const news = await response.json();
    list.insertAdjacentHTML("beforeend", news.steps);
    after = news.after;
    if (news.status !== seen) await refreshParts();
    seen = news.status;
    byId("cost").textContent = news.cost;
    byId("duration").textContent = news.duration;
    return !news.done;
  });
}

/** @param {HTMLFormElement} form */
function previewLive(form) {
  const named = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
  let edits = 0;
  form.addEventListener("input", async () => {
    const edit = ++edits;
    await pause(250);
    if (edit !== edits) return;
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    const response = await ask(form.dataset.editor, { method: "POST", body });
    const answer = await response?.json();
    if (!answer || edit !== edits) return;
    byId("preview").innerHTML = answer.preview;
    if (!answer.settled) return;
    /** @type {Record<string, string>} */
    const was = {};
    for (const [name, value] of Object.entries(answer.settled.fields)) {
      const field = named(name);
      if (field !== document.activeElement) field.value = value;
      was[name] = field.value;
    }
    named("was").value = JSON.stringify(was);
    if (named("yaml").value !== answer.settled.yaml) named("yaml").value = answer.settled.yaml;
  });
  byId("timezones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
}

/**
 * @param {string} selector
 * @param {(control: HTMLInputElement) => void} onClick
 */
function reveal(selector, onClick) {
  for (const control of all(selector)) {
    control.hidden = false;
    control.addEventListener("click", () => onClick(control));
  }
}

document.addEventListener("DOMContentLoaded", () => {
  for (const part of all("[data-part]")) lastSent.set(part.id, part.outerHTML);
  localiseTimes();
  reveal("[data-theme-switch]", switchTheme);
  reveal("[data-back]", () => history.back());
  reveal("[data-select-all]", ({ checked }) => all("[name=loop]").forEach((box) => (box.checked = checked)));
  for (const field of all("[data-timezone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  all("[data-live]").forEach(followRun);
  /** @type {HTMLFormElement[]} */ (all("[data-editor]")).forEach(previewLive);
  repeat(async () => all("[data-poll]").length > 0 && pause(2000).then(refreshParts));
});

// A double click must not start two runs.
document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const question = event.submitter?.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return event.preventDefault();
  form.ariaBusy = "true";
});
addEventListener("pageshow", () => all("form").forEach((form) => (form.ariaBusy = null)));

// Last, since a browser that blocks storage throws here.
if (localStorage.theme) root.dataset.theme = localStorage.theme;
