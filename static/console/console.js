// Conveniences for the console's pages, whose forms all work as plain HTML.

import { keepLive } from "./live.js";

const toast = document.getElementById("toast");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const moment = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const IMPATIENCE = 5000; // milliseconds in which a second press is taken for a repeat of the first
let sentAt = -Infinity;

function say(message) {
  toast.textContent = message;
}

function showLocalTimes(root) {
  for (const time of all("time", root)) time.textContent = moment.format(new Date(time.dateTime));
}

async function copy(button) {
  const field = document.getElementById(button.dataset.copy);
  field.select();
  // The clipboard's own interface is missing over plain HTTP, as on a lab network.
  await (navigator.clipboard?.writeText(field.value) ?? document.execCommand("copy"));
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/** Why the server would refuse a form's files, at the cost of all that was typed. */
function overLimit(form) {
  const files = all("[type=file]", form).flatMap((input) => [...input.files]);
  const { mostFiles, mostBytes } = form.dataset;
  if (files.length > mostFiles) return `That is ${files.length} files; the limit is ${mostFiles}.`;
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  return bytes > mostBytes ? `Those files are over the limit of ${mostBytes / 1e9} GB.` : "";
}

function fitToContent(frame) {
  const fit = () => {
    const page = frame.contentDocument?.documentElement;
    if (!page) return;
    const resize = () => (frame.style.height = `${page.offsetHeight + 4}px`);
    new ResizeObserver(resize).observe(page);
  };
  frame.addEventListener("load", fit);
  if (frame.contentDocument?.URL !== "about:blank") fit();
}

document.addEventListener("click", (event) => {
  const { target, detail: clicks } = event;
  if (target.dataset.copy) copy(target);
  // The second half of a double click may land on the next page, where Close has become Open.
  if (clicks > 1 && target.closest("form button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  const refusal = overLimit(form);
  say(refusal);
  const isRepeat = button?.ariaDisabled || event.timeStamp - sentAt < IMPATIENCE;
  if (refusal || isRepeat) return event.preventDefault();
  if (form.method === "post") sentAt = event.timeStamp;
  if (!button?.dataset.busy) return;
  const label = button.textContent;
  Object.assign(button, { textContent: button.dataset.busy, ariaDisabled: "true" });
  const restore = () => Object.assign(button, { textContent: label, ariaDisabled: null });
  addEventListener("pagehide", restore, { once: true });
});

showLocalTimes(document);
all("iframe").forEach(fitToContent);
all("[data-live]").forEach((region) => keepLive(region, showLocalTimes, say));
// builder.js keeps a draft under this name until the server is known to have it.
if (document.querySelector("[data-saved]")) sessionStorage.removeItem(sessionStorage.getItem("saving"));
document.querySelector("[data-start]")?.click();
// A report that was waited for has its job in the address, which a reload should not keep.
const address = document.querySelector("[data-address]")?.dataset.address;
if (address) history.replaceState(null, "", address);
