// The builder's unsaved work: it is kept in this tab until it is saved, whatever the server says.

const form = document.querySelector(".builder");
const draft = `draft ${location.pathname}`;
let unsaved = Boolean(form.querySelector("[data-unsaved]"));

function say(message) {
  const toast = document.getElementById("toast");
  toast.textContent = message;
  setTimeout(() => (toast.textContent = ""), 8000);
}

function keepDraft() {
  const fields = [...new FormData(form)].filter(([name]) => name !== "csrf_token");
  sessionStorage.setItem(draft, JSON.stringify(fields));
}

/** Send these fields in place of the form's own, for the server to draw them. */
function redraw(fields, anchor = "") {
  const hidden = ([name, value]) => Object.assign(document.createElement("input"), { type: "hidden", name, value });
  form.replaceChildren(form.elements.csrf_token, ...[...fields, ["action", "redraw"]].map(hidden));
  form.setAttribute("action", location.pathname + anchor);
  unsaved = false;
  form.submit();
}

async function upload(picker) {
  const body = new FormData();
  for (const name of ["csrf_token", "uploads"]) body.append(name, form.elements[name].value);
  for (const file of picker.files) body.append("files", file);
  const reply = await fetch(picker.dataset.upload, { method: "POST", body }).catch(() => null);
  if (reply?.status === 204) return redraw([...new FormData(form)], "#files");
  say("The files could not be sent. Please try again.");
}

function offerDraft(fields) {
  const offer = document.getElementById("draft");
  offer.hidden = false;
  offer.addEventListener("click", ({ target }) => {
    if (target.value === "restore") redraw(fields);
    if (target.value !== "discard") return;
    sessionStorage.removeItem(draft);
    offer.hidden = true;
  });
}

/** Which end is good was said of a scale's old words. The server has the same rule. */
function forgetGoodEnd(name) {
  const [, scale, key] = name.match(/^(.*)\.(low|high|labels|good)$/) ?? [];
  const shown = form.elements[`scale ${scale}`];
  if (!shown) return;
  shown.remove();
  if (key === "good") return;
  form.elements[`${scale}.good`].value = "";
  say("The scale has new words, so neither end now counts as good. Choose one under Good if it should.");
}

function selectLine(number) {
  const source = document.getElementById("toml");
  const lines = source.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  source.scrollTop = (source.scrollHeight * (number - 4)) / lines.length;
}

// Back and Reload then fetch the page and offer the draft, where they would ask to post it again.
history.replaceState(null, "", location.href);
sessionStorage.removeItem("saving");
if (unsaved) keepDraft();
else if (sessionStorage.getItem(draft)) offerDraft(JSON.parse(sessionStorage.getItem(draft)));

form.addEventListener("input", ({ target }) => {
  if (target.dataset.upload) return upload(target);
  unsaved = true;
  document.getElementById("preview")?.replaceChildren("Preview the saved version");
  forgetGoodEnd(target.name);
  keepDraft();
});
form.addEventListener("submit", () => {
  unsaved = false;
  keepDraft();
  sessionStorage.setItem("saving", draft);
});
form.addEventListener("click", ({ target }) => target.dataset.line && selectLine(Number(target.dataset.line)));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
